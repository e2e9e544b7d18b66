"""Giving up a merge that was not finished."""

from epcv.change.follow_ups import remove_follow_up, unfinished_merge
from epcv.change.transitions import STUCK
from epcv.run.context import Run
from epcv.run.plan.stashing import stash_held_work
from epcv.workspace.workspace import Workspace


def abandon_merge(run: Run) -> None:
    """Take the task of an unfinished merge out of the change, if it has one. Its work is stashed."""
    task_id = unfinished_merge(run.state)
    if not task_id:
        return
    record = run.state.tasks[task_id]
    stash = record.stash
    if record.work:
        stash = stash_held_work(Workspace(run.change.git.root, run.change.name), task_id, record.work)
    title = record.title
    saved = f"git stash apply {stash}" if stash else ""
    with run.store.update() as state:
        source = state.follow_ups[task_id].merges
        if source and record.status in STUCK:
            state.failed_merges.append(source.commit)
        remove_follow_up(state, task_id)
        state.record("Not merged", task=task_id, details=f"{record.reason or ''} {saved}".strip())
    run.plan_sync.sync()
    run.warn(f"{title}: not done, and the branch's code is as it was.")
    if saved:
        run.warn(f"To get the work on that merge back: {saved}")
