"""A person removes a task by deleting its file. Its row in PROGRESS.md follows."""

from dataclasses import replace

from epcv.change.plan import Plan, Task
from epcv.change.state import State
from epcv.change.transitions import SETTLED
from epcv.formats.drafting import drop_other_rows


def without_removed(plan: Plan, state: State, *, keep_running: bool = False) -> Plan:
    """A row that never had a file stays, for it may be a task yet to be written. So does the row of a settled task."""
    gone = {
        task.id
        for task in plan.tasks
        if not task.text and (record := state.tasks.get(task.id)) and record.had_text and record.status not in SETTLED
        if not (keep_running and record.status == "running")
    }
    if not gone or plan.format != "craftsman":
        return plan
    tasks = tuple(task for task in plan.tasks if task.id not in gone)
    phases = tuple(phase for phase in plan.phases if phase.outline or any(task.phase == phase.number for task in tasks))
    return replace(plan, tasks=tasks, phases=phases)


def drop_removed(plan: Plan, state: State, *, keep_running: bool = False) -> bool:
    """Whether the plan's files were changed."""
    left = without_removed(plan, state, keep_running=keep_running)
    if left is not plan:
        drop_other_rows(plan.path, [task.id for task in left.tasks])
    return left is not plan


def with_running(plan: Plan, earlier: Plan, state: State) -> Plan:
    """A task that is removed while a job has it stays, without its text, until that job has put its work away."""
    listed = {task.id for task in plan.tasks}
    gone = [
        Task(task.id, task.title, status=record.exported or "running", phase=task.phase)
        for task in earlier.tasks
        if task.id not in listed and (record := state.tasks.get(task.id)) and record.status == "running"
    ]
    return replace(plan, tasks=(*plan.tasks, *gone)) if gone else plan


def note_texts(plan: Plan, state: State) -> None:
    for task in plan.tasks:
        if task.text and not state.tasks[task.id].had_text:
            state.tasks[task.id].had_text = True
