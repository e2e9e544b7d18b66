"""Held work: the ref that holds it, and which of it the state lets go of after an edit to the plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from epcv.change.edits import Edit, Kind, diff
from epcv.change.history import TaskCommit
from epcv.change.plan import Plan, TaskStatus, digest
from epcv.change.reconcile import apply_edits
from epcv.change.state import State, TaskRecord, Work
from epcv.change.transitions import undefer, work_built_on
from epcv.text import slug


def work_ref(task_id: str, run: int) -> str:
    """Return the name, under refs/epcv/<change>/, at which this run of a task holds its work."""
    name = slug(task_id)
    if name != task_id.lower():
        name = digest(task_id)[:8]
    return f"work/{name}-{run}"


class Why(Enum):
    REMOVED = auto()
    """Its task has left the plan."""
    SET_ASIDE = auto()
    """Its task is ticked, skipped, failed or blocked."""
    BUILT_ON = auto()
    """It was made on top of a deferred task that is taken out or begun again."""
    IN_CHECKOUT = auto()
    """The same, but it lies in a person's checkout. It stays there, and the person is told."""


@dataclass(frozen=True)
class Released:
    """Held work that will not be committed."""

    task_id: str
    work: Work
    why: Why
    status: TaskStatus = "pending"
    beneath: str = ""
    """The deferred task that it was made on."""


@dataclass
class Effects:
    """What is left to do, outside the state, after edits have been taken in."""

    released: list[Released] = field(default_factory=list)
    distrusted: list[str] = field(default_factory=list)
    """The tasks whose status was edited while agents ran."""


def take_in_edits(state: State, plan: Plan, commits: Mapping[str, TaskCommit], *, trust_statuses: bool) -> Effects:
    """Apply every edit to the state, held work included, and return the effects."""
    edits = diff(state, plan, commits)
    effects = Effects()
    # This comes first, because a removed task's record is the only mention of its work.
    effects.released += _release_removed(state, edits)
    effects.distrusted = apply_edits(state, plan, commits, edits, trust_statuses=trust_statuses)
    stale = {task_id for kind, task_id in edits if kind is Kind.STALE_WORK}
    effects.released += release_set_aside(state, stale)
    note_texts(plan, state)
    note_approved_tasks(plan, state)
    state.title = state.title or plan.title
    return effects


def release_dependants(state: State, task_id: str) -> list[Released]:
    """Release the work that was made on top of this task's, if this task is deferred."""
    released = []
    for other, work in work_built_on(state, task_id).items():
        if work.in_checkout:
            released.append(Released(other, work, Why.IN_CHECKOUT, beneath=task_id))
    for other, work in undefer(state, task_id).items():
        released.append(Released(other, work, Why.BUILT_ON, beneath=task_id))
    return released


def release_set_aside(state: State, stale: set[str]) -> list[Released]:
    """Release the work of tasks that are set aside, and what rests on a deferred one that is set aside or `stale`."""
    released = []
    for task_id in list(state.carried):
        # Work that is on disk cannot be taken away. A later reading of the plan finds it put away.
        if any_running(state) or any(work.in_checkout for work in work_built_on(state, task_id).values()):
            continue
        if task_id in stale or is_set_aside(state.tasks[task_id]):
            released += release_dependants(state, task_id)
    for task_id, record in state.tasks.items():
        if not record.work or record.work.in_checkout or task_id in state.carried:
            continue
        if is_set_aside(record):
            released.append(Released(task_id, record.work, Why.SET_ASIDE, record.status))
            record.work = None
    return released


def note_stash(state: State, released: Released, stash: str | None) -> None:
    """Note where released work is stashed, for a task that may be reset and go on from it."""
    if released.why is not Why.SET_ASIDE:
        return
    record = state.tasks[released.task_id]
    if record.status == "done":
        record.stash = None
    elif stash:
        record.stash = stash


def note_texts(plan: Plan, state: State) -> None:
    """Note which tasks have a text, so that a missing file can later be told from one that was never written."""
    for task in plan.tasks:
        if task.text and not state.tasks[task.id].had_text:
            state.tasks[task.id].had_text = True


def note_approved_tasks(plan: Plan, state: State) -> None:
    """Note how each task reads in the approved plan, so that a review can name those that are edited later."""
    if plan.digest() != state.approved:
        return
    for task in plan.tasks:
        if state.tasks[task.id].approved != task.digest():
            state.tasks[task.id].approved = task.digest()


def is_set_aside(record: TaskRecord) -> bool:
    """Return whether the task is not to be worked on, for a reason other than a task that it waits for."""
    return record.status not in ("pending", "running") and not record.blocked_by


def any_running(state: State) -> bool:
    return any(record.status == "running" for record in state.tasks.values())


def _release_removed(state: State, edits: Sequence[Edit]) -> list[Released]:
    released = []
    for kind, task_id in edits:
        if kind is not Kind.REMOVED:
            continue
        work = state.tasks[task_id].work
        if work:
            released += release_dependants(state, task_id)
            released.append(Released(task_id, work, Why.REMOVED))
    return released
