"""Comparing and editing git trees, without an index and without a new process."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from epcv.workspace.git.objects import FOLDER, Level, Objects, tree_object
from epcv.workspace.git.program import GitProgram

ABSENT = "000000"
"""The mode of a path that is not in a tree."""

Entry = tuple[str, str] | None
"""A path's mode and object, or None for no such path."""

_FULL_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
# `git mktree` opens every object that a tree names. Past this many, starting another git is quicker.
_WIDE_TREE = 150


@dataclass(frozen=True)
class FileChange:
    """One path that differs between two trees. A move is a deletion and an addition."""

    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str

    @property
    def added(self) -> bool:
        return self.old_mode == ABSENT

    @property
    def deleted(self) -> bool:
        return self.new_mode == ABSENT

    @property
    def entry(self) -> Entry:
        """What the second tree has at this path."""
        if self.deleted:
            return None
        return self.new_mode, self.new_blob

    @property
    def old_entry(self) -> Entry:
        """What the first tree has at this path."""
        if self.added:
            return None
        return self.old_mode, self.old_blob

    def larger_size(self, sizes: Mapping[str, int]) -> int:
        """Return the bytes in the larger of its two blobs, whose sizes are in `sizes`."""
        return max(sizes.get(self.old_blob, 0), sizes.get(self.new_blob, 0))

    @property
    def index_row(self) -> str:
        """The row that makes `git update-index --index-info` apply this change."""
        return f"{self.new_mode} {self.new_blob}\t{self.path}"


class Trees:
    """The trees of one repository. A commit, or any name of one, stands for its tree."""

    def __init__(self, git: GitProgram, objects: Objects) -> None:
        self._git = git
        self._objects = objects

    @cached_property
    def empty(self) -> str:
        return self._objects.write({})

    def changes(self, before: str, after: str) -> list[FileChange]:
        """Return the files that differ between two trees, sorted by path."""
        changes = self._compare(self._full_id(before), self._full_id(after), prefix="")
        return sorted(changes, key=lambda change: change.path)

    def listing(self, tree: str, folder: str = "") -> dict[str, tuple[str, str]]:
        """Return the mode and object of what is directly in a folder, by path from the root."""
        level = self._level(self._full_id(tree))
        prefix = ""
        for name in PurePosixPath(folder).parts:
            level = self._level(_as_folder(level.get(name)))
            prefix += f"{name}/"
        return {prefix + name: entry for name, entry in level.items()}

    def graft(self, tree: str | None, entries: Mapping[str, Entry]) -> str:
        """Return a tree like `tree`, with these paths replaced. Only the folders on the way to them are read."""
        if tree and not entries:
            return tree
        level: dict[str, Entry] = {}
        if tree:
            level.update(self.listing(tree))

        by_folder: dict[str, dict[str, Entry]] = {}
        for path, entry in entries.items():
            name, _, rest = path.partition("/")
            if rest:
                by_folder.setdefault(name, {})[rest] = entry
            else:
                level[name] = entry
        for name, inner in by_folder.items():
            level[name] = self._graft_folder(level.get(name), inner)
        return self._write({name: entry for name, entry in level.items() if entry})

    def _graft_folder(self, old: Entry, entries: Mapping[str, Entry]) -> Entry:
        """Return what takes the place of `old` once these paths below it are replaced."""
        folder = _as_folder(old)
        if not folder and not any(entries.values()):
            return old
        grafted = self.graft(folder, entries)
        if grafted == self.empty:
            return None
        return FOLDER, grafted

    def _compare(self, before: str | None, after: str | None, prefix: str) -> Iterator[FileChange]:
        """Yield the changes between two folders. None is a folder that does not exist."""
        if before == after:
            return
        old_level = self._level(before)
        new_level = self._level(after)
        no_file = (ABSENT, "0" * len(before or after or ""))
        for name in {name for name, _ in old_level.items() ^ new_level.items()}:
            old = old_level.get(name)
            new = new_level.get(name)
            yield from self._compare(_as_folder(old), _as_folder(new), f"{prefix}{name}/")
            if _as_file(old) != _as_file(new):
                old_mode, old_blob = _as_file(old) or no_file
                new_mode, new_blob = _as_file(new) or no_file
                yield FileChange(prefix + name, old_mode, new_mode, old_blob, new_blob)

    def _level(self, tree: str | None) -> Level:
        if not tree:
            return {}
        return self._objects.level(tree)

    def _write(self, level: Level) -> str:
        if len(level) > _WIDE_TREE:
            return self._git("hash-object", "-w", "-t", "tree", "--literally", "--stdin", stdin=tree_object(level))
        return self._objects.write(level)

    def _full_id(self, name: str) -> str:
        if _FULL_ID.fullmatch(name):
            return name
        return self._git("rev-parse", "--verify", f"{name}^{{tree}}")


def _as_folder(entry: Entry) -> str | None:
    """Return the entry's tree, if it is a folder."""
    if entry and entry[0] == FOLDER:
        return entry[1]
    return None


def _as_file(entry: Entry) -> Entry:
    """Return the entry, unless it is a folder."""
    if _as_folder(entry):
        return None
    return entry
