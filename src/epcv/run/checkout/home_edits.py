"""Saving what a person has done in the home of a --worktree run, before that worktree is removed."""

import os

from epcv.files import write_atomically
from epcv.run.lookup.locate import Change
from epcv.text import some
from epcv.workspace.workspace import PAUSE_FILE, Workspace

_PREPARED = "prepared"


def note_prepared(home: Workspace) -> None:
    """Note the untracked files that `copy` and `setup` have made, which are nobody's work."""
    write_atomically(home.private / _PREPARED, home.git.raw("ls-files", "-z", "--others", "--exclude-standard"))


def save_edits(home: Workspace, change: Change) -> None:
    """Stash the uncommitted edits in the home, and keep any commits that are on no branch."""
    git = home.git
    prepared = home.private / _PREPARED
    branch = git.branch()
    if not branch and not prepared.exists():
        return  # A kill left it half made.
    head = git.commit_id("HEAD") or change.git("rev-parse", "HEAD")
    if not branch and not git("for-each-ref", "--count=1", "--contains", head):
        home.tell(f"Commits that were made in {home.root}, on no branch, are kept as {home.keep_commit(head)}")

    home.stand_on(head)
    home.excluded.users.add(change.path_of(PAUSE_FILE))
    if prepared.exists():
        home.excluded.users.update(os.fsdecode(prepared.read_bytes()).split("\0"))
    home.remove_nested_repositories()
    tree = home.snapshot()
    edits = [edit.path for edit in git.changes(home.head_tree, tree)]
    if edits:
        stash = home.shelve(tree, f"epcv {change.name}: edits left in its worktree")
        home.tell(f"Stashed the edits in {home.root} ({some(edits)}). To get them back: git stash apply {stash}")
