"""Running a child under bubblewrap."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Access:
    """What a sandboxed child may write."""

    workspace: Path
    read_only: bool = False
    writable: tuple[Path, ...] = ()
    """Beside the workspace: an agent's own settings."""


def require_sandbox() -> None:
    """Raise ConfigError unless bubblewrap works here."""
    raise NotImplementedError


def sandboxed(argv: Sequence[str], cwd: Path, access: Access) -> list[str]:
    raise NotImplementedError
