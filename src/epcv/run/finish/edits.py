"""Whether one line of commits has the edits of another, judged by the files alone."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from epcv.workspace.git.commands import FileChange, Git

_MOST_COMMITS_TO_COMPARE = 50


@dataclass(frozen=True)
class _Undone:
    """An edit that a later commit has taken back or rewritten."""

    edit: FileChange
    undoing: FileChange
    """The change from the file as the edit left it to the file as it is in the end."""


@dataclass
class Edits:
    """What was done to the files between a fork and a commit.

    The difference between the two is not all of it. A commit that takes back part of what was merged only makes that
    difference smaller, so each edit that was undone on the way counts too.
    """

    git: Git
    fork: str | None
    commit: str
    is_record: Callable[[str], bool]
    """A test for the files that do not count."""
    replaced: Sequence[str] = ()
    """Earlier tips of the branch, which an amendment or a rebase has replaced."""

    @cached_property
    def net(self) -> list[FileChange]:
        """The difference between the fork and the commit."""
        changes = self.git.changes(self.fork or self.git.empty_tree, self.commit)
        return [edit for edit in changes if not self.is_record(edit.path)]

    @cached_property
    def undone(self) -> list[_Undone]:
        """The edits of the commits on the way that the last one lacks."""
        found = []
        for commit, edits in own_edits(self.git, [self.commit, *self.replaced], [self.fork], self.is_record):
            since = _changes_by_path(self.git, commit, self.commit)
            for edit in edits:
                if edit.path in since and not _includes(self.git, since[edit.path], edit):
                    found.append(_Undone(edit, since[edit.path]))
        return found

    def are_in(self, tip: str) -> bool:
        """Return whether one commit since the fork has all the edits. Later ones may have changed the files again."""
        undoings = [undone.undoing for undone in self.undone]
        for count, theirs in enumerate(self._candidates(tip)):
            if self._has(theirs, [*self.net, *undoings]) and not self._has_undone_edit_after(theirs, tip):
                return True
            if count == _MOST_COMMITS_TO_COMPARE:
                break
        return False

    def _candidates(self, tip: str) -> Iterator[str]:
        """Yield each commit at which all the files of `net` differ from the fork's. The tip comes first."""
        paths = {edit.path for edit in self.net}
        undone_paths = {undone.edit.path for undone in self.undone}
        for commit in dict.fromkeys([tip, *_touching(self.git, tip, self.fork, paths | undone_paths)]):
            if paths <= _changes_by_path(self.git, self.fork or self.git.empty_tree, commit).keys():
                yield commit

    def _has(self, theirs: str, edits: list[FileChange]) -> bool:
        """Return whether a commit includes these edits, each of which ends in a file as `commit` has it."""
        differing = _changes_by_path(self.git, self.commit, theirs)
        return all(_includes(self.git, differing[edit.path], edit) for edit in edits if edit.path in differing)

    def _has_undone_edit_after(self, theirs: str, tip: str) -> bool:
        """Return whether an undone edit was merged after `theirs`, which then is too early to have its undoing."""
        if not self.undone:
            return False
        paths = {undone.edit.path for undone in self.undone}
        for later in _touching(self.git, tip, theirs, paths):
            changed = _changes_by_path(self.git, theirs, later)
            edits = [undone.edit for undone in self.undone if undone.edit.path in changed]
            if any(_includes(self.git, changed[edit.path], edit) for edit in edits):
                return True
        return False


def own_edits(
    git: Git, tips: Sequence[str], without: Iterable[str | None], is_record: Callable[[str], bool]
) -> Iterator[tuple[str, list[FileChange]]]:
    """Yield each commit that has edits, with them. A merge's are the files that differ from all its parents'."""
    excluded = [f"^{commit}" for commit in without if commit]
    for line in git("rev-list", "--parents", *tips, *excluded, "--").splitlines():
        commit, *parents = line.split()
        first = parents[0] if parents else git.empty_tree
        edits = [edit for edit in git.changes(first, commit) if not is_record(edit.path)]
        for other in parents[1:]:
            differing = _changes_by_path(git, other, commit)
            edits = [edit for edit in edits if edit.path in differing]
        if edits:
            yield commit, edits


def _changes_by_path(git: Git, before: str, after: str) -> dict[str, FileChange]:
    return {edit.path: edit for edit in git.changes(before, after)}


def _touching(git: Git, tip: str, since: str | None, paths: set[str]) -> list[str]:
    """Return the commits that change any of these files, the oldest first."""
    revisions = [tip]
    if since:
        revisions.append(f"^{since}")
    # Git reads paths by the line. If one cannot be written so, every commit is returned.
    if not all(path.isprintable() for path in paths):
        paths = set()
    lines = [*revisions, "--", *sorted(paths)]
    options = ("--full-history", "--topo-order", "--reverse", "--stdin")
    return git("rev-list", *options, stdin=os.fsencode("\n".join(lines) + "\n")).split()


def _includes(git: Git, theirs: FileChange, edit: FileChange) -> bool:
    """Return whether one change to a file includes another, so that merging the other would add nothing."""
    if edit.new_mode not in (edit.old_mode, theirs.new_mode):
        return False
    if theirs.new_blob == edit.new_blob:
        return True
    if not all(mode.startswith("100") for mode in (edit.old_mode, edit.new_mode, theirs.new_mode)):
        return False
    texts = list(git.contents([theirs.new_blob, edit.old_blob, edit.new_blob]))
    with tempfile.TemporaryDirectory(prefix="epcv-merged-") as scratch:
        files = [Path(scratch, name) for name in ("theirs", "fork", "edited")]
        for file, text in zip(files, texts, strict=True):
            file.write_bytes(text)
        # Unlike a merge of trees, this uses no merge driver of the repository's, which might drop one side.
        code, merged, _ = git.execute("merge-file", "--stdout", *map(str, files))
    return code == 0 and merged == texts[0]
