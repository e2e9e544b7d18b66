"""The worktrees of one run: its home under --worktree, one per job, and a scratch copy for planning."""

import contextlib
import itertools
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from epcv.change import lock
from epcv.errors import Stopped
from epcv.run.checkout.advice import worktree_warnings
from epcv.run.checkout.held import CLAIM_FILE, Checkout, CheckoutContext
from epcv.run.checkout.home_edits import note_prepared, save_edits
from epcv.run.checkout.recovery import recover
from epcv.run.checkout.setup import run_setup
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
from epcv.workspace.workspace import PRIVATE_FOLDER, Workspace

# An untracked file larger than this is data, which an explorer has no use for.
_LARGEST_UNTRACKED = 2**20
_ALL_UNTRACKED = 16 * 2**20
_READING = "reading"


class WorktreePool:
    """Makes, lends and removes the worktrees of one change."""

    def __init__(self, context: CheckoutContext) -> None:
        self.context = context
        self._git = context.change.git
        self.folder = reconnect_worktrees(self._git, context.change.name)
        self._idle: list[Checkout] = []
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._advised = False

    def make(
        self, name: str, commit: str, *, set_up: bool = True, advise: bool = True, for_a_job: bool = False
    ) -> Checkout:
        """Make a worktree at `commit`. With `set_up`, it gets the files of `copy`, and `setup` is run in it."""
        root = self.folder / name
        add_worktree(self._git, root, commit)
        if set_up:
            self._set_up(root)
        checkout = Checkout(root, self.context, for_a_job=for_a_job)
        if name == "home":
            note_prepared(checkout.workspace)
        if set_up and advise:
            self._advise_once(checkout)
        return checkout

    def _set_up(self, root: Path) -> None:
        config = self.context.config
        copy_ignored(self._git.root, root, config.copy_files)
        if not config.setup:
            return
        failure = run_setup(root, config, self.context.runner)
        if failure:
            raise Stopped(f"{failure}\nFix it in epcv.toml.")
        # What setup did to tracked files, such as a lock file, is no task's work.
        Git(root)("reset", "--hard", "--quiet")

    def _advise_once(self, checkout: Checkout) -> None:
        with self._lock:
            if self._advised:
                return
            self._advised = True
        for warning in worktree_warnings(self._git, checkout, self.context.config):
            self.context.warn(warning)

    @contextlib.contextmanager
    def for_job(self, commit: str) -> Iterator[Checkout]:
        """Lend a job's worktree. Later tasks use it again, so that set-up is paid once per job."""
        checkout = self._idle_or_new(commit)
        try:
            yield checkout
        finally:
            # One that still has a task's work is left for `clear` to save.
            if not checkout.task:
                with self._lock:
                    self._idle.append(checkout)

    def _idle_or_new(self, commit: str) -> Checkout:
        with self._lock:
            if self._idle:
                return self._idle.pop()
            number = next(self._numbers)
        checkout = self.make(f"job-{number}", commit, for_a_job=True)
        checkout.claim(None, ())
        return checkout

    @contextlib.contextmanager
    def copy_of(self, source: Git, commit: str | None = None) -> Iterator[Checkout]:
        """Lend a copy of `commit`, or else of the working tree `source` as it is now."""
        head = commit or source("rev-parse", "HEAD")
        checkout = self.make(_READING, head, set_up=False)
        try:
            checkout.claim(None, ())
            if not commit:
                checkout.workspace.snapshots.put(self._as_it_is(source, head), omitted_too=True)
            yield checkout
        finally:
            remove_worktree(self._git, checkout.workspace.root)

    def _as_it_is(self, source: Git, head: str) -> str:
        """Return a tree of what is on disk in `source`, without its large untracked files."""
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
        """Remove the change's worktrees, after saving any work that is still in one.

        The scratch copy stays while an explorer answers a question in it, which `epcv ask` does beside a run.
        """
        for checkout in self._idle:
            checkout.release()
        for root, directory in sorted(registered_worktrees(self._git, self.folder).items(), reverse=True):
            if root.name != _READING:
                self._remove(root, directory, keep_home)
                continue
            with lock.if_free(self.context.change.store.question_lock) as has_no_question:
                if has_no_question:
                    self._remove(root, directory, keep_home)
        self._idle.clear()
        with contextlib.suppress(OSError):
            self.folder.rmdir()
            self.folder.parent.rmdir()

    def _remove(self, root: Path, directory: Path, keep_home: bool) -> None:
        """Save the work in one worktree, whose git directory is `directory`, and remove it."""
        change = self.context.change
        if (root / ".git").exists() and (directory / PRIVATE_FOLDER / CLAIM_FILE).exists():
            recover(root, self.context.warn, shared=False)
        if root.name == "home" and (root / ".git").exists():
            if keep_home:
                return
            save_edits(Workspace(root, change.name, tell=self.context.warn, is_persons=False), change)
        remove_worktree(self._git, root)

    def left_home(self) -> Path | None:
        """Return the home that a --worktree run has made, if it is still there and on the branch."""
        home = self.folder / "home"
        if os.path.exists(home / ".git") and Git(home).is_on(self.context.change.branch):
            return home
        return None
