"""What every agent takes and gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from prefect.blocks.core import Block
from pydantic import Field, SecretStr

from epcv.change.spend import Usage
from epcv.config.agent import AgentSettings
from epcv.errors import ConfigError
from epcv.roles.role import Role
from epcv.workspace.process.runner import Runner


@dataclass(frozen=True)
class AgentCall:
    """What an agent needs for one call: the prompt, where to work, and where to report."""

    role: Role
    prompt: str
    reply_schema: dict[str, Any]
    """JSON Schema, for agents with native structured output. The prompt describes the reply as well."""
    workspace: Path
    checkout: Path
    """The user's checkout. It differs from the workspace when that is a worktree, which lacks ignored files."""
    env: Mapping[str, str | None]
    """Changes to the environment of whatever the agent starts. None removes a variable."""
    runner: Runner
    on_activity: Callable[[str], None]
    """Takes a short line on what the agent is doing now."""
    on_output: Callable[[str], None]
    """Takes each line of the transcript."""
    keep_in: Path | None = None
    """Set if the conversation may be resumed later: a private folder, for an agent that has no store of its own."""
    resume: str | None = None
    """The `conversation` of an earlier result. The prompt is then only the next message in it."""


@dataclass(frozen=True)
class AgentFailure:
    """Why a call gave no reply. The kind decides whether epcv waits, tries again or stops."""

    kind: Literal["rate_limit", "unauthorised", "missing", "timeout", "crash"]
    message: str
    """The agent's exit message. For `unauthorised` and `missing`, also the fix."""
    retry_after: float | None = None
    """Seconds, where the limit states them."""


@dataclass(frozen=True)
class AgentResult:
    """What a call produced, and what it cost."""

    text: str = ""
    """The final message, whose last JSON object is the reply. Native structured output is given as JSON text."""
    usage: Usage = field(default_factory=Usage)
    failure: AgentFailure | None = None
    conversation: str | None = None
    """The id by which this conversation can be resumed. None if the agent cannot do that."""


@dataclass(frozen=True)
class Login:
    """A way to pay for an agent's calls."""

    description: str
    """Completes "Its calls are paid by", and never holds a secret."""
    variable: str | None = None
    """The environment variable that holds it, if one does."""

    @classmethod
    def key(cls, variable: str) -> "Login":
        """Return the login that is the key or token in an environment variable."""
        return cls(f"the key in {variable}", variable)


class Agent(Block, ABC):
    """A coding agent. A subclass implements `call`, `obstacle` and `cannot_honour`."""

    settings: AgentSettings = Field(default_factory=AgentSettings, description="The keys of [agent] in epcv.toml.")
    api_key: SecretStr | None = Field(default=None, description="The key or token that pays for this agent's calls.")

    usual_key_variable: ClassVar[str | None] = None
    """The environment variable from which the program takes a key, if that is the same for every model."""

    @property
    def saved_key(self) -> str:
        """The block's own key. Empty if it has none."""
        if not self.api_key:
            return ""
        return self.api_key.get_secret_value().strip()

    def key_environment(self) -> dict[str, str]:
        """Return the variable that gives the program the block's own key. Raise ConfigError if its name is unknown."""
        if not self.saved_key:
            return {}
        variable = self.settings.api_key_env or self.usual_key_variable
        if not variable:
            raise ConfigError(
                f"The block {self.settings.block} has a key, but epcv cannot tell in which variable the program "
                "expects it. Name that variable as `api_key_env` in the block's settings."
            )
        return {variable: self.saved_key}

    @abstractmethod
    def call(self, call: AgentCall) -> AgentResult:
        """Run one conversation, or the next turn of one. Failures are returned; only Interrupted is raised.

        If `call.resume` names a conversation that is gone, the failure is a `crash`, and the model is not called.
        """

    @abstractmethod
    def obstacle(self, role: Role, root: Path) -> str | None:
        """Return why a call cannot work and how to fix that, or None. This starts nothing."""

    @abstractmethod
    def cannot_honour(self, role: Role) -> list[str]:
        """Return the settings of the role that this agent does not enforce."""

    def logins(self, role: Role, root: Path) -> list[Login]:
        """Return the ways in which it can pay here, in the order that it prefers. Empty if they are unknown.

        This starts nothing. `credentials.py` decides which of them the agent gets.
        """
        return []

    def settings_files(self, root: Path) -> list[Path]:
        """Return the agent's own settings files, which need not exist. It gets the credentials that they name."""
        return []

    def limitations(self, role: Role, *, sandbox: bool) -> list[str]:
        """Return a sentence for each way in which the program's own settings will hinder the role, with the fix."""
        return []
