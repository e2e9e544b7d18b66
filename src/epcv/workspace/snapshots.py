"""Turning a working tree into a git tree and back, through a private index."""

import contextlib
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Set
from pathlib import Path

from epcv.workspace.file_entries import FileEntries
from epcv.workspace.git.blobs import is_unedited
from epcv.workspace.git.commands import FileChange, Git, nul_separated
from epcv.workspace.git.merging import OURS, THEIRS, merge_trees
from epcv.workspace.git.objects import SUBMODULE
from epcv.workspace.writer import Writer, remove_file

__all__ = ["OURS", "THEIRS", "Snapshots", "remove_file"]

# How `git ls-files -v` tags a file that is marked assume-unchanged, skip-worktree or both.
_OVERLOOKED_TAGS = "hsS"


class Snapshots:
    """Takes the files on disk as a tree, and puts a tree on disk.

    The user's index is never read again after `seed`, so nothing that is staged or flagged there hides a change.
    """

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
        self.git = git
        self.omits = omits
        self.tree = ""
        """The last tree that was taken or put."""
        self._on_new_files = on_new_files
        self._writer = writer or Writer(git, ".checkout")
        self._index = index
        self._env = {"GIT_INDEX_FILE": str(index)}
        self._unwatched: set[str] = set()
        """Omitted files that git may have been told are unchanged, so that a large plan does not slow each snapshot."""

    def seed(self, tree: str) -> list[str]:
        """Start from `tree`. Return the files that the user has told git to overlook."""
        self._index.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{self._index}.lock").unlink(missing_ok=True)
        self._index.unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            # Its file times spare hashing every file, and its own time tells git which of them to distrust.
            shutil.copy2(self.git.directory / "index", self._index)

        flagged = [row[2:] for row in self.listed("-v") if row[0] in _OVERLOOKED_TAGS]
        # A flagged file that is absent belongs to a sparse checkout, and must not read as deleted.
        overlooked = [path for path in flagged if os.path.lexists(self.git.root / path)]
        self._update_index("--no-assume-unchanged", paths=overlooked)
        self._update_index("--no-skip-worktree", paths=overlooked)

        self.git("read-tree", "--reset", "-i", "--no-sparse-checkout", tree, env=self._env)
        self.tree = tree
        self._unwatched = set()
        return overlooked

    def stop_watching(self, omitted: Set[str]) -> None:
        """Spare git from looking at these files for as long as they are omitted."""
        self._update_index("--assume-unchanged", paths=self._in_index(omitted - self._unwatched))
        self._unwatched |= omitted

    def listed(self, *args: str) -> list[str]:
        """Return what `git ls-files` lists, with the last tree as its index."""
        return self.git.paths("ls-files", "-z", *args, env=self._env)

    def differences(self) -> tuple[list[str], list[str]]:
        """Return the tracked and the untracked paths that differ from the last tree, omitted ones too if watched."""
        if not self._index.exists():
            self.seed(self.tree)
        no_longer_omitted = {path for path in self._unwatched if not self.omits(path)}
        self._update_index("--no-assume-unchanged", paths=self._in_index(no_longer_omitted))
        self._unwatched -= no_longer_omitted

        flags = ("--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
        tracked = []
        untracked = []
        for row in self.git.paths("status", *flags, env=self._env):
            if row.startswith("? "):
                untracked.append(row[2:])
            elif row.startswith("1 ") and (path := self._edited_path(row)):
                tracked.append(path)
        return tracked, untracked

    def take(self) -> str:
        """Return the tree of the files as they are on disk."""
        tracked, untracked = self.differences()
        # A path that ends in a slash is a nested repository, which a tree cannot hold.
        new = [path for path in untracked if not path.endswith("/") and not self.omits(path)]
        if new:
            self._on_new_files(new)
        paths = [path for path in tracked + new if not self.omits(path)]
        if not paths:
            return self.tree

        gone = {path for path in set(tracked).intersection(paths) if self._is_replaced_by_folder(path)}
        self._update_index("--force-remove", paths=gone)
        self._update_index("--add", "--remove", "--replace", paths=[path for path in paths if path not in gone])
        self.tree = self.git("write-tree", env=self._env)
        return self.tree

    def put(self, tree: str, *, omitted_too: bool = False) -> None:
        """Make the files match `tree`. The writer sets aside whatever is in the way and is not in the last tree."""
        changes = self.git.changes(self.tree, tree)
        if not changes:
            return
        on_disk = [change for change in changes if omitted_too or not self.omits(change.path)]
        self._writer.prepare(on_disk)

        command = ["update-index", "--add", "--replace", "-z", "--index-info"]
        if not on_disk:
            # This marks the entries as unchanged, so that no later snapshot reads those files.
            command = ["-c", "core.ignoreStat=true", *command]
        self.git(*command, stdin=nul_separated(change.index_row for change in changes), env=self._env)
        self.tree = tree
        self._unwatched.update(change.path for change in changes if self.omits(change.path))
        self._check_out(on_disk)

    def put_omitted(self, changes: list[FileChange]) -> None:
        """Make on disk these changes, which the last `put` left out because their paths were omitted."""
        self._writer.prepare(changes)
        self._check_out(changes)

    def merge(self, base: str, theirs: str, *, prefer_theirs: bool = False) -> list[str]:
        """Apply the changes from `base` to `theirs` on the last tree. Return the files left with conflict markers."""
        merged = merge_trees(self.git, base, self.tree, theirs, prefer_theirs=prefer_theirs)
        self.put(merged.tree)
        return merged.conflicts

    def with_files(self, tree: str, paths: list[str]) -> str:
        """Return `tree` with these paths as they are on disk."""
        with self._scratch_index() as index:
            return self.git.graft(tree, FileEntries(index).of(self.git, paths))

    @contextlib.contextmanager
    def staged(self) -> Iterator[dict[str, str]]:
        """Yield the environment in which git sees the last tree as staged, as a hook expects."""
        with self._scratch_index() as index:
            shutil.copy2(self._index, index)
            # A hook's `git diff` is not to see the plan's new statuses, nor its `git stash` to overwrite them.
            self._update_index("--skip-worktree", paths=self._in_index(self._unwatched), index=index)
            yield {"GIT_INDEX_FILE": str(index)}

    def _edited_path(self, row: str) -> str | None:
        """Return the path in a row of `git status`, if the file on disk has really been changed."""
        _, state, _, _, index_mode, disk_mode, _, blob, path = row.split(" ", 8)
        state_on_disk = state[1]
        if state_on_disk == ".":
            return None
        if state_on_disk == "M" and index_mode == disk_mode and is_unedited(self.git, path, blob, self._env):
            return None
        return path

    def _is_replaced_by_folder(self, path: str) -> bool:
        """Whether a tracked file is now a plain folder, or is behind a link. Git removes those only by force."""
        file = self.git.root / path
        if any(parent.is_symlink() for parent in file.parents if parent.is_relative_to(self.git.root)):
            return True
        return file.is_dir() and not file.is_symlink() and not (file / ".git").exists()

    def _check_out(self, changes: list[FileChange]) -> None:
        written = [change.path for change in changes if not change.deleted]
        if written:
            self.git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=nul_separated(written), env=self._env)
        for change in changes:
            # Left where it is, a submodule that one task moved would be part of the next task's work.
            if change.new_mode == SUBMODULE and (self.git.root / change.path / ".git").exists():
                submodule = Git(self.git.root / change.path)
                submodule.attempt("checkout", "--quiet", "--no-overwrite-ignore", "--detach", change.new_blob)

    @contextlib.contextmanager
    def _scratch_index(self) -> Iterator[Path]:
        index = self._index.with_name(f"index-{os.urandom(4).hex()}")
        try:
            yield index
        finally:
            index.unlink(missing_ok=True)

    def _in_index(self, paths: Set[str]) -> list[str]:
        if not paths:
            return []
        return [path for path in self.listed() if path in paths]

    def _update_index(self, *flags: str, paths: Collection[str], index: Path | None = None) -> None:
        if paths:
            env = {"GIT_INDEX_FILE": str(index or self._index)}
            self.git("update-index", *flags, "-z", "--stdin", stdin=nul_separated(paths), env=env)
