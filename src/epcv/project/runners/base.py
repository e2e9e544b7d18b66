"""What a task runner reports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from epcv.project.survey import Folder


@dataclass(frozen=True)
class Task:
    """What one command of a task runner runs."""

    name: str
    source: str
    """The file that defines it, from the repository's root."""
    scripts: list[tuple[Folder, str]]
    """Shell scripts, each with the folder that it starts in."""
    brings_tools: bool = False
    """The runner provides the programs that they name, as tox does."""
    flaw: str = ""
    """Why it cannot be a check, where its commands do not show that."""
    is_group: bool = False
    """It only stands for other tasks, as `tox` does for its environments."""


class Runner(NamedTuple):
    """A program that runs a project's named tasks."""

    programs: tuple[str, ...]
    tasks: Callable[[Folder], dict[str, str]]
    """Gives the name of each task in a folder, and the command that runs it."""
    resolve: Callable[[Folder, list[str]], Task | None]
    """Gives what a command runs, from its words, or None if it is no task."""


def group(folder: Folder, file: str, commands: list[str]) -> Task:
    """Return a task that only stands for these commands."""
    return Task("", folder.name_of(file), [(folder, command) for command in commands], is_group=True)
