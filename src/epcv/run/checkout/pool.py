"""The worktrees of one run: its home under --worktree, one per job, and a scratch copy for planning."""

import contextlib
import itertools
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from epcv.errors import Stopped
from epcv.files import write_atomically
from epcv.run.checkout.advice import worktree_warnings
from epcv.run.checkout.held import CLAIM_FILE, Checkout, CheckoutContext
from epcv.run.checkout.recovery import recover
from epcv.run.checkout.setup import run_setup
from epcv.run.lookup.locate import Change
from epcv.text import some
from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import (
    add_worktree,
    copy_ignored,
    reconnect_worktrees,
    registered_worktrees,
    remove_worktree,
)
from epcv.workspace.kept import signature, smallest_within
from epcv.workspace.snapshots import Snapshots
from epcv.workspace.workspace import PAUSE_FILE, Workspace

# An untracked file larger than this is data, which an explorer has no use for.
_LARGEST_UNTRACKED = 2**20
_ALL_UNTRACKED = 16 * 2**20


class WorktreePool:
    def __init__(self, context: CheckoutContext) -> None:
        self.context, self._git = context, context.change.git
        self.folder = reconnect_worktrees(self._git, context.change.name)
        self._idle: list[Checkout] = []
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._advised = False

    def make(
        self, name: str, commit: str, *, set_up: bool = True, advise: bool = True, for_a_job: bool = False
    ) -> Checkout:
        root, config = self.folder / name, self.context.config
        add_worktree(self._git, root, commit)
        copy_ignored(self._git.root, root, config.copy_files if set_up else ())
        if set_up and (failure := run_setup(root, config, self.context.runner)):
            raise Stopped(f"{failure}\nMend it in epcv.toml.")
        if set_up and config.setup:
            # What setup did to tracked files, such as a lock file, is no task's work.
            Git(root)("reset", "--hard", "--quiet")
        checkout = Checkout(root, self.context, for_a_job=for_a_job)
        if name == "home":
            note_prepared(checkout.workspace)
        with self._lock:
            first = set_up and advise and not self._advised
            self._advised = self._advised or first
        for warning in worktree_warnings(self._git, checkout, config) if first else ():
            self.context.warn(warning)
        return checkout

    @contextlib.contextmanager
    def for_job(self, commit: str) -> Iterator[Checkout]:
        """Used again by later tasks, so that set-up is paid once per job."""
        with self._lock:
            checkout, number = (self._idle.pop(), 0) if self._idle else (None, next(self._numbers))
        if not checkout:
            checkout = self.make(f"job-{number}", commit, for_a_job=True)
            checkout.claim(None, ())
        try:
            yield checkout
        finally:
            if not checkout.task:
                with self._lock:
                    self._idle.append(checkout)

    @contextlib.contextmanager
    def copy_of(self, source: Git, commit: str | None = None) -> Iterator[Checkout]:
        """A copy of `commit`, or else of a working tree as it is now, in which a person can go on working."""
        head = commit or source("rev-parse", "HEAD")
        checkout = self.make("reading", head, set_up=False)
        try:
            checkout.claim(None, ())
            if not commit:
                checkout.workspace.snapshots.put(self._as_it_is(source, head), omitted_too=True)
            yield checkout
        finally:
            remove_worktree(self._git, checkout.workspace.root)

    def _as_it_is(self, source: Git, head: str) -> str:
        left_out: set[str] = set()

        def leave_out_data(new: list[str]) -> None:
            found = {path: signature(source.root / path) for path in new}
            sizes = {path: stamp[1] for path, stamp in found.items() if stamp and stamp[1] <= _LARGEST_UNTRACKED}
            left_out.update(set(new) - smallest_within(sizes, _ALL_UNTRACKED))

        index = self.context.change.store.folder / "index-reading"
        snapshots = Snapshots(source, index, left_out.__contains__, on_new_files=leave_out_data)
        try:
            snapshots.seed(source.tree_id(head))
            return snapshots.take()
        finally:
            index.unlink(missing_ok=True)

    def clear(self, *, keep_home: bool = False) -> None:
        """Remove the change's worktrees, after saving any work that is still in one."""
        change = self.context.change
        for checkout in self._idle:
            checkout.release()
        for root, directory in sorted(registered_worktrees(self._git, self.folder).items(), reverse=True):
            if (root / ".git").exists() and (directory / "epcv/.checkout" / CLAIM_FILE).exists():
                recover(root, self.context.warn, shared=False)
            if root.name == "home" and (root / ".git").exists():
                if keep_home:
                    continue
                save_edits(Workspace(root, change.name, tell=self.context.warn, is_persons=False), change)
            remove_worktree(self._git, root)
        self._idle.clear()
        with contextlib.suppress(OSError):
            self.folder.rmdir()
            self.folder.parent.rmdir()

    def left_home(self) -> Path | None:
        """The home of an earlier --worktree run that could not commit the plan's files."""
        home = self.folder / "home"
        return home if os.path.exists(home / ".git") and Git(home).is_on(self.context.change.branch) else None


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
    home.stand_on(head)
    home.excluded.users = {*made, change.path_of(PAUSE_FILE)}
    home.remove_nested_repositories()
    tree = home.snapshot()
    if edits := [edit.path for edit in git.changes(home.head_tree, tree)]:
        stash = home.shelve(tree, f"epcv {change.name}: edits left in its worktree")
        home.tell(f"Stashed the edits in {home.root} ({some(edits)}). To get them back: git stash apply {stash}")
