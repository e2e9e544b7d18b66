"""Whether work has been merged, by a merge commit, a rebase or a squash. In doubt the answer is no."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from epcv.change.history import CHANGE_TRAILER, task_commits
from epcv.change.state import State
from epcv.change.store import STATE_FILE, DamagedState, parse_state
from epcv.run.finish.squash import squash_branch
from epcv.run.lookup.locate import Change
from epcv.workspace.git.commands import FileChange, Git

_MOST_COMMITS_TO_COMPARE = 50


def merged_ref(change: str) -> str:
    """Return the ref that names a change's merged commit while `epcv clean` keeps some of its work."""
    return f"refs/epcv/{change}/merged"


class Merged:
    """What the tips of a base branch have of one change."""

    def __init__(self, change: Change, state: State, base_tips: list[str]) -> None:
        self._change = change
        self._git = change.git
        self._state = state
        self._base_tips = base_tips
        self.commit: str | None = None
        """The newest commit of the change that the base has, if it has the last task's."""
        self.is_merged = False
        if tip := change.tip():
            self._examine_branch(tip)
        else:
            self._examine_without_branch()

    def has_branch(self, tip: str) -> bool:
        """Return whether a branch of the change holds nothing that is unmerged."""
        if self.commit and self._git.is_ancestor(tip, self.commit):
            return True
        return any(self._has_commit(base, tip) is not False for base in self._base_tips)

    def has_work(self, commit: str) -> bool:
        """Return whether saved work, such as a stash entry, is in a merged commit."""
        merged = [tip for tip in (self.commit, *self._base_tips) if tip]
        # A stash entry has its index and its untracked files in further parents.
        for part in self._git("rev-list", commit, "--not", *merged).split():
            if not any(self._has_files(tip, part) for tip in merged):
                return False
        return True

    def _examine_branch(self, tip: str) -> None:
        commits = task_commits(self._git, self._change.name, tip, self._state.first_base or self._state.base)
        last_task = next((found.commit for found in commits.values()), tip)
        if last_task == self._state.base:
            return
        later = self._git("rev-list", "--topo-order", "--ancestry-path", tip, f"^{last_task}").split()
        self.commit = self._first_merged([*later, last_task])
        self.is_merged = self.commit is not None or self._was_rebased({found.commit for found in commits.values()})

    def _examine_without_branch(self) -> None:
        """Look for the change by its other refs and its state, after its branch has been deleted."""
        name = self._change.name
        names = [merged_ref(name), *(record.commit for record in self._state.verifications[-1:])]
        names += [f"refs/heads/{squash_branch(name)}", f"refs/epcv/{name}/squashed"]
        commits = [self._git.commit_id(name) for name in names]
        self.commit = self._first_merged([commit for commit in commits if commit and commit != self._state.base])
        self.is_merged = self.commit is not None or any(map(self._has_records, self._base_tips))

    def _first_merged(self, commits: list[str]) -> str | None:
        for commit in commits:
            if any(self._has_commit(base, commit) for base in self._base_tips):
                return commit
        return None

    def _was_rebased(self, commits: set[str]) -> bool:
        """Return whether the base has a copy of each of these commits, although a conflict may have changed it."""
        if not commits or not self._base_tips:
            return False
        # A rebase keeps a commit's author, time and message.
        log = ("log", "--format=%at %ae %B", "-z")
        originals = self._git.paths(*log, "--no-walk", *commits)
        of_the_change = ("--fixed-strings", f"--grep={CHANGE_TRAILER}: {self._change.name}")
        return set(originals) <= set(self._git.paths(*log, *of_the_change, *self._base_tips))

    def _has_records(self, base: str) -> bool:
        """Return whether the base has the change's latest state.json, or a commit of each task that made one."""
        state = self._state
        landed = {task_id: record.run for task_id, record in state.tasks.items() if record.landed}
        if not landed:
            return False
        commits = task_commits(self._git, state.change, base, state.first_base or state.base, state.renaming)
        if all(task_id in commits and commits[task_id].run >= run for task_id, run in landed.items()):
            return True
        try:
            exported = parse_state(self._git.read(base, self._change.path_of(STATE_FILE)) or b"", STATE_FILE)
        except DamagedState:
            return False
        return exported.started == state.started and exported.generation >= state.generation

    def _has_commit(self, base: str, commit: str) -> bool | None:
        """Return whether the base has all that a branch has done up to a commit, or None if that is only records."""
        fork = self._git.attempt("merge-base", base, commit)
        if not fork:
            return False
        if fork == commit:
            return True
        is_record = self._records(base, fork, commit)
        edits = [edit for edit in self._git.changes(fork, commit) if not is_record(edit.path)]
        if not edits:
            return None
        return _has_edits(self._git, base, fork, edits)

    def _has_files(self, tip: str, commit: str) -> bool:
        fork = self._git.attempt("merge-base", tip, commit)
        changes = self._git.changes(fork or self._git.empty_tree, commit)
        edits = [edit for edit in changes if edit.path not in self._change.exports]
        return not edits or _has_edits(self._git, tip, fork, edits)

    def _records(self, base: str, fork: str, commit: str) -> Callable[[str], bool]:
        """Return a test for the files that need not be merged: the exports, and a folder that a squash left out."""
        change = self._change
        was_merged_before = self._git.read(fork, change.path_of(STATE_FILE)) is not None
        is_merged_since = bool(self._git("rev-list", "-1", base, f"^{fork}", "--", change.folder))
        if change.folder == "." or was_merged_before or is_merged_since:
            return change.exports.__contains__
        not_epcvs = ("--no-merges", "--invert-grep", "--fixed-strings", f"--grep={CHANGE_TRAILER}: {change.name}")
        listing = ("--format=", "--name-only", "--no-renames", "-z")
        work = set(self._git.paths("log", *not_epcvs, *listing, commit, f"^{fork}", "--", change.folder))
        for record in self._state.verifications:
            work.update(record.task_paths)
        work -= change.exports
        return lambda path: path.startswith(f"{change.folder}/") and path not in work


def _has_edits(git: Git, tip: str, fork: str | None, edits: list[FileChange]) -> bool:
    """Return whether one commit since the fork has all these edits. Later ones may have changed the files again."""
    for count, theirs in enumerate(_commits_that_change_all(git, tip, fork, edits)):
        if all(_includes(git, theirs[edit.path], edit) for edit in edits):
            return True
        if count == _MOST_COMMITS_TO_COMPARE:
            break
    return False


def _commits_that_change_all(
    git: Git, tip: str, fork: str | None, edits: list[FileChange]
) -> Iterator[dict[str, FileChange]]:
    """Yield what has changed since the fork, for each commit at which all of these files have. The tip comes first."""
    paths = {edit.path for edit in edits}
    revisions = [tip]
    if fork:
        revisions.append(f"^{fork}")
    # Git reads these by the line. A path that is left out only makes the search narrower.
    lines = [*revisions, "--", *(path for path in sorted(paths) if path.isprintable())]
    options = ("--full-history", "--topo-order", "--reverse", "--stdin")
    touching = git("rev-list", *options, stdin=os.fsencode("\n".join(lines) + "\n")).split()
    for commit in dict.fromkeys([tip, *touching]):
        changed = {edit.path: edit for edit in git.changes(fork or git.empty_tree, commit)}
        if paths <= changed.keys():
            yield changed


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
