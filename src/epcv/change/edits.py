"""How the plan, as it reads now, differs from what the state knows of it. Nothing here changes anything.

This is the first step of the one pipeline for a person's edits. `reconcile.py` has the table of what each edit does,
and `run/plan/sync.py` carries out the effects.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from epcv.change.history import TaskCommit
from epcv.change.plan import Plan, PlanStatus, Task, criteria_as_noted
from epcv.change.state import State, TaskRecord
from epcv.change.transitions import SETTLED, STUCK

_STATUS_FILES = ("progress.md", "progress.json", "status.md")


class Kind(Enum):
    ADDED = auto()
    """The task is new, or its record was lost."""
    REMOVED = auto()
    FILE_DELETED = auto()
    """The task's file is gone, and its row is still there."""
    REPLACED = auto()
    """The task's id has been given to other work."""
    STALE_WORK = auto()
    """The task has held work, and has been edited since that was made. Other edits to a text change no record."""
    TICKED = auto()
    SKIPPED = auto()
    MARKED_STUCK = auto()
    """It is marked as failed or blocked."""
    REOPENED = auto()
    """It is marked as pending, in progress or incomplete."""
    STATUS_LOST = auto()
    """It reads as pending only because the file of statuses is missing."""
    COMMITTED = auto()
    """The branch has its commit, and the state does not know that."""


class Edit(NamedTuple):
    kind: Kind
    task_id: str


_BY_NEW_STATUS: dict[PlanStatus, Kind] = {
    "done": Kind.TICKED,
    "skipped": Kind.SKIPPED,
    "failed": Kind.MARKED_STUCK,
    "blocked": Kind.MARKED_STUCK,
    "pending": Kind.REOPENED,
    "running": Kind.REOPENED,
    "incomplete": Kind.REOPENED,
}
STATUS_EDITS = frozenset(_BY_NEW_STATUS.values())


def diff(state: State, plan: Plan, commits: Mapping[str, TaskCommit]) -> list[Edit]:
    """Return every difference between the state and the plan, in the order in which they are to be applied."""
    planned = {task.id for task in plan.tasks}
    removed = [Edit(Kind.REMOVED, task_id) for task_id in sorted(state.tasks.keys() - planned)]
    statuses_lost = lacks_status_file(plan)
    of_texts = []
    of_statuses = []
    for task in plan.tasks:
        record = state.tasks.get(task.id)
        if not record:
            of_statuses.append(Edit(Kind.ADDED, task.id))
            continue
        if kind := _text_edit(plan, task, record):
            of_texts.append(Edit(kind, task.id))
        if kind := _status_edit(task, record, commits.get(task.id), statuses_lost):
            of_statuses.append(Edit(kind, task.id))
    return [*removed, *of_texts, *of_statuses]


def superseding_edit(state: State, plan: Plan, running: Task) -> Edit | None:
    """Return the edit, if any, after which a job's work may not be committed.

    `running` is the job's task as it read when the job began. The deferred tasks count too, as they share its commit.
    """
    for task_id in state.carried:
        if not plan.task(task_id).text:
            return Edit(Kind.REMOVED, task_id)
    for task_id in state.carried:
        if is_held_work_stale(plan.task(task_id), state.tasks[task_id]):
            return Edit(Kind.STALE_WORK, task_id)
    current = plan.task(running.id)
    if not current.text:
        return Edit(Kind.REMOVED, running.id)
    if current.edited_since(running.work_digest()):
        return Edit(Kind.STALE_WORK, running.id)
    return None


def is_file_deleted(plan: Plan, task: Task, record: TaskRecord | None) -> bool:
    """Return whether a person has removed the task by deleting its file.

    A row that never had a file may be a task that is yet to be written, and a settled task needs no file.
    """
    if task.text or not record or not plan.capabilities.task_files:
        return False
    return record.had_text and record.status not in SETTLED


def is_held_work_stale(task: Task, record: TaskRecord) -> bool:
    """Return whether the task has been edited since its held work was made."""
    if not record.work or not task.text:
        return False
    return task.edited_since(record.work.task_digest)


def lacks_status_file(plan: Plan) -> bool:
    """Return whether the plan's file of statuses is missing. Every task then reads as pending, which nobody meant."""
    if not plan.capabilities.status_file:
        return False
    return not any(file.exists() for file in plan.files if file.name.lower() in _STATUS_FILES)


def _text_edit(plan: Plan, task: Task, record: TaskRecord) -> Kind | None:
    if _is_replaced(plan, task, record):
        return Kind.REPLACED
    if is_file_deleted(plan, task, record):
        return Kind.FILE_DELETED
    if is_held_work_stale(task, record):
        return Kind.STALE_WORK
    return None


def _is_replaced(plan: Plan, task: Task, record: TaskRecord) -> bool:
    """Return whether the id now stands for other work, which must not inherit the old work's status."""
    if record.title == task.title or record.blocked_by:
        return False
    if record.landed and task.status == "done" and task.text and plan.capabilities.task_files:
        if any(other.title == record.title for other in plan.tasks):
            return True  # The tasks were renumbered.
        return bool(record.criteria) and set(record.criteria).isdisjoint(criteria_as_noted(task))
    # A file that has only ticks cannot say that a skip or a failure is over.
    return record.status in (*STUCK, "skipped") and record.exported == task.status == "pending"


def _status_edit(task: Task, record: TaskRecord, commit: TaskCommit | None, statuses_lost: bool) -> Kind | None:
    """Return what has happened to the task's status. One that differs from epcv's last mark is a person's edit."""
    if record.marked is None:
        return Kind.ADDED
    if commit and commit.run >= record.run and not record.landed and record.status != "done":
        return Kind.COMMITTED
    if record.exported in (None, task.status):
        return None
    if statuses_lost and (commit or not record.landed):
        return Kind.STATUS_LOST
    return _BY_NEW_STATUS[task.status]
