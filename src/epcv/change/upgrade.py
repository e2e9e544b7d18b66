"""Brings a state of format 1 up to the current one. That needs the plan, so it is done when the plan is first read.

Format 1 knew the tasks of a checklist without `T001` ids by their positions, and took a ticked box for done whatever
was nested in it. It kept the declared changes to tests only in its warnings.
"""

import re
from collections.abc import Iterable

from epcv.change.plan import Plan, Task
from epcv.change.state import FORMAT_VERSION, Renaming, State, TaskRecord

_DECLARED_IN_FORMAT_1 = re.compile(r"An existing test was changed, as declared: (.+?) \(")


def upgrade(state: State, plan: Plan) -> bool:
    """Upgrade the state if it is of format 1. Return whether tasks were renamed, so that commits read differently."""
    if state.version >= FORMAT_VERSION:
        return False
    state.version = FORMAT_VERSION
    for record in state.tasks.values():
        record.changed_tests = declared_in(record.rule_warnings())

    successors = _successors(state, plan)
    if successors:
        _rename(state, successors)
    for task in plan.tasks:
        record = state.tasks.get(task.id, TaskRecord())
        # Its nested boxes were verified with it, and only its own was ticked. Without this, it would read as reopened.
        if record.landed and task.earlier.ticked and task.status != "done":
            record.exported = None
    return bool(successors)


def declared_in(warnings: Iterable[str]) -> list[str]:
    """Return the tests that these warnings of format 1 name as changed and declared."""
    return _DECLARED_IN_FORMAT_1.findall("\n".join(warnings))


def _successors(state: State, plan: Plan) -> dict[str, list[Task]]:
    """Return the tasks that stand for each record now, or nothing if no id has changed.

    They are found by title, because a person may have added boxes since the last run.
    """
    if not any(task.earlier.title for task in plan.tasks):
        return {}
    ids_with_title: dict[str, list[str]] = {}
    for task_id, record in state.tasks.items():
        ids_with_title.setdefault(record.title, []).append(task_id)

    successors: dict[str, list[Task]] = {task_id: [] for task_id in state.tasks}
    for task in plan.tasks:
        ids = ids_with_title.get(task.earlier.title)
        if ids:
            # Tasks with one title take their records in order. The tasks of a group share one.
            successors[ids.pop(0) if len(ids) > 1 else ids[0]].append(task)
    if all([task.id for task in tasks] == [task_id] for task_id, tasks in successors.items()):
        return {}
    return successors


def _rename(state: State, successors: dict[str, list[Task]]) -> None:
    ids = {old_id: [task.id for task in tasks] for old_id, tasks in successors.items()}
    changed = {old_id: new_ids for old_id, new_ids in ids.items() if new_ids != [old_id]}
    state.renaming = Renaming(ids=changed, last_run=max(record.run for record in state.tasks.values()))

    records = {}
    heirs = {}
    for old_id, tasks in successors.items():
        old = state.tasks[old_id]
        if not tasks:
            # Under a name that no plan has, it is removed as any task is, and its work is stashed.
            heirs[old_id] = f"#{old_id}"
            if old.work:
                records[f"#{old_id}"] = old
            continue
        heir = next((task for task in tasks if task.status == "pending"), tasks[0])
        heirs[old_id] = heir.id
        for task in tasks:
            record = _record_for(task, old, is_heir=task is heir, is_alone=len(tasks) == 1)
            record.run = max(record.run, state.renaming.first_run(task.id))
            records[task.id] = record
    state.tasks = records

    state.carried = [heirs[task_id] for task_id in state.carried]
    state.calls = [call.model_copy(update={"task": heirs.get(call.task or "")}) for call in state.calls]
    if state.gate and state.gate.kind == "escalation":
        state.gate.subject = heirs.get(state.gate.subject, state.gate.subject)


def _record_for(task: Task, old: TaskRecord, *, is_heir: bool, is_alone: bool) -> TaskRecord:
    """Return a task's record. Of the tasks of one group, only the heir gets the rounds and the unfinished work."""
    if not is_heir and old.status in ("pending", "running"):
        return TaskRecord()
    record = old.model_copy(deep=True, update={"title": task.title})
    if not is_heir:
        record.work = None
        record.escalate = False
    if record.work:
        record.work.task_digest = task.work_digest()
        # Nothing shows that the task reads as it did, so its work is judged again.
        if record.work.stage == "verified":
            record.work.stage = "coded"
        if not is_alone and record.work.stage == "coded":
            record.work.stage = "coding"
    return record
