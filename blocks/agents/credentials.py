"""Which of the credentials in epcv's environment an agent gets, and which login then pays for its calls."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from epcv.blocks.agents.api.providers import PROVIDERS
from epcv.blocks.agents.base import Agent, Login
from epcv.blocks.agents.registry import agent_for, with_block
from epcv.config.agent import AgentSettings
from epcv.config.model import Config
from epcv.config.names import ROLE_NAMES
from epcv.errors import ConfigError
from epcv.roles.role import Role

_MODEL_KEYS = {
    *(variable for provider in PROVIDERS.values() for variable in provider.key_variables),
    *("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    *("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"),
}
_SERVICE_TOKENS = {
    *("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    *("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "GITEA_TOKEN"),
    *("JIRA_API_TOKEN", "JIRA_PERSONAL_TOKEN", "JIRA_PAT", "LINEAR_API_KEY"),
}


class Credentials:
    """The credentials of one agent in one role.

    The agent keeps its own logins, what its settings name, and `pass_env`. It loses the other model keys and the
    tokens of forges and trackers. It also loses a key of its own that is there for something else, such as the
    fallback, unless it has no other way to pay. The key of a saved block takes the place of all its logins.
    """

    def __init__(self, agent: Agent, role: Role, root: Path, config: Config) -> None:
        self._agent = agent
        self._role = role
        self._root = root
        self._config = config
        self._logins = agent.logins(role, root)
        for_others = {*self._service_tokens(), *self._keys_of_other_agents()} - set(agent.settings.pass_env)
        self._kept = [login for login in self._logins if login.variable not in for_others] or self._logins
        if agent.saved_key:
            self._kept = [Login(f"the key of the block {agent.settings.block}")]

    @property
    def payer(self) -> Login | None:
        """The login that pays for the calls. None if that is unknown."""
        return self._kept[0] if self._kept else None

    @property
    def unused(self) -> list[Login]:
        """The agent's other logins, whether they are withheld or only come later."""
        return [login for login in self._logins if login != self.payer]

    def environment(self) -> dict[str, str | None]:
        """Return the changes to the agent's environment. None removes a variable."""
        return {**dict.fromkeys(self.withheld()), **self._agent.key_environment()}

    def withheld(self) -> set[str]:
        """Return the names of the environment variables that the agent must not get."""
        if self._agent.settings.kind == "command":
            return set()  # The program is the user's own, and may need anything.
        candidates = self._service_tokens()
        # An agent whose logins are unknown may be using any key.
        if self._kept:
            candidates |= _MODEL_KEYS
            candidates |= {settings.api_key_env for settings in self._all_agents() if settings.api_key_env}
        candidates &= os.environ.keys()
        if candidates:
            candidates -= self._words_in_settings()
        candidates |= _variables(self._logins)
        return candidates - _variables(self._kept) - set(self._agent.settings.pass_env)

    def _service_tokens(self) -> set[str]:
        webhooks = {target[1:] for target in self._config.team.notify if target.startswith("$")}
        return _SERVICE_TOKENS | webhooks

    def _all_agents(self) -> Iterator[AgentSettings]:
        agents = [self._config.agent.for_role(name) for name in ROLE_NAMES]
        if fallback := self._config.agent.for_fallback():
            agents.append(fallback)
        for settings in agents:
            # `epcv doctor` reports a block that cannot be loaded.
            with contextlib.suppress(ConfigError):
                settings = with_block(settings)
            yield settings

    def _keys_of_other_agents(self) -> Iterator[str]:
        """Yield the variables that another agent is given by name, or that another kind of agent pays with."""
        for settings in self._all_agents():
            yield from settings.pass_env
            if settings.kind == self._agent.settings.kind:
                continue
            # `epcv doctor` reports an agent that cannot be made.
            with contextlib.suppress(ConfigError):
                other = agent_for(settings)
                if not other.saved_key:
                    yield from _variables(other.logins(self._role, self._root)[:1])

    def _words_in_settings(self) -> set[str]:
        """Return the words of the agent's command and settings files, where an MCP server may name its token."""
        texts = list(self._agent.settings.command)
        for path in self._agent.settings_files(self._root):
            with contextlib.suppress(OSError):
                texts.append(path.read_text(encoding="utf-8", errors="replace"))
        return set(re.findall(r"\w+", " ".join(texts)))


def _variables(logins: list[Login]) -> set[str]:
    return {login.variable for login in logins if login.variable}
