"""Tasks that follow a change's plan. They are kept in the state, so that a plan of any format can have them."""

from dataclasses import replace

from epcv.change.plan import Plan, Task
from epcv.change.state import FollowUp, State


def with_follow_ups(plan: Plan, state: State) -> Plan:
    """Return the plan with the state's follow-up tasks after its own."""
    plan = plan.as_written()
    if not state.follow_ups:
        return plan
    added = [_as_task(task_id, follow_up) for task_id, follow_up in state.follow_ups.items()]
    return replace(plan, tasks=(*plan.tasks, *added))


def _as_task(task_id: str, follow_up: FollowUp) -> Task:
    return Task(
        task_id,
        follow_up.title,
        follow_up.text,
        phase=follow_up.phase,
        depends_on=tuple(follow_up.depends_on),
        files=tuple(follow_up.files),
        criteria=tuple(follow_up.criteria),
        proof=tuple(follow_up.proof),
        commit_type=follow_up.commit_type,
        is_follow_up=True,
    )


def add_follow_up(state: State, follow_up: FollowUp) -> str:
    """Add a task to the last phase that has any, and return its id, such as `fix-1`."""
    follow_up.phase = max((record.phase for record in state.tasks.values()), default=1)
    # The log remembers the tasks that were taken out again, whose ids are not used twice.
    taken = {*state.tasks, *state.follow_ups, *(entry.task for entry in state.log)}
    number = 1
    while f"{follow_up.kind}-{number}" in taken:
        number += 1
    task_id = f"{follow_up.kind}-{number}"
    state.follow_ups[task_id] = follow_up
    state.record("Added", task=task_id, details=follow_up.title)
    return task_id


def remove_follow_up(state: State, task_id: str) -> None:
    state.follow_ups.pop(task_id, None)
    state.tasks.pop(task_id, None)


def unfinished_merge(state: State) -> str | None:
    """Return the task of a merge that was begun and has not been committed, if there is one."""
    for task_id, follow_up in state.follow_ups.items():
        record = state.tasks.get(task_id)
        if follow_up.merges and not (record and record.landed):
            return task_id
    return None
