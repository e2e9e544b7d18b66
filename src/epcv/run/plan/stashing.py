"""Moving a task's held work to `git stash list`, where a person will find it."""

from epcv.change.plan import Plan
from epcv.change.state import State, TaskRecord, Work
from epcv.change.transitions import uncarry, work_built_on
from epcv.workspace.workspace import Workspace


def stash_held_work(workspace: Workspace, task_id: str, work: Work, *, later: bool = False) -> str | None:
    """Returns the entry's hash, or None if this repository does not have the work."""
    git = workspace.git
    if not (parent := git.commit_id(f"{work.commit}^")):
        return None
    message = f"epcv {workspace.change}: unfinished work on task {task_id}"
    return workspace.shelve(git.tree_id(work.commit), message, parent=parent, later=later)


def stash_what_builds_on(workspace: Workspace, state: State, task_id: str, *, later: bool = False) -> None:
    """For a task that is being taken out or begun again, in case it is carried."""
    for other, work in work_built_on(state, task_id).items():
        if work.in_checkout:
            workspace.tell(f"The work of task {other}, in the checkout, still holds that of task {task_id}.")
    for other, work in uncarry(state, task_id).items():
        if stash := stash_held_work(workspace, other, work, later=later):
            workspace.tell(f"Task {other} built on task {task_id}, so it starts again. Its work is in stash {stash}.")


def stash_work_of_removed(workspace: Workspace, plan: Plan, state: State) -> None:
    """Their records are about to go, and with them the only mention of that work."""
    for task_id in sorted(state.tasks.keys() - {task.id for task in plan.tasks}):
        if work := state.tasks[task_id].work:
            later = _any_running(state)
            stash_what_builds_on(workspace, state, task_id, later=later)
            if stash := stash_held_work(workspace, task_id, work, later=later):
                workspace.tell(f"Task {task_id} has left the plan. To get its work back: git stash apply {stash}")


def stash_work_set_aside(workspace: Workspace, plan: Plan, state: State) -> None:
    """After a person has ticked, skipped or blocked a task in the plan, or has edited one that is carried."""
    for task_id in list(state.carried):
        # Work that is on disk cannot be taken away. A later reading of the plan finds it put away.
        on_disk = _any_running(state) or any(work.in_checkout for work in work_built_on(state, task_id).values())
        if not on_disk and (set_aside(state.tasks[task_id]) or edited_since_carried(plan, state, task_id)):
            stash_what_builds_on(workspace, state, task_id)
    for task_id, record in state.tasks.items():
        if record.work and not record.work.in_checkout and set_aside(record) and task_id not in state.carried:
            stash = stash_held_work(workspace, task_id, record.work, later=_any_running(state))
            record.work, record.stash = None, None if record.status == "done" else stash or record.stash
            if stash:
                workspace.tell(
                    f"Task {task_id} is marked {record.status}, so its unfinished work is not committed. "
                    f"To get it back: git stash apply {stash}"
                )


def edited_since_carried(plan: Plan, state: State, task_id: str) -> bool:
    task, work = plan.task(task_id), state.tasks[task_id].work
    return bool(task.text and work and task.edited_since(work.task_digest))


def set_aside(record: TaskRecord) -> bool:
    return record.status not in ("pending", "running") and not record.blocked_by


def _any_running(state: State) -> bool:
    return any(record.status == "running" for record in state.tasks.values())
