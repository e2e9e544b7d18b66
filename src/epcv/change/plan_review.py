"""Checking a planner's reply, before any person sees it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from epcv.change.plan import Plan, Task
from epcv.change.replies import (
    PlannedPhase,
    PlannedTask,
    PlannerReply,
    QuickPlannerReply,
    Requirement,
    ReviewPlannerReply,
)
from epcv.change.schedule import graph_faults
from epcv.paths import can_match, matches
from epcv.text import one_line

MOST_TASKS = 500


@dataclass(frozen=True)
class PlanReview:
    """What a planner's reply is held to, and the checks that send it back."""

    kept: Sequence[Task]
    """The tasks that are in the plan already, and stay as they are."""
    phase: int
    """The earliest phase that may get tasks."""
    protected: Sequence[str]
    requirements: Mapping[str, Requirement]
    """Those that this reply must cover."""
    outlines_allowed: bool
    """Later phases may be left as outlines, to be planned when they are reached."""
    one_phase: bool = False
    """An amendment: its tasks join `phase`, and it leaves the other phases as they are."""
    fills_outline: bool = False
    """`phase` is an outline, which this reply must give its tasks."""
    comments: int = 0
    """How many review comments this reply must answer. It may then have no task."""

    def tidy(self, reply: PlannerReply) -> PlannerReply:
        """Fix the slips that have only one meaning: a kept task that is repeated, `1` for `01`, a missing phase."""
        kept = {(task.id, task.title) for task in self.kept}
        new = [task for task in reply.tasks if (task.id, task.title) not in kept]
        ids = [task.id for task in self.kept] + [task.id for task in new]
        spellings = {task_id.lstrip("0"): task_id for task_id in ids}
        reply = reply.model_copy(update={"tasks": [self._tidy_task(task, spellings) for task in new]})
        if self.one_phase:
            reply = reply.model_copy(update={"phases": []})
        if self.outlines_allowed and new:
            return _with_outlines(reply)
        return reply

    def _tidy_task(self, task: PlannedTask, spellings: Mapping[str, str]) -> PlannedTask:
        phase = self.phase
        if task.phase and not self.one_phase:
            phase = max(task.phase, self.phase)
        return task.model_copy(
            update={
                "phase": phase,
                "depends_on": [spellings.get(needed.lstrip("0"), needed) for needed in task.depends_on],
                "acceptance": [criterion for criterion in task.acceptance if criterion],
                "files": [file.removeprefix("./") for file in task.files if file],
            }
        )

    def faults(self, reply: PlannerReply) -> list[str]:
        """Return what the planner must correct, once the reply is tidied."""
        reply = self.tidy(reply)
        if len(reply.tasks) > MOST_TASKS or not (reply.tasks or self.comments):
            return [f"A reply needs between 1 and {MOST_TASKS} new tasks, and this has {len(reply.tasks)}."]
        faults = list(self._id_faults(reply))
        for pattern in reply.do_not_touch:
            if not can_match(pattern):
                faults.append(
                    f"{pattern!r} in `do_not_touch` is not a path inside the repository, in .gitignore syntax."
                )
        faults += self._dependency_faults(reply)
        # What was protected before comes last, so that a `!` in the reply cannot lift it.
        protected = [*reply.do_not_touch, *self.protected]
        for task in reply.tasks:
            faults += _task_faults(task, protected)
        faults += self._phase_faults(reply)
        faults += self._coverage_faults(reply)
        if isinstance(reply, ReviewPlannerReply):
            faults += self._reply_faults(reply)
        return faults

    def _reply_faults(self, reply: ReviewPlannerReply) -> Iterator[str]:
        if reply.tasks and not reply.replies:
            return  # The tasks then stand for every comment.
        new = {task.id for task in reply.tasks}
        answered = [item.comment for item in reply.replies if item.tasks or item.text]
        for number in range(1, self.comments + 1):
            if answered.count(number) != 1:
                yield f"Comment {number} needs one entry in `replies`, with `tasks` or `text`."
        for item in reply.replies:
            for task_id in sorted(set(item.tasks) - new):
                yield f"The reply to comment {item.comment} names {task_id}, which is not the id of a new task."

    def _id_faults(self, reply: PlannerReply) -> Iterator[str]:
        uses = Counter(task.id.lstrip("0") for task in self.kept)
        uses.update(task.id.lstrip("0") for task in reply.tasks)
        for task in reply.tasks:
            if uses[task.id.lstrip("0")] > 1:
                yield f"The id {task.id} is taken: give the task another."
        for task in reply.tasks:
            if not task.id.strip("0"):
                yield f"The id {task.id} is reserved: begin at 01."

    def _dependency_faults(self, reply: PlannerReply) -> list[str]:
        tasks = [replace(task, after=()) for task in self.kept]
        for new in reply.tasks:
            tasks.append(Task(new.id, new.title, phase=_phase_number(new), depends_on=tuple(new.depends_on)))
        return graph_faults(Plan(format="", path=Path(), title="", tasks=tuple(tasks)))

    def _phase_faults(self, reply: PlannerReply) -> Iterator[str]:
        planned = {_phase_number(task) for task in reply.tasks}
        if self.fills_outline and self.phase not in planned:
            yield f"Phase {self.phase} is the one to plan now, and no task is in it."
        with_tasks = planned | {task.phase for task in self.kept}
        for phase in reply.phases:
            if phase.number in with_tasks:
                continue
            may_be_outline = self.outlines_allowed and phase.number > max(planned)
            if not (may_be_outline and phase.outline):
                yield f"Phase {phase.number} has no tasks. Give it its tasks now, or leave it out."

    def _coverage_faults(self, reply: PlannerReply) -> Iterator[str]:
        planned = {task.phase for task in reply.tasks}
        outlines = [phase for phase in reply.phases if phase.number not in planned]
        left_to_outlines = {name.upper() for phase in outlines for name in phase.covers}
        requirements = self.requirements
        if isinstance(reply, QuickPlannerReply):
            requirements = {f"R{number}": item for number, item in enumerate(reply.requirements, 1)}
        for name, requirement in requirements.items():
            if name in left_to_outlines:
                continue
            covering = [task for task in reply.tasks if name in map(str.upper, task.covers)]
            if not covering:
                yield f"No task covers requirement {name} ({requirement.text}). Name it in a task's `covers`."
            elif requirement.user_facing and not any(task.proof for task in covering):
                yield f"Requirement {name} is user-facing, so a task that covers it needs a `proof` command."


