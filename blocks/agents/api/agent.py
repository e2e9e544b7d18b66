"""The built-in agent, for a key or a local model and no agent program."""

from pathlib import Path

from epcv.blocks.agents.api.aws import aws_login, aws_obstacle
from epcv.blocks.agents.api.endpoint import Endpoint
from epcv.blocks.agents.api.providers import PROVIDERS, first_set, install_command, is_installed
from epcv.blocks.agents.base import Agent, AgentCall, AgentFailure, AgentResult, Login
from epcv.config.model import CONFIG_FILE
from epcv.proxies import unusable_proxy
from epcv.roles.role import Role
from epcv.workspace.masking import register_secret


class ApiAgent(Agent):
    """epcv's own agent, on a model provider's API or any OpenAI-compatible one."""

    _block_type_name = "epcv API Agent"

    def call(self, call: AgentCall) -> AgentResult:
        endpoint = self._endpoint(self.settings.model or call.role.model)
        if isinstance(endpoint, AgentFailure):
            return AgentResult(failure=endpoint)
        if len(endpoint.key) >= 8:
            register_secret(endpoint.key)
        # pydantic-ai and the providers' libraries take seconds to import.
        from epcv.blocks.agents.api.conversation import Conversation

        return Conversation(call, self.settings, endpoint).run()

    def obstacle(self, role: Role, root: Path) -> str | None:
        models = [self.settings.model or role.model]
        if role.name == "coder" and self.settings.last_round_model:
            models.append(self.settings.last_round_model)
        for model in models:
            endpoint = self._endpoint(model)
            if isinstance(endpoint, AgentFailure):
                return endpoint.message
        return None

    def key_environment(self) -> dict[str, str]:
        return {}  # The key is used in this process, and the agent's shell must not have it.

    def cannot_honour(self, role: Role) -> list[str]:
        return [f"{tool} patterns" for tool in ("glob", "grep") if getattr(role.permissions, tool).patterns]

    def logins(self, role: Role, root: Path) -> list[Login]:
        model = self.settings.model or role.model
        if not model:
            return []
        endpoint = Endpoint.of(model, self.settings)
        if endpoint.key:
            return [Login.key(endpoint.key_variable)]
        if endpoint.provider == "bedrock" and not self.obstacle(role, root) and (login := aws_login()):
            return [Login(login)]
        return []

    def _endpoint(self, model: str | None) -> Endpoint | AgentFailure:
        """Return the model's endpoint, or why it cannot be called."""
        if not model:
            fix = f'Under [agent] in {CONFIG_FILE}, add one, such as: model = "anthropic/claude-sonnet-5-5"'
            return AgentFailure("missing", f'kind = "api" needs a model. {fix}')
        endpoint = Endpoint.of(model, self.settings, self.saved_key)
        obstacle = _missing_extra(endpoint) or _unusable_address(endpoint) or self._unusable_key(endpoint)
        return obstacle or endpoint

    def _unusable_key(self, endpoint: Endpoint) -> AgentFailure | None:
        variable = endpoint.key_variable
        if not (endpoint.key.isascii() and endpoint.key.isprintable()):
            return AgentFailure(
                "unauthorised", f"The key in {endpoint.key_place} holds characters that no key has. Copy the key again."
            )
        # A server of the user's own needs no key, and Bedrock has other credentials, unless the user names one.
        needs_key = self.settings.api_key_env or (endpoint.is_providers_own and endpoint.provider != "bedrock")
        if needs_key and not endpoint.key:
            fix = f"Set it where epcv runs (export {variable}=…), or name another variable as `api_key_env`."
            return AgentFailure("unauthorised", f"The built-in agent has no key: {variable} is not set. {fix}")
        if endpoint.provider == "bedrock":
            return aws_obstacle(endpoint)
        return None


def _missing_extra(endpoint: Endpoint) -> AgentFailure | None:
    extra = endpoint.provider
    if is_installed(extra):
        return None
    problem = f"The built-in agent needs the extra epcv[{extra}] for {endpoint.model}."
    return AgentFailure("missing", f"{problem} Add it with: {install_command(extra)}")


def _unusable_address(endpoint: Endpoint) -> AgentFailure | None:
    variables = PROVIDERS[endpoint.provider].url_variables
    if endpoint.base_url and not endpoint.base_url.startswith(("http://", "https://")):
        return AgentFailure("missing", f"{first_set(variables)} must begin with https:// or http://.")
    if not endpoint.base_url:
        if endpoint.provider.startswith("azure"):
            fix = f"Set it where epcv runs (export {variables[0]}=https://….openai.azure.com), or as `base_url`."
            return AgentFailure("missing", f"Azure needs the address of your resource. {fix}")
        if endpoint.provider == "openai" and _has_a_prefix(endpoint.model):
            fix = f"Begin it with one of {', '.join(PROVIDERS)}, or set `base_url` to an OpenAI-compatible server."
            return AgentFailure("missing", f"The built-in agent knows no provider of {endpoint.model}. {fix}")
    if not endpoint.is_local and (problem := unusable_proxy()):
        return AgentFailure("missing", f"The built-in agent cannot reach its model: {problem}")
    return None


def _has_a_prefix(model: str) -> bool:
    """Return whether a name has a slash or colon, as those of OpenAI's own models do only when fine-tuned."""
    return not model.startswith("ft:") and ("/" in model or ":" in model)
