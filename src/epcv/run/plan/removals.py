"""A person removes a task by deleting its file. Its row in PROGRESS.md follows."""

from dataclasses import replace

from epcv.change.plan import Plan, Task
from epcv.change.state import State
from epcv.change.transitions import SETTLED
from epcv.formats.drafting import drop_other_rows


def without_removed(plan: Plan, state: State) -> Plan:
    """A row that never had a file stays, for it may be a task yet to be written. So does the row of a settled task."""
    gone = {
        task.id
        for task in plan.tasks
        if not task.text and (record := state.tasks.get(task.id)) and record.had_text and record.status not in SETTLED
    }
    return _without(plan, gone)


def as_looked_at(plan: Plan, state: State) -> Plan:
    """For the state that `look` returns, which has forgotten the removed tasks although their rows are still there."""
    return _without(plan, {task.id for task in plan.tasks if not task.text and task.id not in state.tasks})


def _without(plan: Plan, gone: set[str]) -> Plan:
    if not gone or not plan.capabilities.task_files:
        return plan
    tasks = tuple(task for task in plan.tasks if task.id not in gone)
    phases = tuple(phase for phase in plan.phases if phase.outline or any(task.phase == phase.number for task in tasks))
    return replace(plan, tasks=tasks, phases=phases)


def drop_removed(plan: Plan, state: State) -> bool:
    """Whether the plan's files were changed."""
    left = without_removed(plan, state)
    if left is not plan:
        drop_other_rows(plan.path, [task.id for task in left.tasks])
    return left is not plan


def vanished(plan: Plan, state: State) -> list[str]:
    """Idle, unsettled tasks whose files went while agents ran. One may have done it, so their rows stay for now."""
    records = ((task.id, state.tasks[task.id]) for task in plan.tasks if not task.text)
    gone = [task_id for task_id, record in records if record.had_text and record.status not in (*SETTLED, "running")]
    return gone if plan.capabilities.task_files else []


def with_running(plan: Plan, earlier: Plan, state: State) -> Plan:
    """A task that is removed while a job has its work stays, without its text, until that job has put the work away."""
    running = {task_id for task_id, record in state.tasks.items() if record.status == "running"}
    unlisted = (running and running.union(state.carried)) - {task.id for task in plan.tasks}
    gone = [
        Task(task.id, task.title, status=state.tasks[task.id].exported or "running", phase=task.phase)
        for task in earlier.tasks
        if task.id in unlisted
    ]
    return replace(plan, tasks=(*plan.tasks, *gone)) if gone else plan


def note_texts(plan: Plan, state: State) -> None:
    for task in plan.tasks:
        if task.text and not state.tasks[task.id].had_text:
            state.tasks[task.id].had_text = True
