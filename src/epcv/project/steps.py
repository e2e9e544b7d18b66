"""Follows a command into the tasks and scripts that it runs, down to single programs."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from epcv.project import shell
from epcv.project.launchers import Launch, unwrap
from epcv.project.runners.base import Runner, Task
from epcv.project.runners.package_json import LOCKS
from epcv.project.runners.registry import task_of
from epcv.project.survey import Folder, Purpose
from epcv.project.tools import (
    DEFAULT_SETTINGS,
    HOUSEKEEPING,
    PUBLISHES,
    PUBLISHING_WORD,
    TASK_NAMES,
    WATCHES_OUTSIDE_CI,
    Tool,
    flaw_of,
    flaw_of_flags,
    tool_for,
)

_MAX_DEPTH = 20
_MAX_STEPS = 2000
_CHECK_NAME = re.compile(r"(tests?|lint|check|typecheck)([:_-].*)?")
_SETTINGS_FILE = re.compile(r".*(\.(json|toml|ini|cfg|ya?ml)|config[\w.]*\.[cm]?[jt]s)")


@dataclass(eq=False)
class Step:
    """A command, with what it runs in turn."""

    command: shell.Command
    launch: Launch
    folder: Folder
    source: str
    """The file that it was found in."""
    caveat: str = ""
    """Why it cannot run outside the place where it was found. That holds for its parts too."""
    flaw: str = ""
    """Why it is no check. That holds for whatever runs it too."""
    task: Task | None = None
    parts: list["Step"] = field(default_factory=list)
    tool: Tool | None = None
    note: str = ""
    """What a user should know before running it."""

    @property
    def program(self) -> str:
        """The program's bare name."""
        return self.launch.arguments[0]

    @cached_property
    def line(self) -> str:
        """The program's bare name, and its arguments."""
        return " ".join(self.launch.arguments)

    @property
    def named_purpose(self) -> Purpose | None:
        """The purpose that its task's name tells."""
        name = self.task.name if self.task else ""
        return next((purpose for purpose, names in TASK_NAMES.items() if name in names), None)

    @property
    def purposes(self) -> set[Purpose]:
        """The purposes of the known tools that it runs."""
        return {step.tool.purpose for step in self.walk() if step.tool}

    def walk(self) -> Iterator["Step"]:
        """Yield this step and every one below it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def programs(self) -> list["Step"]:
        """Return the single programs that do its work, without `echo`, `mkdir` and the like."""
        return [step for step in self.walk() if step.tool or not (step.task or HOUSEKEEPING.match(step.line))]

    def is_named_as_check(self) -> bool:
        """Return whether its task's name says that it is a check, whatever it runs."""
        if self.named_purpose in ("test", "lint", "types") or self.is_package_build():
            return True
        return bool(self.task and _CHECK_NAME.fullmatch(self.task.name))

    def is_package_build(self) -> bool:
        """Return whether it is the `build` script of a package.json."""
        return self.named_purpose == "build" and self.program in LOCKS

    def does_work_of(self, other: "Step") -> bool:
        """Return whether this program checks the same files as another, or some of them, in the same way."""
        if not self.tool or not other.tool:
            return (self.folder.place, self.line) == (other.folder.place, other.line)
        if other.tool.name not in (self.tool.name, *self.tool.includes):
            return False
        if self._settings_files != other._settings_files:
            return False
        # A Python tool reaches the projects in subfolders too. Go's, Cargo's and Node's stop at them.
        if self.folder.place != other.folder.place and self.tool.home != "python":
            return False
        return any(_overlap(own, theirs) for own in self._paths for theirs in other._paths)

    @cached_property
    def _settings_files(self) -> set[str]:
        names = {posixpath.normpath(word.rpartition("=")[2]) for word in self.launch.arguments[1:]}
        return {name for name in names if self.folder.has(name) and _SETTINGS_FILE.fullmatch(name)} - DEFAULT_SETTINGS

    @cached_property
    def _paths(self) -> list[str]:
        """The files and folders that it is given, from the root. With none, it works on its whole folder."""
        names = [posixpath.normpath(word.removesuffix("...")) for word in self.launch.arguments[1:]]
        verbs = self.tool.name.split()[1:] if self.tool else []
        names = [name for name in names if name not in verbs and not _SETTINGS_FILE.fullmatch(name)]
        names = [name for name in names if self.folder.has(name) or self.folder.at(name)]
        return [posixpath.normpath(self.folder.name_of(name)) for name in names or ["."]]

    def first_flaw(self) -> str:
        """Return why it, or anything that it runs, is no check."""
        return next((step.flaw for step in self.walk() if step.flaw), "")

    def watches_outside_ci(self) -> bool:
        """Return whether it would never end unless the variable CI is set."""
        return any(WATCHES_OUTSIDE_CI.match(step.line) for step in self.programs())


