"""What the flows see of a plan, whatever its format."""

import hashlib
import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from epcv.paths import normal_path
from epcv.text import one_line

TaskStatus = Literal["pending", "running", "done", "failed", "blocked", "skipped"]
PlanStatus = TaskStatus | Literal["incomplete"]
"""`incomplete` is work that another tool's inspector sent back: it is run first."""
Risk = Literal["low", "medium", "high"]


@dataclass(frozen=True)
class Phase:
    """A group of tasks that is inspected as a whole before the next group begins."""

    number: int
    title: str
    outline: str = ""
    """Set while the phase has no tasks yet: what it is to achieve."""


@dataclass(frozen=True)
class IgnoredBox:
    """An open box of a plan's file that belongs to no task."""

    line: int
    text: str
    reason: str


@dataclass(frozen=True)
class EarlierReading:
    """How a task read to state format 1, for a format that is read differently now. `upgrade.py` uses it."""

    ticked: bool = False
    """Its outermost box is ticked, which was all that counted."""
    title: str = ""
    """If ids went by position: the title of the task that it was, or was a part of."""


@dataclass(frozen=True)
class Task:
    """One task as the plan describes it. What has become of it is in its `TaskRecord`."""

    id: str
    title: str
    text: str = ""
    """All that the plan says of the task, without statuses or feedback. Empty: it can be listed but not run."""
    status: PlanStatus = "pending"
    phase: int = 1
    depends_on: tuple[str, ...] = ()
    """Tasks that must be done first. If one fails, this task is blocked."""
    after: tuple[str, ...] = ()
    """Tasks that must have ended first, in any way: the order of a format that states no dependencies."""
    action: Literal["code", "create_file", "terminal"] = "code"
    command: str = ""
    """What a terminal step runs."""
    files: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    proof: tuple[str, ...] = ()
    risk: Risk = "medium"
    commit_type: str = "feat"
    test_first: bool = False
    """Its purpose is a failing test, so it is committed with the tasks that make it pass."""
    feedback: str = ""
    """What an inspector wants fixed, where the status is `incomplete`."""
    optional: bool = False
    """Until it is done it reads as skipped, and is run only if a person asks."""
    is_follow_up: bool = False
    """It is kept in the state, and is in no file of the plan."""
    earlier: EarlierReading = field(default=EarlierReading(), compare=False)

    def digest(self) -> str:
        """Return a digest of what the plan says of the task, without its status or feedback."""
        return self._digest

    def work_digest(self) -> str:
        """Return a digest without the task's place in the plan, which changes when a neighbour comes or goes."""
        return replace(self, phase=1, after=()).digest()

    def instructions_digest(self) -> str:
        """Return a digest of what the coder is asked to do, without the criteria and the proof that judge it."""
        words = _words(self.text)
        for judge in (*self.criteria, *self.proof):
            before, found, after = words.rpartition(_words(judge))
            if found:
                words = f"{before} {after}"
        # A proof that is removed takes its heading and its block's language with it.
        rest = [word for word in words.split() if word.lower() not in ("proof", "sh", "bash")]
        return digest(self.title, self.action, self.command, *self.files, *rest)

    def edited_since(self, work_digest: str) -> bool:
        """Return whether the task reads differently from when this digest was stored with its work."""
        # Stored work may hold no digest, or the whole one.
        return work_digest not in ("", self.work_digest(), self.digest())

    @cached_property
    def _digest(self) -> str:
        # Approvals are stored by digest, so a field that is added here voids them.
        content = (self.id, self.title, self.text, self.phase, self.depends_on, self.after, self.action, self.command)
        judged_by = (self.files, self.criteria, self.proof, self.risk, self.commit_type, self.test_first)
        return digest(json.dumps([content, judged_by]))


@dataclass(frozen=True)
class Capabilities:
    """What a plan's format can do. Code outside `formats/` asks these, and never the format's name."""

    task_files: bool = False
    """The plan is a folder with a design and a file for each task, so epcv can add and remove tasks."""
    status_file: bool = False
    """The statuses are in a file of their own, which can be lost while the tasks remain."""
    resumes_first: bool = False
    """A task that the plan shows as in progress goes before all others, even earlier ones."""
    starts_projects: bool = False
    """The plan may begin in an empty folder, and create the project's checks on its way."""
    may_be_request: bool = False
    """Nothing marks the file as a plan, so `epcv run` and `epcv plan` take it as a request."""


@dataclass(frozen=True)
class Plan:
    """A plan as it was read from its files."""

    format: str
    path: Path
    """The file or folder that names the plan."""
    title: str
    tasks: tuple[Task, ...]
    phases: tuple[Phase, ...] = ()
    """Empty where the plan has none; every task is then in phase 1."""
    context: str = ""
    """What every task's coder must know: READBEFORE, or the like."""
    specification: str = ""
    design: str = ""
    """02-plan.md, or the like."""
    do_not_touch: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    """Commands that the format itself marks as checks."""
    files: tuple[Path, ...] = field(default=(), compare=False)
    """Every file that was read for this plan, or that marking it writes."""
    ignored: tuple[IgnoredBox, ...] = field(default=(), compare=False)
    capabilities: Capabilities = field(default=Capabilities(), compare=False)

    def task(self, task_id: str) -> Task:
        return next(task for task in self.tasks if task.id == task_id)

    def as_written(self) -> "Plan":
        """Return the plan as its files have it, without the follow-up tasks, which come last."""
        if not self.tasks or not self.tasks[-1].is_follow_up:
            return self
        return replace(self, tasks=tuple(task for task in self.tasks if not task.is_follow_up))

    @cached_property
    def task_files(self) -> frozenset[str]:
        """Every path that a task lists, from the repository's root."""
        return frozenset(normal_path(file) for task in self.tasks for file in task.files)

    @property
    def specification_beside_context(self) -> str:
        """The specification, or nothing for a format whose context holds it already."""
        if self.specification.strip() in self.context:
            return ""
        return self.specification

    def all_phases(self) -> tuple[Phase, ...]:
        """Return the phases. A plan that names none has one, called after the plan."""
        return self.phases or (Phase(1, self.title),)

    def digest(self) -> str:
        """Return a digest of the content that a person approves, so without statuses."""
        phases = [(phase.number, phase.title, phase.outline) for phase in self.phases]
        shared = (phases, self.context, self.specification, self.design, self.do_not_touch, self.checks)
        return digest(json.dumps(shared), *(task.digest() for task in self.as_written().tasks))


def digest(*parts: str) -> str:
    """Return a short hash of these texts. Digests are stored, so the recipe must not change."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:20]


def _words(text: str) -> str:
    """Return the text's words and signs, without a list's bullets and boxes, and with a space around each."""
    tokens = re.findall(r"\w+|[^\w\s`~#*\[\]-]", text)
    return f" {' '.join(tokens)} "


def criteria_of(task: Task) -> tuple[str, ...]:
    """Return the task's acceptance criteria. A task with none has its own text as the criterion."""
    return task.criteria or (task.text.strip() or task.title,)


def criteria_as_noted(task: Task) -> list[str]:
    """Return the criteria as a task's record keeps them: one short line each."""
    return [one_line(criterion, 400) for criterion in criteria_of(task)]
