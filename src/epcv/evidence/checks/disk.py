"""Swapping trees in and out of a working tree, with as few snapshots as possible."""

import contextlib
import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from epcv.workspace.git.commands import Entry, FileChange
from epcv.workspace.workspace import Workspace


def old_entry(change: FileChange) -> Entry:
    return None if change.added else (change.old_mode, change.old_blob)


def new_entry(change: FileChange) -> Entry:
    return None if change.deleted else (change.new_mode, change.new_blob)


def _ignores_everything(rules: bytes) -> bool:
    return b"*" in rules.splitlines()


class Disk:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._home = self._shown = ""
        self._used = False
        self._volatile: set[str] = set()
        self.swept: set[str] = set()
        """The new files that commands have left since `holding` began."""

    @contextlib.contextmanager
    def holding(self, tree: str | None) -> Iterator[None]:
        """`tree` is on disk now (None: look), and is there again afterwards. An inner use changes nothing."""
        if self._home:
            yield
            return
        self._home = self._shown = tree or self._workspace.snapshot()
        self.swept = set()
        try:
            yield
        finally:
            try:
                self.show(self._home)
                self._drop_bytecode(self._volatile)
            finally:
                self._home, self._volatile = "", set()

    def adopt(self, tree: str) -> None:
        """Make `tree` the one that is left on disk."""
        self.tidy()
        self._put(tree)
        self._home = tree

    def set_apart(self, folders: list[str]) -> str:
        """Take these folders out of the tree, but leave them on disk, ignored. Returns the tree."""
        self.tidy()
        outermost = [folder for folder in folders if not folder.startswith(tuple(f"{other}/" for other in folders))]
        with contextlib.ExitStack() as stack:
            for name in outermost:
                folder = self._workspace.root / name
                self._workspace.writer.write(f"{name}/.gitignore", b"*\n", replaces=_ignores_everything)
                # An ignore rule does nothing to files that the last snapshot holds, so one is taken without them.
                stack.callback(folder.rename(f"{folder}.epcv-aside").rename, folder)
            self._home = self._shown = self._workspace.snapshot()
        return self._home

    def show(self, tree: str) -> None:
        self.tidy()
        if tree not in (self._home, self._shown):
            # Without the present ignore rules, installed dependencies would be swept away as droppings.
            changes = self._workspace.git.changes(tree, self._home)
            rules = {c.path: new_entry(c) for c in changes if PurePosixPath(c.path).name == ".gitignore"}
            tree = self._workspace.git.graft(tree, rules)
        self._put(tree)

    def use(self) -> None:
        """A command is about to run, and may write anything."""
        self._used = True

    def tidy(self) -> tuple[str, list[FileChange]]:
        """Undo what commands wrote, saving it first. Returns the tree that they left, and how it differed."""
        if not self._used:
            return self._shown, []
        workspace = self._workspace
        left = workspace.snapshot()
        changes = workspace.git.changes(self._shown, left)
        if any(change.path.endswith(".gitignore") for change in changes):
            workspace.restore(self._shown)
        elif changes:
            workspace.save(self._shown, left)
            workspace.snapshots.put(self._shown)
        self._used = False
        self.swept.update(change.path for change in changes if change.added)
        self.freshen(change.path for change in changes if not change.added)
        return left, changes

    def freshen(self, paths: Iterable[str]) -> None:
        """Make caches that go by a file's time see that these files have changed."""
        paths = [path for path in paths if not self._workspace.omits(path)]
        for path in paths:
            with contextlib.suppress(OSError):
                os.utime(self._workspace.root / path, follow_symlinks=False)
        self._volatile.update(paths)
        self._drop_bytecode(paths)

    def _put(self, tree: str) -> None:
        if tree != self._shown:
            changes = self._workspace.git.changes(self._shown, tree)
            self._drop_bytecode(change.path for change in changes)
            self._workspace.snapshots.put(tree)
            self._shown = tree
            self._volatile.update(change.path for change in changes)

    def _drop_bytecode(self, paths: Iterable[str]) -> None:
        """Python trusts bytecode while its source keeps its size and the whole second of its time."""
        workspace = self._workspace
        sources = [workspace.root / path for path in paths if path.endswith(".py")]
        found = {
            file.relative_to(workspace.root).as_posix(): file
            for source in sources
            for file in (source.parent / "__pycache__").glob(f"{glob.escape(source.stem)}.*.pyc")
        }
        if not found:
            return
        kept = workspace.git.files(self._shown, *{os.path.dirname(path) for path in found})
        for path, file in found.items():
            if path not in kept and path not in workspace.excluded.users:
                with contextlib.suppress(OSError):
                    file.unlink()
                    file.parent.rmdir()
