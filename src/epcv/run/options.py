"""What a person asked of one run."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from epcv.change.replies import Complexity
from epcv.change.state import MergeSource

Mode = Literal["run", "plan", "batch", "explore", "code", "verify", "commit", "sync"]
MANUAL_MODES = ("code", "verify", "commit")


@dataclass(frozen=True)
class Options:
    mode: Mode
    yes: bool = False
    """Approve the interview, direction and plan gates."""
    hitl: bool = False
    wait: bool = True
    """At a gate, wait for the answer and do not exit."""
    jobs: int = 1
    max_steps: int | None = None
    worktree: bool = False
    allow_red: bool = False
    base: str | None = None
    until: datetime | None = None
    complexity: Complexity | None = None
    plan_all: bool = False
    answers: Path | None = None
    amendment: str | None = None
    task: str | None = None
    """The task of a manual command."""
    changed_tests: tuple[str, ...] = ()
    """Existing tests that a person changed on purpose."""
    scheduled: bool = False
    """Nobody typed the command, so edits to an approved plan are not accepted."""
    on_worker: bool = False
    """A worker of a pool has the run. What it does differently is in its `Host`."""
    optional: bool = False
    """Run the plan's optional tasks too."""
    quick: bool = False
    merge: MergeSource | None = None
    """What a `sync` is to merge."""
    watching: bool = False
    """It is a part of `epcv watch`, which reports and notifies for itself."""

    @property
    def supervised(self) -> bool:
        return self.mode == "run"

    @property
    def manual(self) -> bool:
        return self.mode in MANUAL_MODES

    @property
    def codes(self) -> bool:
        return self.mode not in ("plan", "explore")
