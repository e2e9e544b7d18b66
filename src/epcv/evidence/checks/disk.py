"""Swapping trees in and out of a working tree, with as few snapshots as possible."""

import contextlib
import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from epcv.workspace.git.commands import Entry, FileChange
from epcv.workspace.workspace import Workspace


def old_entry(change: FileChange) -> Entry:
    """Return the file as it was before the change: None if it was added. `change.entry` is the file afterwards."""
    if change.added:
        return None
    return change.old_mode, change.old_blob


class Disk:
    """Knows which tree a working tree has on disk, and which one it must have again afterwards.

    All its other methods are for use inside `holding`.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._kept = ""
        """The tree to put back when `holding` ends. Empty outside it."""
        self._current = ""
        """The tree on disk, unless a command has run since."""
        self._dirty = False
        self._swapped: set[str] = set()
        """Files that have had other contents, so that their bytecode may be stale."""
        self.created: set[str] = set()
        """The new files that commands have made since `holding` began. They have been removed again."""

    @contextlib.contextmanager
    def holding(self, tree: str | None) -> Iterator[None]:
        """Put `tree` back on disk when the block ends. It must be there now; pass None to have a snapshot taken.

        A nested use changes nothing.
        """
        if self._kept:
            yield
            return
        self._kept = tree or self._workspace.snapshot()
        self._current = self._kept
        self.created = set()
        try:
            yield
        finally:
            self._put_back()

    def _put_back(self) -> None:
        try:
            self.switch_to(self._kept)
            self._remove_bytecode(self._swapped)
        finally:
            self._kept = ""
            self._swapped = set()

    def switch_to(self, tree: str) -> None:
        """Put a tree on disk for the time being, with the .gitignore files of the tree that is kept."""
        self.undo_writes()
        if tree not in (self._kept, self._current):
            # Without the present ignore rules, installed dependencies would look like a command's output, and go.
            changes = self._workspace.git.changes(tree, self._kept)
            rules = {change.path: change.entry for change in changes if PurePosixPath(change.path).name == ".gitignore"}
            tree = self._workspace.git.graft(tree, rules)
        self._put(tree)

    def keep(self, tree: str) -> None:
        """Put a tree on disk, and make it the one that stays there when `holding` ends."""
        self.undo_writes()
        self._put(tree)
        self._kept = tree

    def ignore_folders(self, folders: list[str]) -> str:
        """Take these folders out of the tree, but leave them on disk, ignored. Return the new tree."""
        self.undo_writes()
        prefixes = tuple(f"{folder}/" for folder in folders)
        outermost = [folder for folder in folders if not folder.startswith(prefixes)]
        with contextlib.ExitStack() as stack:
            for name in outermost:
                self._workspace.writer.write(f"{name}/.gitignore", b"*\n", replaces=_ignores_everything)
                # An ignore rule does nothing to files that the last snapshot holds, so one is taken without them.
                folder = self._workspace.root / name
                moved = folder.rename(f"{folder}.epcv-aside")
                stack.callback(moved.rename, folder)
            self._kept = self._workspace.snapshot()
            self._current = self._kept
        return self._kept

    def mark_dirty(self) -> None:
        """Note that a command is about to run, and may write anything."""
        self._dirty = True

    def undo_writes(self) -> tuple[str, list[FileChange]]:
        """Save and undo what commands wrote. Return the tree that they left, and how it differed."""
        if not self._dirty:
            return self._current, []
        workspace = self._workspace
        left = workspace.snapshot()
        changes = workspace.git.changes(self._current, left)
        if any(change.path.endswith(".gitignore") for change in changes):
            workspace.restore(self._current)
        elif changes:
            workspace.save(self._current, left)
            workspace.snapshots.put(self._current)
        self._dirty = False
        self.created.update(change.path for change in changes if change.added)
        self.touch(change.path for change in changes if not change.added)
        return left, changes

    def touch(self, paths: Iterable[str]) -> None:
        """Make caches that go by a file's time see that these files have changed."""
        paths = [path for path in paths if not self._workspace.omits(path)]
        for path in paths:
            with contextlib.suppress(OSError):
                os.utime(self._workspace.root / path, follow_symlinks=False)
        self._swapped.update(paths)
        self._remove_bytecode(paths)

    def _put(self, tree: str) -> None:
        if tree == self._current:
            return
        paths = [change.path for change in self._workspace.git.changes(self._current, tree)]
        self._remove_bytecode(paths)
        self._workspace.snapshots.put(tree)
        self._current = tree
        self._swapped.update(paths)

    def _remove_bytecode(self, paths: Iterable[str]) -> None:
        """Remove these files' bytecode. Python trusts it while the source keeps its size and its time's second."""
        workspace = self._workspace
        bytecode = [found for path in paths if path.endswith(".py") for found in self._bytecode_of(path)]
        if not bytecode:
            return
        tracked = workspace.git.files(self._current, *{os.path.dirname(path) for path in bytecode})
        for path in bytecode:
            if path in tracked or path in workspace.excluded.users:
                continue
            file = workspace.root / path
            with contextlib.suppress(OSError):
                file.unlink()
                file.parent.rmdir()

    def _bytecode_of(self, path: str) -> list[str]:
        root = self._workspace.root
        source = root / path
        files = (source.parent / "__pycache__").glob(f"{glob.escape(source.stem)}.*.pyc")
        return [file.relative_to(root).as_posix() for file in files]


def _ignores_everything(rules: bytes) -> bool:
    return b"*" in rules.splitlines()
