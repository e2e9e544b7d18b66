"""Checking a planner's reply, before any person sees it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from epcv.change.plan import Plan, Task
from epcv.change.replies import PlannedPhase, PlannedTask, PlannerReply, Requirement
from epcv.change.schedule import graph_faults
from epcv.paths import can_match, matches
from epcv.text import one_line

MOST_TASKS = 500


@dataclass(frozen=True)
class PlanReview:
    kept: Sequence[Task]
    """The tasks that stand."""
    phase: int
    """The earliest phase that may get tasks."""
    protected: Sequence[str]
    requirements: Mapping[str, Requirement]
    """Those that this reply must cover."""
    outlines_allowed: bool
    one_phase: bool = False
    """An amendment: its tasks join `phase`, and it leaves the other phases as they are."""
    fills_outline: bool = False

    def tidy(self, reply: PlannerReply) -> PlannerReply:
        """Mend what has only one meaning: a repeated standing task, `1` for `01`, a missing phase."""
        standing = {(task.id, task.title) for task in self.kept}
        tasks = [task for task in reply.tasks if (task.id, task.title) not in standing]
        spelled = {task_id.lstrip("0"): task_id for task_id in [*(t.id for t in self.kept), *(t.id for t in tasks)]}
        mended = [
            task.model_copy(
                update={
                    "phase": self.phase if self.one_phase else max(task.phase or self.phase, self.phase),
                    "depends_on": [spelled.get(needed.lstrip("0"), needed) for needed in task.depends_on],
                    "acceptance": [criterion for criterion in task.acceptance if criterion],
                    "files": [file.removeprefix("./") for file in task.files if file],
                }
            )
            for task in tasks
        ]
        reply = reply.model_copy(update={"tasks": mended, "phases": [] if self.one_phase else reply.phases})
        return _with_outlines(reply) if self.outlines_allowed and mended else reply

    def faults(self, reply: PlannerReply) -> list[str]:
        reply = self.tidy(reply)
        if not 0 < len(reply.tasks) <= MOST_TASKS:
            return [f"A reply needs between 1 and {MOST_TASKS} new tasks, and this has {len(reply.tasks)}."]
        unreadable = [pattern for pattern in reply.do_not_touch if not can_match(pattern)]
        # What was protected before comes last, so that a `!` in the reply cannot lift it.
        protected = [*reply.do_not_touch, *self.protected]
        new = [Task(t.id, t.title, phase=t.phase or 1, depends_on=tuple(t.depends_on)) for t in reply.tasks]
        tasks = (*(replace(task, after=()) for task in self.kept), *new)
        ids = Counter(task.id.lstrip("0") for task in tasks)
        return [
            *(f"The id {t.id} is taken: give the task another." for t in new if ids[t.id.lstrip("0")] > 1),
            *(f"The id {t.id} is reserved: begin at 01." for t in new if not t.id.strip("0")),
            *(
                f"{pattern!r} in `do_not_touch` is not a path inside the repository, in .gitignore syntax."
                for pattern in unreadable
            ),
            *graph_faults(Plan("", Path(), "", tasks)),
            *(fault for task in reply.tasks for fault in _task_faults(task, protected)),
            *self._phase_faults(reply),
            *self._coverage_faults(reply),
        ]

    def _phase_faults(self, reply: PlannerReply) -> Iterator[str]:
        planned = {task.phase for task in reply.tasks}
        if self.fills_outline and self.phase not in planned:
            yield f"Phase {self.phase} is the one to plan now, and no task is in it."
        for phase in reply.phases:
            if phase.number in planned or phase.number in {task.phase for task in self.kept}:
                continue
            if not self.outlines_allowed or not phase.outline or phase.number < max(n or 1 for n in planned):
                yield f"Phase {phase.number} has no tasks. Give it its tasks now, or leave it out."

    def _coverage_faults(self, reply: PlannerReply) -> Iterator[str]:
        planned = {task.phase for task in reply.tasks}
        deferred = {name.upper() for phase in reply.phases if phase.number not in planned for name in phase.covers}
        for name, requirement in self.requirements.items():
            covering = [task for task in reply.tasks if name in map(str.upper, task.covers)]
            if name in deferred:
                continue
            if not covering:
                yield f"No task covers requirement {name} ({requirement.text}). Name it in a task's `covers`."
            elif requirement.user_facing and not any(task.proof for task in covering):
                yield f"Requirement {name} is user-facing, so a task that covers it needs a `proof` command."


def _with_outlines(reply: PlannerReply) -> PlannerReply:
    """Tasks for a later phase rest on code that does not exist yet, so they are kept as its outline."""
    first = min(task.phase or 1 for task in reply.tasks)
    phases = {phase.number: phase for phase in reply.phases}
    for task in reply.tasks:
        if (number := task.phase or 1) > first:
            phase = phases.get(number) or PlannedPhase(number=number, title=task.title)
            outline = f"{phase.outline}\n- {one_line(f'{task.title}: {task.objective}', 2000)}".strip()
            covers = list(dict.fromkeys([*phase.covers, *task.covers]))
            phases[number] = phase.model_copy(update={"outline": outline, "covers": covers})
    tasks = [task for task in reply.tasks if (task.phase or 1) == first]
    return reply.model_copy(update={"tasks": tasks, "phases": list(phases.values())})


def requirements_left(
    specified: Mapping[str, Requirement], plan: Plan, kept: Collection[str], phase: int
) -> dict[str, Requirement]:
    """What a part that is planned anew must cover: whatever rested on the tasks and the outline that it replaces."""
    resting = _covered(task.text for task in plan.tasks if task.id not in kept)
    resting |= _covered(item.outline for item in plan.phases if item.number == phase)
    elsewhere = _covered(task.text for task in plan.tasks if task.id in kept)
    elsewhere |= _covered(item.outline for item in plan.phases if item.number != phase)
    return {name: requirement for name, requirement in specified.items() if name in resting - elsewhere}


def _covered(texts: Iterable[str]) -> set[str]:
    lines = (line for text in texts for line in re.findall(r"(?m)^\**Covers\**:(.*)", text))
    return {name.upper() for line in lines for name in re.findall(r"\b[Rr]\d+\b", line)}


def _task_faults(task: PlannedTask, protected: Sequence[str]) -> Iterator[str]:
    if not task.acceptance:
        yield f"Task {task.id} has no acceptance criteria."
    for file in task.files:
        parts = PurePosixPath(file.replace("\\", "/")).parts
        if re.match(r"[/~\\]|[A-Za-z]:", file) or ".." in parts or ".git" in map(str.lower, parts):
            yield f"Task {task.id} lists {file}, which is outside the repository's files."
        elif matches(protected, "/".join(parts) + "/" * file.endswith("/")):
            yield f"Task {task.id} lists {file}, which is protected or on the do-not-touch list."
    for command in task.proof:
        if "\n" in command or not command:
            yield f"Task {task.id} has a proof that is not one line. Each is run as a shell command of its own."
