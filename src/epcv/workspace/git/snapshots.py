"""Turning a working tree into a git tree and back, through a private index."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Set
from pathlib import Path

from epcv.workspace.git.blobs import is_unedited
from epcv.workspace.git.commands import FileChange, Git, nul_separated
from epcv.workspace.git.file_entries import FileEntries
from epcv.workspace.git.merging import OURS, THEIRS, merge_trees
from epcv.workspace.writer import Writer, remove_file

__all__ = ["OURS", "THEIRS", "Snapshots", "remove_file"]


class Snapshots:
    """The user's index is never read again after `seed`, so nothing that is staged or flagged there hides a change."""

    def __init__(
        self,
        git: Git,
        index: Path,
        omits: Callable[[str], bool],
        writer: Writer | None = None,
        on_new_files: Callable[[list[str]], None] = lambda _: None,
    ) -> None:
        """For a path that `omits` accepts, a snapshot keeps what the last tree had, and the file is left alone.

        `on_new_files` hears of new files before a snapshot takes them, and may have some of them omitted.
        """
        self._on_new_files = on_new_files
        self.git = git
        self.omits = omits
        self._writer = writer or Writer(git, ".checkout")
        self._index = index
        self._env = {"GIT_INDEX_FILE": str(index)}
        self.tree = ""
        """The last tree that was taken or put."""
        self._unwatched: set[str] = set()
        """Omitted files that git may have been told are unchanged, so that a large plan does not slow each snapshot."""

    def seed(self, tree: str) -> list[str]:
        """Start from `tree`. Returns the files that the user has told git to overlook."""
        self._index.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{self._index}.lock").unlink(missing_ok=True)
        self._index.unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            # Its file times spare hashing every file, and its own time tells git which of them to distrust.
            shutil.copy2(self.git.directory / "index", self._index)
        rows = self.git.paths("ls-files", "-z", "-v", env=self._env)
        # A flagged file that is absent belongs to a sparse checkout, and must not read as deleted.
        flagged = [row[2:] for row in rows if row[0] in "hsS" and os.path.lexists(self.git.root / row[2:])]
        for flag in ("--no-assume-unchanged", "--no-skip-worktree") if flagged else ():
            self.git("update-index", flag, "-z", "--stdin", stdin=nul_separated(flagged), env=self._env)
        self.git("read-tree", "--reset", "-i", "--no-sparse-checkout", tree, env=self._env)
        self.tree, self._unwatched = tree, set()
        return flagged

    def stop_watching(self, omitted: Set[str]) -> None:
        self._flag("--assume-unchanged", omitted - self._unwatched, self._env)
        self._unwatched |= omitted

    def _flag(self, flag: str, paths: Set[str], env: dict[str, str]) -> None:
        if paths and (listed := [path for path in self.listed() if path in paths]):
            self.git("update-index", flag, "-z", "--stdin", stdin=nul_separated(listed), env=env)

    def differences(self) -> tuple[list[str], list[str]]:
        """The tracked and the untracked paths that differ from the last tree. Omitted ones too, while watched."""
        if not self._index.exists():
            self.seed(self.tree)
        if watched_again := {path for path in self._unwatched if not self.omits(path)}:
            self._flag("--no-assume-unchanged", watched_again, self._env)
            self._unwatched -= watched_again
        flags = ("--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
        tracked = []
        untracked = []
        for row in self.git.paths("status", *flags, env=self._env):
            if row.startswith("? "):
                untracked.append(row[2:])
            elif row.startswith("1 ") and (path := self._edited_path(row)):
                tracked.append(path)
        return tracked, untracked

    def _edited_path(self, row: str) -> str | None:
        """Return the path in a row of `git status`, if the file on disk has really been changed."""
        _, state, _, _, index_mode, disk_mode, _, blob, path = row.split(" ", 8)
        if state[1] == ".":
            return None
        if state[1] == "M" and index_mode == disk_mode and is_unedited(self.git, path, blob, self._env):
            return None
        return path

    def take(self) -> str:
        tracked, untracked = self.differences()
        # A path that ends in a slash is a nested repository, which a tree cannot hold.
        new = [path for path in untracked if not path.endswith("/") and not self.omits(path)]
        if new:
            self._on_new_files(new)
        paths = [path for path in tracked + new if not self.omits(path)]
        if paths:
            self._record(paths, tracked)
        return self.tree

    def _record(self, paths: list[str], tracked: list[str]) -> None:
        gone = {path for path in set(tracked).intersection(paths) if self._replaced_by_folder(path)}
        self._update("--force-remove", paths=list(gone))
        self._update("--add", "--remove", "--replace", paths=[path for path in paths if path not in gone])
        self.tree = self.git("write-tree", env=self._env)

    def _replaced_by_folder(self, path: str) -> bool:
        file = self.git.root / path
        if any(parent.is_symlink() for parent in file.parents if parent.is_relative_to(self.git.root)):
            return True
        return file.is_dir() and not file.is_symlink() and not (file / ".git").exists()

    def put(self, tree: str, *, omitted_too: bool = False) -> None:
        """Make the files match `tree`. The writer sets aside whatever is in the way and is not in the last tree."""
        changes = self.git.changes(self.tree, tree)
        if not changes:
            return
        on_disk = [change for change in changes if omitted_too or not self.omits(change.path)]
        self._writer.prepare(on_disk)
        rows = (f"{change.new_mode} {change.new_blob}\t{change.path}" for change in changes)
        vouch = () if on_disk else ("-c", "core.ignoreStat=true")
        flags = ("--add", "--replace", "-z", "--index-info")
        self.git(*vouch, "update-index", *flags, stdin=nul_separated(rows), env=self._env)
        self.tree = tree
        self._unwatched.update(change.path for change in changes if self.omits(change.path))
        self._check_out(on_disk)

    def put_omitted(self, changes: list[FileChange]) -> None:
        """Make on disk these changes, which the last `put` left out because their paths were omitted."""
        self._writer.prepare(changes)
        self._check_out(changes)

    def _check_out(self, changes: list[FileChange]) -> None:
        written = [change.path for change in changes if not change.deleted]
        if written:
            self.git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=nul_separated(written), env=self._env)
        for change in changes:
            # Left where it is, a submodule that one task moved would be part of the next task's work.
            if change.new_mode == "160000" and (self.git.root / change.path / ".git").exists():
                inner = Git(self.git.root / change.path)
                inner.attempt("checkout", "--quiet", "--no-overwrite-ignore", "--detach", change.new_blob)

    def merge(self, base: str, theirs: str, *, prefer_theirs: bool = False) -> list[str]:
        """Apply the changes from `base` to `theirs` on the last tree. Returns the files left with conflict markers."""
        merged = merge_trees(self.git, base, self.tree, theirs, prefer_theirs=prefer_theirs)
        self.put(merged.tree)
        return merged.conflicts

    def with_files(self, tree: str, paths: list[str]) -> str:
        """`tree`, with these paths as they are on disk."""
        with self._scratch_index() as env:
            return self.git.graft(tree, FileEntries(Path(env["GIT_INDEX_FILE"])).of(self.git, paths))

    @contextlib.contextmanager
    def staged(self) -> Iterator[dict[str, str]]:
        """The environment in which git sees the last tree as staged, as a hook expects."""
        with self._scratch_index() as env:
            shutil.copy2(self._index, env["GIT_INDEX_FILE"])
            # A hook's `git diff` is not to see the plan's new statuses, nor its `git stash` to overwrite them.
            self._flag("--skip-worktree", self._unwatched, env)
            yield env

    def listed(self, *args: str) -> list[str]:
        """`git ls-files`, against the last tree."""
        return self.git.paths("ls-files", "-z", *args, env=self._env)

    @contextlib.contextmanager
    def _scratch_index(self) -> Iterator[dict[str, str]]:
        index = self._index.with_name(f"index-{os.urandom(4).hex()}")
        try:
            yield {"GIT_INDEX_FILE": str(index)}
        finally:
            index.unlink(missing_ok=True)

    def _update(self, *flags: str, paths: list[str]) -> None:
        if paths:
            self.git("update-index", *flags, "-z", "--stdin", stdin=nul_separated(paths), env=self._env)
