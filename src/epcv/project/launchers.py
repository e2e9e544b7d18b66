"""Finds the program behind `uv run`, `npx`, `python -m` and the like."""

import posixpath
import re
from dataclasses import dataclass, field

from epcv.project.shell import unquoted
from epcv.project.tools import LAUNCHER_OPTIONS, LAUNCHERS, PYTHON


@dataclass
class Launch:
    """A command, taken apart into its launchers and what they start."""

    words: list[str]
    """The program and its arguments, as typed."""
    assignments: list[str] = field(default_factory=list)
    kinds: set[str] = field(default_factory=set)
    """Keys of `LAUNCHERS`, and "module" for `python -m` or "script" for `python file`."""

    @property
    def arguments(self) -> list[str]:
        """The words as the program gets them, with its own name bare of any folder or version."""
        program, *rest = map(unquoted, self.words)
        return [posixpath.basename(program).partition("@")[0], *rest]


def unwrap(words: tuple[str, ...]) -> Launch:
    """Take a command apart."""
    launch = Launch(list(words))
    while _remove_launcher(launch):
        pass
    return launch


def _remove_launcher(launch: Launch) -> bool:
    program = launch.arguments[0]
    for kind, pattern in (LAUNCHERS | {"script": PYTHON}).items():
        match = re.match(rf"({pattern}) ", " ".join([program, *launch.words[1:4]]))
        if not match:
            continue
        rest = launch.words[len(match[1].split()) :]
        options = _take_options(rest)
        if not rest or "-c" in options:
            return False
        launch.words = rest
        launch.assignments += [word for word in options if not word.startswith("-")]
        launch.kinds.add("module" if "-m" in options else kind)
        if "--with" in options:
            launch.kinds.add("download")
        return True
    return False


def _take_options(words: list[str]) -> list[str]:
    """Remove the options and assignments at the start of `words`, and return them without the options' values."""
    taken = []
    while words and re.match(r"-|\w+=", words[0]):
        taken.append(words.pop(0))
        if taken[-1] in LAUNCHER_OPTIONS:
            del words[:1]
    return taken
