"""What a detector looks at, and what it reports."""

import json
import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Purpose = Literal["test", "lint", "types"]

# A check must end by itself and change nothing.
UNFIT_FOR_A_CHECK = re.compile(
    r"(?<![\w-])(--watch(All)?(?!=false| false)|--fix|--write|--ui|--looponfail|nodemon|watchexec|ptw"
    r"|(cargo|vitest) watch|cypress open)(?![\w-])"
)


@dataclass(frozen=True)
class Folder:
    path: Path
    files: frozenset[str]
    """Those that git does not ignore, relative to `path`."""

    def has(self, *names: str) -> bool:
        return any(name in self.files for name in names)

    def below(self, name: str) -> "Folder":
        prefix = f"{name}/"
        return Folder(
            self.path / name, frozenset(file[len(prefix) :] for file in self.files if file.startswith(prefix))
        )

    def text(self, name: str) -> str:
        """Empty if it cannot be read: a proposal is a guess, and no reason to fail."""
        # Opening a named pipe would wait for a writer.
        if not os.path.isfile(self.path / name):
            return ""
        try:
            return (self.path / name).read_text(encoding="utf-8-sig", errors="replace")
        except OSError:
            return ""

    def data(self, name: str) -> Any:
        try:
            return (json.loads if name.endswith(".json") else tomllib.loads)(self.text(name))
        except ValueError:
            return {}


@dataclass
class Found:
    checks: dict[Purpose, str] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)


def table(data: Any, *keys: str) -> dict[str, Any]:
    """The table under those keys; empty if anything else is there."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
