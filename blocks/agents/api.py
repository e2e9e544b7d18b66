"""The built-in agent, for a key or a local model and no agent program."""

from pathlib import Path

from epcv.blocks.agents.base import Agent, AgentCall, AgentFailure, AgentResult
from epcv.blocks.agents.endpoint import Endpoint
from epcv.config.model import CONFIG_FILE
from epcv.proxies import unusable_proxy
from epcv.roles.role import Role
from epcv.workspace.masking import register_secret


class ApiAgent(Agent):
    """epcv's own agent, on Anthropic's API or any OpenAI-compatible one."""

    _block_type_name = "epcv API Agent"

    def call(self, call: AgentCall) -> AgentResult:
        endpoint = self._endpoint(call.role)
        if isinstance(endpoint, AgentFailure):
            return AgentResult(failure=endpoint)
        if len(endpoint.key) >= 8:
            register_secret(endpoint.key)
        # pydantic-ai and the providers' libraries take seconds to import.
        from epcv.blocks.agents.conversation import Conversation

        return Conversation(call, self.settings, endpoint).run()

    def obstacle(self, role: Role, root: Path) -> str | None:
        endpoint = self._endpoint(role)
        return endpoint.message if isinstance(endpoint, AgentFailure) else None

    def cannot_honour(self, role: Role) -> list[str]:
        return [f"{tool} patterns" for tool in ("glob", "grep") if getattr(role.permissions, tool).patterns]

    def _endpoint(self, role: Role) -> Endpoint | AgentFailure:
        """Return the endpoint of the role's model, or why it cannot be called."""
        model = self.settings.model or role.model
        if not model:
            fix = f'Under [agent] in {CONFIG_FILE}, add one, such as: model = "anthropic/claude-sonnet-5-5"'
            return AgentFailure("missing", f'kind = "api" needs a model. {fix}')
        endpoint = Endpoint.of(model, self.settings)
        variable = endpoint.key_variable
        # A local server needs no key, unless the user names one.
        needs_key = self.settings.api_key_env or not endpoint.base_url
        if needs_key and not endpoint.key:
            fix = f"Set it where epcv runs (export {variable}=…), or name another variable as `api_key_env`."
            return AgentFailure("unauthorised", f"The built-in agent has no key: {variable} is not set. {fix}")
        if not (endpoint.key.isascii() and endpoint.key.isprintable()):
            return AgentFailure("unauthorised", f"{variable} holds characters that no key has. Copy the key again.")
        if not endpoint.is_local and (problem := unusable_proxy()):
            return AgentFailure("missing", f"The built-in agent cannot reach its model: {problem}")
        return endpoint
