"""The review of a change. The terminal, the HTML page, Prefect and the pull request all render this."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from epcv.change.plan import Plan
from epcv.change.replies import Requirement
from epcv.change.report import tip_advice, tip_sentence
from epcv.change.schedule import is_finished
from epcv.change.state import State
from epcv.change.status import Status
from epcv.change.transitions import SETTLED, STUCK
from epcv.run.verification.record import PlanPaths
from epcv.text import counted, some


class Kind(Enum):
    """The things that a reviewer is shown, most important first. Each value is a label."""

    CONCERN = "Concern"
    CHANGED_TEST = "Changed test"
    WARNING = "Warning"
    OTHER_COMMIT = "Not by epcv"
    EDIT = "Plan edited"
    ROUNDS = "Fix rounds"
    MUTANT = "Surviving mutant"


@dataclass(frozen=True)
class Remark:
    """One thing that a reviewer should look at."""

    kind: Kind
    message: str
    task: str | None = None
    path: str | None = None
    line: int | None = None
    """In the file as the branch's tip has it."""

    @property
    def place(self) -> str:
        """`path:line`, as far as those are known."""
        if self.path and self.line:
            return f"{self.path}:{self.line}"
        return self.path or ""

    @property
    def label(self) -> str:
        if self.task:
            return f"{self.kind.value}, task {self.task}"
        return self.kind.value


@dataclass(frozen=True)
class ChangedFile:
    path: str
    added: int = 0
    removed: int = 0
    binary: bool = False


@dataclass(frozen=True)
class Work:
    """What a change does to the code, as two trees that do not differ in the plan's files."""

    before: str = ""
    after: str = ""
    files: list[ChangedFile] = field(default_factory=list)

    def __str__(self) -> str:
        added = sum(file.added for file in self.files)
        removed = sum(file.removed for file in self.files)
        return f"{counted(len(self.files), 'file')}, +{added:,} -{removed:,}"


@dataclass(frozen=True)
class Merging:
    """How the change's branch stands to its base."""

    base: str | None = None
    behind: int = 0
    conflicts: list[str] = field(default_factory=list)
    merged: bool = False


