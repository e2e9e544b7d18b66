"""Moving a task's held work to `git stash list`, where a person will find it."""

from epcv.change.state import Work
from epcv.workspace.workspace import Workspace


def stash_held_work(workspace: Workspace, task_id: str, work: Work, *, later: bool = False) -> str | None:
    """Returns the entry's hash, or None if this repository does not have the work."""
    git = workspace.git
    if not (parent := git.commit_id(f"{work.commit}^")):
        return None
    message = f"epcv {workspace.change}: unfinished work on task {task_id}"
    return workspace.shelve(git.tree_id(work.commit), message, parent=parent, later=later)
