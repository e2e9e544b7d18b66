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
    """A folder of the project, in which a detector looks for manifests and tests."""

    path: Path
    files: frozenset[str]
    """Those that git does not ignore, relative to `path`."""

    def has(self, *names: str) -> bool:
        """Return whether any of these files is in the folder."""
        return any(name in self.files for name in names)

    def below(self, name: str) -> "Folder":
        """Return a subfolder."""
        prefix = f"{name}/"
        files = frozenset(file.removeprefix(prefix) for file in self.files if file.startswith(prefix))
        return Folder(self.path / name, files)

    def text(self, name: str) -> str:
        """Return a file's text, or "" if it cannot be read: a proposal is a guess, and no reason to fail."""
        # Opening a named pipe would wait for a writer.
        if not os.path.isfile(self.path / name):
            return ""
        try:
            return (self.path / name).read_text(encoding="utf-8-sig", errors="replace")
        except OSError:
            return ""

    def data(self, name: str) -> Any:
        """Parse a JSON or TOML file. One that is missing or invalid gives an empty table."""
        try:
            if name.endswith(".json"):
                return json.loads(self.text(name))
            return tomllib.loads(self.text(name))
        except ValueError:
            return {}


@dataclass
class Found:
    """What a detector proposes: a check for each purpose, and the commands that prepare a new checkout."""

    checks: dict[Purpose, str] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)


def table(data: Any, *keys: str) -> dict[str, Any]:
    """Return the table under those keys, or an empty one if anything else is there."""
    for key in keys:
        data = table(data).get(key)
    if isinstance(data, dict):
        return data
    return {}
