"""The functions of release 4b5d28f that each took in one kind of edit to the plan."""

from epcv.change.edits import is_held_work_stale
from epcv.change.held_work import Released, Why, any_running, note_stash, release_set_aside
from epcv.change.plan import Plan
from epcv.change.state import State
from epcv.run.plan.stashing import stash_released, stash_what_builds_on
from epcv.workspace.workspace import Workspace


def stash_work_of_removed(workspace: Workspace, plan: Plan, state: State) -> None:
    later = any_running(state)
    for task_id in sorted(state.tasks.keys() - {task.id for task in plan.tasks}):
        work = state.tasks[task_id].work
        if work:
            stash_what_builds_on(workspace, state, task_id, later=later)
            stash_released(workspace, Released(task_id, work, Why.REMOVED), later=later)


def stash_work_set_aside(workspace: Workspace, plan: Plan, state: State) -> None:
    stale = {task_id for task_id in state.carried if edited_since_carried(plan, state, task_id)}
    for released in release_set_aside(state, stale):
        note_stash(state, released, stash_released(workspace, released, later=any_running(state)))


def edited_since_carried(plan: Plan, state: State, task_id: str) -> bool:
    return is_held_work_stale(plan.task(task_id), state.tasks[task_id])
