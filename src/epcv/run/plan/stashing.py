"""Moving held work to `git stash list`, where a person will find it."""

from epcv.change.held_work import Released, Why, release_dependants
from epcv.change.state import State, Work
from epcv.workspace.workspace import Workspace


def stash_held_work(workspace: Workspace, task_id: str, work: Work, *, later: bool = False) -> str | None:
    """Stash a task's work, and return the entry's hash. Return None if this repository does not have the work."""
    git = workspace.git
    parent = git.commit_id(f"{work.commit}^")
    if not parent:
        return None
    message = f"epcv {workspace.change}: unfinished work on task {task_id}"
    return workspace.shelve(git.tree_id(work.commit), message, parent=parent, later=later)


def stash_released(workspace: Workspace, released: Released, *, later: bool = False) -> str | None:
    """Stash work that the state lets go of, tell the person why, and return the entry's hash."""
    task = released.task_id
    if released.why is Why.IN_CHECKOUT:
        workspace.tell(f"The work of task {task}, in the checkout, still holds that of task {released.beneath}.")
        return None
    stash = stash_held_work(workspace, task, released.work, later=later)
    if not stash:
        return None
    if released.why is Why.BUILT_ON:
        workspace.tell(
            f"Task {task} built on task {released.beneath}, so it starts again. Its work is in stash {stash}."
        )
    elif released.why is Why.REMOVED:
        workspace.tell(f"Task {task} has left the plan. To get its work back: git stash apply {stash}")
    else:
        workspace.tell(
            f"Task {task} is marked {released.status}, so its unfinished work is not committed. "
            f"To get it back: git stash apply {stash}"
        )
    return stash


def stash_what_builds_on(workspace: Workspace, state: State, task_id: str, *, later: bool = False) -> None:
    """Stash the work that was made on top of a deferred task, which a command is taking out or beginning again."""
    for released in release_dependants(state, task_id):
        stash_released(workspace, released, later=later)
