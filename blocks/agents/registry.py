"""The agents, by `kind`."""

from epcv.blocks.agents.acp.agent import AcpAgent
from epcv.blocks.agents.api import ApiAgent
from epcv.blocks.agents.base import Agent
from epcv.blocks.agents.claude import ClaudeAgent
from epcv.blocks.agents.codex import CodexAgent
from epcv.blocks.agents.command import CommandAgent
from epcv.blocks.agents.copilot import CopilotAgent
from epcv.blocks.agents.gemini import GeminiAgent
from epcv.blocks.agents.opencode import OpenCodeAgent
from epcv.blocks.agents.saved import load_agent
from epcv.config.agent import AgentSettings, kind_of_block
from epcv.config.model import CONFIG_FILE
from epcv.config.names import AgentKind
from epcv.errors import ConfigError

_AGENTS: dict[AgentKind, type[Agent]] = {
    "command": CommandAgent,
    "claude": ClaudeAgent,
    "codex": CodexAgent,
    "copilot": CopilotAgent,
    "gemini": GeminiAgent,
    "opencode": OpenCodeAgent,
    "api": ApiAgent,
    "acp": AcpAgent,
}
AGENT_BLOCKS = tuple(_AGENTS.values())
# The kinds that have no usual program, each with an example of a `command`.
_NEED_A_COMMAND = {"command": '["python", "agent.py"]', "acp": '["goose", "acp"]'}


def with_block(settings: AgentSettings) -> AgentSettings:
    """Return the settings, completed from the saved block that they name, if they name one."""
    if not settings.block:
        return settings
    saved = _saved(settings.block).settings.model_dump(exclude={"kind"})
    return AgentSettings(**saved | settings.model_dump(exclude_unset=True) | {"kind": kind_of_block(settings.block)})


def agent_for(settings: AgentSettings) -> Agent:
    """Return the agent that the settings choose."""
    settings = with_block(settings)
    if settings.kind is None:
        raise ConfigError(
            f"No agent is chosen. Under [agent] in {CONFIG_FILE}, set `kind` to one of {', '.join(_AGENTS)}; "
            "or let epcv propose one: epcv init"
        )
    if settings.kind in _NEED_A_COMMAND and not settings.command:
        raise ConfigError(
            f'kind = "{settings.kind}" needs a program. Under [agent] in {CONFIG_FILE}, add one, such as: '
            f"command = {_NEED_A_COMMAND[settings.kind]}"
        )
    api_key = _saved(settings.block).api_key if settings.block else None
    return _AGENTS[settings.kind](settings=settings, api_key=api_key)


def _saved(block: str) -> Agent:
    return load_agent(_AGENTS[kind_of_block(block)], block)
