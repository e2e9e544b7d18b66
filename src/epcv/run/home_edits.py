"""What a person has done in the worktree of a --worktree run, at a gate or after a kill. It outlives the worktree."""

import os

from epcv.files import write_atomically
from epcv.run.locate import Change
from epcv.text import some
from epcv.workspace.workspace import PAUSE_FILE, Workspace

_PREPARED = "prepared"


def note_prepared(home: Workspace) -> None:
    """The untracked files that `copy` and `setup` have made are nobody's work."""
    write_atomically(home.private / _PREPARED, home.git.raw("ls-files", "-z", "--others", "--exclude-standard"))


def save_edits(home: Workspace, change: Change) -> None:
    git, prepared, branch = home.git, home.private / _PREPARED, home.git.branch()
    if not (branch or prepared.exists()):
        return  # A kill left it half made.
    head = git.commit_id("HEAD") or change.git("rev-parse", "HEAD")
    if not (branch or git("for-each-ref", "--count=1", "--contains", head)):
        home.tell(f"Commits that were made in {home.root}, on no branch, are kept as {home.keep_commit(head)}")
    made = os.fsdecode(prepared.read_bytes()).split("\0") if prepared.exists() else []
    home.is_persons = False
    home.stand_on(head)
    home.excluded.users = {*made, change.path_of(PAUSE_FILE)}
    home.remove_nested_repositories()
    tree = home.snapshot()
    if edits := [edit.path for edit in git.changes(home.head_tree, tree)]:
        stash = home.shelve(tree, f"epcv {change.name}: edits left in its worktree")
        home.tell(f"Stashed the edits in {home.root} ({some(edits)}). To get them back: git stash apply {stash}")
