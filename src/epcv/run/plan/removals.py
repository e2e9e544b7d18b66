"""The plan as it is to be run, while a removed task is not yet wholly gone.

A person removes a task by deleting its file. Its row in PROGRESS.md follows, and a job may still have its work.
"""

from dataclasses import replace

from epcv.change.edits import is_file_deleted
from epcv.change.follow_ups import with_follow_ups
from epcv.change.plan import Plan, Task
from epcv.change.state import State
from epcv.formats.drafting import drop_other_rows


def without_removed(plan: Plan, state: State) -> Plan:
    """Return the plan without the tasks whose files were deleted."""
    return _without(plan, _deleted(plan, state))


def without_forgotten(plan: Plan, state: State) -> Plan:
    """Return the plan to go with a state from `read_status`, which has forgotten the deleted tasks already."""
    plan = with_follow_ups(plan, state)
    if not plan.capabilities.task_files:
        return plan
    return _without(plan, [task.id for task in plan.tasks if not task.text and task.id not in state.tasks])


def drop_removed(plan: Plan, state: State) -> bool:
    """Remove the rows of the tasks whose files were deleted. Return whether there were any."""
    left = without_removed(plan, state)
    if left is plan:
        return False
    drop_other_rows(plan.path, [task.id for task in left.tasks])
    return True


def vanished(plan: Plan, state: State) -> list[str]:
    """Return the idle tasks whose files went while agents ran. An agent may have done it, so their rows stay."""
    return [task_id for task_id in _deleted(plan, state) if state.tasks[task_id].status != "running"]


def with_running(plan: Plan, earlier: Plan, state: State) -> Plan:
    """Return the plan with the removed tasks whose work a job still has. They stay, without text, until it ends."""
    in_use = {task_id for task_id, record in state.tasks.items() if record.status == "running"}
    if not in_use:
        return plan
    in_use.update(state.carried)
    removed = in_use - {task.id for task in plan.tasks}
    if not removed:
        return plan
    stand_ins = [
        Task(task.id, task.title, status=state.tasks[task.id].exported or "running", phase=task.phase)
        for task in earlier.tasks
        if task.id in removed
    ]
    return replace(plan, tasks=(*plan.tasks, *stand_ins))


def _deleted(plan: Plan, state: State) -> list[str]:
    return [task.id for task in plan.tasks if is_file_deleted(plan, task, state.tasks.get(task.id))]


def _without(plan: Plan, gone: list[str]) -> Plan:
    if not gone:
        return plan
    tasks = tuple(task for task in plan.tasks if task.id not in gone)
    in_use = {task.phase for task in tasks}
    phases = tuple(phase for phase in plan.phases if phase.outline or phase.number in in_use)
    return replace(plan, tasks=tasks, phases=phases)
