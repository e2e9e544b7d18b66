"""Taking in the commits that people have pushed to a pull request's branch."""

from epcv.change import lock
from epcv.change.state import MergeSource
from epcv.errors import Refused
from epcv.run.finish.squash import holds_nothing_new
from epcv.run.lookup.locate import Change
from epcv.text import one_line
from epcv.workspace.git.commands import Git


def pushed_by_others(change: Change, head: str, name: str, fork: str, *, squashed: bool) -> MergeSource | None:
    """Return what to merge if `head`, the request's tip, has work that the change's branch lacks."""
    git = change.git
    tip = change.tip()
    if not tip or git.is_ancestor(head, tip):
        return None
    if not squashed:
        return MergeSource(commit=head, name=name)
    # The two branches share no commits, so what is new is what follows epcv's last squash.
    for commit in git("rev-list", "--first-parent", head, f"^{fork}", "--").split():
        if holds_nothing_new(change, commit, tip, fork):
            if commit == head:
                return None
            return MergeSource(commit=head, name=name, shared=commit)
    return MergeSource(commit=head, name=name)


def fast_forward(change: Change, commit: str) -> bool:
    """Move the change's branch up to `commit`, with its checkout if it has one. Return False if they have diverged."""
    git = change.git
    with lock.running(change.store.run_lock, change.name):
        tip = change.tip()
        if not tip or not git.is_ancestor(tip, commit):
            return False
        checkout = change.checked_out_in()
        if not checkout:
            ref = f"refs/heads/{change.branch}"
            git.point(ref, commit, expected=git.commit_id(ref) or "")
            return True
        code, _, errors = Git(checkout).execute("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", commit)
    if code:
        raise Refused(f"The commits that were pushed cannot be taken into {checkout}: {one_line(errors, 600)}")
    return True
