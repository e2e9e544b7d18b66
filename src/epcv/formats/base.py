"""What a plan format offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from epcv.change.plan import Plan, PlanStatus, TaskStatus


@dataclass(frozen=True)
class Mark:
    status: TaskStatus
    note: str = ""
    time: datetime | None = None


class Format(Protocol):
    name: str
    description: str
    """What `detect` looks for, to tell a person whose file fits no format."""

    def detect(self, path: Path) -> bool:
        """Whether the content of this file or folder is in this format."""

    def read(self, path: Path) -> Plan:
        """Raises PlanError, with file, line and cause, for whatever is ambiguous."""

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        """Write these statuses and nothing else. Returns how `read` will now see them: a format may lack a word."""
