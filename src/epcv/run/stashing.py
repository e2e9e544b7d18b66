"""Moving a task's held work to `git stash list`, where a person will find it."""

from epcv.change.state import State, Work
from epcv.change.transitions import uncarry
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
    for other, work in uncarry(state, task_id).items():
        if stash := stash_held_work(workspace, other, work, later=later):
            workspace.tell(f"Task {other} built on task {task_id}, so it starts again. Its work is in stash {stash}.")
