"""The interface that every plan format implements."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from epcv.change.plan import Plan, PlanStatus, TaskStatus


@dataclass(frozen=True)
class Mark:
    """A status to write for one task, with a note and a time for the formats that keep them."""

    status: TaskStatus
    note: str = ""
    time: datetime | None = None

    def timestamp(self) -> str:
        """Return the mark's time, or else the present, in UTC as Ralph loops write it."""
        time = self.time or datetime.now(UTC)
        return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S")


class Format(Protocol):
    """One way to write a plan down. `registry.FORMATS` lists them."""

    name: str
    description: str
    """What `detect` looks for, to tell a person whose file fits no format."""

    def detect(self, path: Path) -> bool:
        """Return whether the content of this file or folder is in this format."""

    def read(self, path: Path) -> Plan:
        """Read the plan. Raise PlanError, with file, line and cause, for whatever is ambiguous."""

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        """Write these statuses and nothing else. Return how `read` will now see them: a format may lack a word."""