def _phase_number(task: PlannedTask) -> int:
    return task.phase or 1


def _with_outlines(reply: PlannerReply) -> PlannerReply:
    """Turn the tasks of later phases into those phases' outlines, because they rest on code that does not exist yet."""
    first = min(_phase_number(task) for task in reply.tasks)
    phases = {phase.number: phase for phase in reply.phases}
    tasks = []
    for task in reply.tasks:
        number = _phase_number(task)
        if number == first:
            tasks.append(task)
            continue
        phase = phases.get(number) or PlannedPhase(number=number, title=task.title)
        item = one_line(f"{task.title}: {task.objective}", 2000)
        outline = f"{phase.outline}\n- {item}".strip()
        covers = list(dict.fromkeys([*phase.covers, *task.covers]))
        phases[number] = phase.model_copy(update={"outline": outline, "covers": covers})
    return reply.model_copy(update={"tasks": tasks, "phases": list(phases.values())})


def requirements_left(
    specified: Mapping[str, Requirement], plan: Plan, kept: Collection[str], phase: int
) -> dict[str, Requirement]:
    """Return what a part that is planned anew must cover: whatever only the replaced tasks and outline covered."""
    replaced = covered(task.text for task in plan.tasks if task.id not in kept)
    replaced |= covered(item.outline for item in plan.phases if item.number == phase)
    elsewhere = covered(task.text for task in plan.tasks if task.id in kept)
    elsewhere |= covered(item.outline for item in plan.phases if item.number != phase)
    left = replaced - elsewhere
    return {name: requirement for name, requirement in specified.items() if name in left}


def covered(texts: Iterable[str]) -> set[str]:
    """Return the requirements that the "Covers:" lines of these texts name."""
    names: set[str] = set()
    for text in texts:
        for line in re.findall(r"(?m)^\**Covers\**:(.*)", text):
            names.update(name.upper() for name in re.findall(r"\b[Rr]\d+\b", line))
    return names


def _task_faults(task: PlannedTask, protected: Sequence[str]) -> Iterator[str]:
    if not task.acceptance:
        yield f"Task {task.id} has no acceptance criteria."
    for file in task.files:
        if _is_outside_repository(file):
            yield f"Task {task.id} lists {file}, which is outside the repository's files."
        elif _is_protected(file, protected):
            yield f"Task {task.id} lists {file}, which is protected or on the do-not-touch list."
    for command in task.proof:
        if "\n" in command or not command:
            yield f"Task {task.id} has a proof that is not one line. Each is run as a shell command of its own."


def _path_parts(file: str) -> tuple[str, ...]:
    return PurePosixPath(file.replace("\\", "/")).parts


def _is_outside_repository(file: str) -> bool:
    is_absolute = re.match(r"[/~\\]|[A-Za-z]:", file) is not None
    return is_absolute or any(part.lower() in ("..", ".git") for part in _path_parts(file))


def _is_protected(file: str, protected: Sequence[str]) -> bool:
    path = "/".join(_path_parts(file))
    if file.endswith("/"):
        path += "/"
    return matches(protected, path)