def _overlap(first: str, second: str) -> bool:
    return "." in (first, second) or f"{first}/".startswith(f"{second}/") or second.startswith(f"{first}/")


def read(script: str, folder: Folder, source: str, variables: Mapping[str, str] | None = None) -> list[Step]:
    """Return the steps of a shell script that starts in `folder`."""
    return _Follower().steps(script, folder, source, variables)


def usual_tasks(folder: Folder, runner: Runner) -> dict[Purpose, str]:
    """Return the command of a runner's task for each purpose: the first with a usual name that can be a check."""
    tasks = runner.tasks(folder)
    found: dict[Purpose, str] = {}
    for purpose, names in TASK_NAMES.items():
        for command in [tasks[name] for name in names if name in tasks]:
            if any(_serves(step, purpose) for step in read(command, folder, "")):
                found[purpose] = command
                break
    return found


def _serves(step: Step, purpose: Purpose) -> bool:
    if not step.task or step.first_flaw() or not step.programs():
        return False
    if purpose in step.purposes:
        return True
    # Tasks of these names do all kinds of things, so only a known tool shows that they are checks.
    if purpose in ("format", "docs") or step.task.name in ("style", "type", "types"):
        return False
    if purpose == "build":
        return step.is_package_build()
    return step.task.name != "check" or not step.purposes


class _Follower:
    def __init__(self) -> None:
        self.trail: list[tuple[str, tuple[str, ...]]] = []
        self.count = 0

    def steps(self, script: str, start: Folder, source: str, variables: Mapping[str, str] | None = None) -> list[Step]:
        steps = []
        for command in shell.commands(script, variables):
            folder = start.at(command.cwd)
            step = Step(command, unwrap(command.words), folder or start, source, command.caveat)
            if not folder:
                step.caveat = f"it runs in {command.cwd}, which is no folder of the repository"
            self._follow(step)
            steps.append(step)
        return steps

    def _follow(self, step: Step) -> None:
        self.count += 1
        visit = (step.folder.place, step.command.words)
        if visit in self.trail:
            step.flaw = "it calls itself"
            return
        if self.count > _MAX_STEPS or len(self.trail) > _MAX_DEPTH:
            step.flaw = "it is too long to follow"
            return
        step.task = self._task(step)
        if not step.task:
            self._identify(step)
            return
        step.source = step.source or step.task.source
        step.flaw = step.task.flaw or flaw_of_flags(step.line)
        if PUBLISHING_WORD.search(step.task.name):
            step.flaw = PUBLISHES
        self.trail.append(visit)
        for folder, script in step.task.scripts:
            step.parts += self.steps(script, folder, step.task.source or step.source)
        self.trail.pop()
        for part in step.walk():
            part.caveat = part.caveat or step.caveat

    def _task(self, step: Step) -> Task | None:
        # `pdm run x` names a task if there is one, and otherwise a program.
        if step.command.words[0] == "pdm" and (task := task_of(step.folder, list(step.command.words))):
            step.launch = Launch(list(step.command.words))
            return task
        return task_of(step.folder, step.launch.words)

    def _identify(self, step: Step) -> None:
        program, *arguments = step.launch.words
        # `pnpm eslint` and `yarn run eslint` start a package's program if there is no such script.
        if program in LOCKS and program != "npm":
            if arguments[:1] == ["run"]:
                del arguments[0]
            if (tool := tool_for(" ".join(arguments))) and tool.home == "node":
                step.launch = Launch(arguments, step.launch.assignments, {"environment"})
        step.tool = tool_for(step.line)
        step.flaw = flaw_of(step.line)
