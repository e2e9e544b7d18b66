"""Whether the configured agents can work here, without starting any."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from epcv.blocks.agents.registry import agent_for
from epcv.config.agent import ROLE_NAMES
from epcv.config.model import Config
from epcv.errors import ConfigError


@dataclass(frozen=True)
class Diagnosis:
    level: Literal["ok", "warning", "error"]
    message: str


def diagnose(config: Config, root: Path) -> list[Diagnosis]:
    try:
        for name in ROLE_NAMES:
            agent_for(config.agent.for_role(name))
    except ConfigError as error:
        return [Diagnosis("error", str(error))]
    return []


def require_agents(config: Config, root: Path) -> None:
    if errors := [found.message for found in diagnose(config, root) if found.level == "error"]:
        raise ConfigError("\n".join(errors))