@dataclass(frozen=True)
class Review:
    """What to know before merging a change."""

    status: Status
    plan: Plan | None
    """None until the change has tasks."""
    work: Work = field(default_factory=Work)
    merging: Merging = field(default_factory=Merging)
    attention: list[Remark] = field(default_factory=list)
    """What needs a person, most important first."""
    mutants: list[Remark] = field(default_factory=list)
    requirements: dict[str, Requirement] = field(default_factory=dict)
    plan_paths: PlanPaths = field(default_factory=lambda: PlanPaths([], []))

    @property
    def state(self) -> State:
        return self.status.state

    @property
    def title(self) -> str:
        return self.state.title or self.state.change

    @property
    def finished(self) -> bool:
        """Whether nothing is left to do, and the tip is verified."""
        return self.status.standing == "done" and self.status.verified

    @property
    def ready(self) -> bool:
        return self.finished and not self.merging.conflicts

    @property
    def headline(self) -> str:
        """Whether the change is ready to merge, as a sentence."""
        into = f" into {self.merging.base}" if self.merging.base else ""
        if self.merging.merged and self.finished:
            return f"Merged{into}."
        if self.ready:
            return f"Ready to merge{into}."
        return f"Not ready to merge{into}."

    @property
    def tally(self) -> str:
        done = sum(record.status == "done" for record in self.state.tasks.values())
        return f"{done} of {counted(len(self.state.tasks), 'task')} done"

    def reasons(self) -> list[str]:
        """Return the facts behind the headline. Those about the base come first, so that no long list hides them."""
        facts = list(self._about_the_base())
        if self.finished:
            return [tip_sentence(self.status), *facts]
        return [*facts, *self.unfinished()]

    def _about_the_base(self) -> Iterator[str]:
        merging = self.merging
        if merging.merged or not self.status.has_branch:
            return
        if not merging.base:
            yield "Its base branch is not known, so conflicts were not looked for. Set `base` under [forge]."
        elif merging.conflicts:
            yield f"It conflicts with {merging.base} in {some(merging.conflicts, 5)}."
        elif merging.behind:
            behind = counted(merging.behind, "commit")
            yield f"It is {behind} behind {merging.base}. They merge without conflict, but are untested together."

    def unfinished(self) -> Iterator[str]:
        """Yield each reason why the change is not finished."""
        if self.finished:
            return
        status = self.status
        if not status.verified:
            yield tip_sentence(status)
        if status.verification:
            for finding in status.verification.failures:
                yield finding.message
        work_left = list(self._work_left())
        if work_left:
            yield from work_left
        elif not self.state.tasks:
            yield "It has no tasks yet."
        elif not is_finished(self.state):
            yield "Its last inspection or approval is still due."

    def _work_left(self) -> Iterator[str]:
        status = self.status
        state = self.state
        if state.rejected:
            yield f"The change was rejected at its {state.rejected} gate."
        if status.gate:
            yield f"The {status.gate.kind} gate waits for an answer."
        if state.still_red:
            yield f"This check is still red: `{state.still_red}`"
        for number, phase in state.phases.items():
            if phase.outline:
                yield f"Phase {number} ({phase.title}) has yet to be planned."
            elif phase.status == "failed":
                yield f"Phase {number} failed its inspection: {phase.summary}"
        left = [task_id for task_id, record in state.tasks.items() if record.status not in SETTLED]
        stuck = self._stuck_tasks()
        for task_id in dict.fromkeys([*stuck, *left]):
            record = state.tasks[task_id]
            yield f"Task {task_id} ({record.title}) is {status.task_status(task_id)}. {record.reason or ''}".strip()

    def _stuck_tasks(self) -> list[str]:
        """Return the tasks that failed or were blocked for a reason of their own."""
        tasks = self.state.tasks
        return [task_id for task_id, record in tasks.items() if record.status in STUCK and not record.blocked_by]

    def next_steps(self) -> list[tuple[str, str]]:
        """Return the ways to go on, each as a few words and a command."""
        status = self.status
        state = self.state
        name = shlex.quote(state.change)
        if status.gate:
            return [("Read what the gate asks", f"epcv report {name}")]
        if status.running:
            return [("Follow the run", f"epcv logs {name} --follow")]
        if state.rejected:
            return [("Take it up again", f"epcv revise {name} --note 'what to change'")]
        if stuck := self._stuck_tasks():
            return self._ways_past(stuck[0])
        if any(phase.status == "failed" for phase in state.phases.values()):
            return [("Have it fixed", f"epcv amend {name} 'what to fix'")]
        if not is_finished(state):
            return [("Go on", f"epcv run {name}")]
        if not status.verified:
            return tip_advice(status)
        if self.merging.merged:
            return [("Forget it", "epcv clean")]
        if self.merging.conflicts:
            return [("Resolve the conflicts", f"epcv sync {name}")]
        steps = [("Open a pull request", f"epcv finish {name} --pr")]
        if self.merging.behind:
            steps.insert(0, ("Verify it with the base's commits", f"epcv sync {name}"))
        return steps

    def _ways_past(self, task_id: str) -> list[tuple[str, str]]:
        stash = self.state.tasks[task_id].stash
        reset = shlex.join(["epcv", "reset", self.state.change, task_id])
        if not stash:
            return [(f"Try task {task_id} again", f"{reset} --note 'a hint'")]
        return [
            (f"Try task {task_id} again", f"{reset} --from-stash --note 'a hint'"),
            ("Or take its work", f"git stash apply {stash}"),
        ]

    def as_json(self) -> dict[str, Any]:
        """Return what `epcv review --json` prints."""
        return {
            "change": self.state.change,
            "ready": self.ready,
            "verified": self.status.verified,
            "base": self.merging.base,
            "behind": self.merging.behind,
            "conflicts": self.merging.conflicts,
            "merged": self.merging.merged,
            "unfinished": list(self.unfinished()),
            "attention": [_remark_as_json(remark) for remark in self.attention],
            "mutants": [_remark_as_json(remark) for remark in self.mutants],
            "files": [{"path": file.path, "added": file.added, "removed": file.removed} for file in self.work.files],
            "spend": self.status.spend().model_dump(),
            "next": [command for _, command in self.next_steps()],
        }


def _remark_as_json(remark: Remark) -> dict[str, Any]:
    return {
        "kind": remark.kind.name.lower(),
        "task": remark.task,
        "path": remark.path,
        "line": remark.line,
        "message": remark.message,
    }
