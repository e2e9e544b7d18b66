"""What every agent takes and gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from prefect.blocks.core import Block

from epcv.change.spend import Usage
from epcv.config.agent import AgentSettings
from epcv.roles.role import Role
from epcv.workspace.process.runner import Runner


@dataclass(frozen=True)
class AgentCall:
    role: Role
    prompt: str
    reply_schema: dict[str, Any]
    """JSON Schema, for agents with native structured output. The prompt describes the reply as well."""
    workspace: Path
    checkout: Path
    """The user's checkout. It differs from the workspace when that is a worktree, which lacks ignored files."""
    env: Mapping[str, str]
    runner: Runner
    on_activity: Callable[[str], None]
    """Takes a short line on what the agent is doing now."""
    on_output: Callable[[str], None]
    """Takes each line of the transcript."""


@dataclass(frozen=True)
class AgentFailure:
    kind: Literal["rate_limit", "unauthorised", "missing", "timeout", "crash"]
    message: str
    """The agent's last words. For `unauthorised` and `missing`, also the fix."""
    retry_after: float | None = None
    """Seconds, where the limit states them."""


@dataclass(frozen=True)
class AgentResult:
    text: str = ""
    """The final message, whose last JSON object is the reply. Native structured output is given as JSON text."""
    usage: Usage = field(default_factory=Usage)
    failure: AgentFailure | None = None


class Agent(Block, ABC):
    settings: AgentSettings

    @abstractmethod
    def call(self, call: AgentCall) -> AgentResult:
        """One fresh conversation. Failures are returned; only Interrupted is raised."""

    @abstractmethod
    def obstacle(self, role: Role, root: Path) -> str | None:
        """Why a call cannot work, and the fix. It starts nothing."""

    @abstractmethod
    def cannot_honour(self, role: Role) -> list[str]:
        """The settings of the role that this agent does not enforce."""
