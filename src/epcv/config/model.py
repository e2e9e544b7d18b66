"""The whole of epcv.toml."""

import posixpath
from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from epcv.config.agent import AgentsSettings
from epcv.config.base import Settings
from epcv.config.evidence import EvidenceSettings
from epcv.config.names import ROLE_NAMES, ROLES_FOLDER
from epcv.config.services import ForgeSettings, TrackerSettings
from epcv.config.team import TeamSettings

CONFIG_FILE = "epcv.toml"


class Budget(Settings):
    """The `[budget]` table."""

    tokens: PositiveInt | None = None
    """Input and output tokens, per change."""
    dollars: PositiveFloat | None = None
    """Reported cost, per change."""


class CommitSettings(Settings):
    """The `[commit]` table."""

    template: str = "{type}: {subject}\n\n{body}"
    """Fields: type, subject, title, body, key, change, task. The trailers are added after it."""
    squash_with_folder: bool | None = None
    """Whether `epcv finish --squash` keeps the change folder. Unset, it does as last time, and at first keeps it."""


class Config(EvidenceSettings):
    """The settings of one repository."""

    fix_rounds: int = Field(default=3, ge=0, le=20)
    """Further attempts after a task's first."""
    agent: AgentsSettings = Field(default_factory=AgentsSettings)
    commit: CommitSettings = Field(default_factory=CommitSettings)
    budget: Budget = Field(default_factory=Budget)
    max_wait: NonNegativeFloat = 6 * 3600
    """Seconds that one call may wait for rate limits."""
    delay: NonNegativeFloat = 0
    """Seconds between the starts of tasks."""
    sandbox: bool = False
    """Run agents and checks under bubblewrap."""
    setup: list[str] = []
    """Shell commands that prepare a new worktree or clone."""
    copy_files: list[str] = Field(default=[], alias="copy")
    """Ignored files that a new worktree needs, such as .env."""
    tracker: TrackerSettings = Field(default_factory=TrackerSettings)
    forge: ForgeSettings = Field(default_factory=ForgeSettings)
    team: TeamSettings = Field(default_factory=TeamSettings)

    @property
    def protected(self) -> list[str]:
        """`protect`, and the files that say how work is judged."""
        paths = [CONFIG_FILE, f"{ROLES_FOLDER}/"]
        for name in ROLE_NAMES:
            role_file = self.agent.for_role(name).role_file
            if role_file and not role_file.startswith(("/", "~", "..")):
                paths.append(posixpath.normpath(role_file))
        return self.protect + [f"/{path}" for path in dict.fromkeys(paths)]

    def with_forge(self, **settings: str) -> Self:
        """Return a copy with some settings of `[forge]` replaced."""
        return self.model_copy(update={"forge": self.forge.model_copy(update=settings)})
