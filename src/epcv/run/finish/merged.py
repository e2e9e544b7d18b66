"""Whether work has been merged, by a merge commit, a rebase or a squash. In doubt the answer is no."""

from collections.abc import Callable, Sequence
from functools import cached_property

from epcv.change.history import CHANGE_TRAILER, TASK_TRAILER, TaskCommit, task_commits
from epcv.change.state import State
from epcv.change.store import STATE_FILE, DamagedState, parse_state
from epcv.run.finish.edits import Edits, own_edits
from epcv.run.finish.squash import squash_branch
from epcv.run.lookup.locate import Change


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

    @cached_property
    def task_commits(self) -> dict[str, TaskCommit]:
        """The tasks' commits up to the one that is merged."""
        if not self.commit:
            return {}
        state = self._state
        return task_commits(self._git, self._change.name, self.commit, state.first_base or state.base, state.renaming)

    def has_branch(self, ref: str, tip: str) -> bool:
        """Return whether a branch of the change holds nothing that is unmerged."""
        replaced = self._replaced_tips(ref, tip)
        if self.commit and not replaced and self._git.is_ancestor(tip, self.commit):
            return True
        for base in self._base_tips:
            if self._has_commit(base, tip, replaced) or self._adds_only_records(base, tip):
                return True
        return False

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

    def _replaced_tips(self, ref: str, tip: str) -> list[str]:
        """Return the tips in a branch's reflog that an amendment or a rebase has replaced."""
        earlier = (self._git.attempt("rev-list", "--walk-reflogs", ref, "--") or "").split()
        history = set(self._git("rev-list", tip, "--not", *self._base_tips, "--").split())
        others = [commit for commit in dict.fromkeys(earlier) if commit not in history]
        return [other for other in others if self._git.attempt("merge-base", other, tip) not in (other, tip)]

    def _has_commit(self, base: str, commit: str, replaced: Sequence[str] = ()) -> bool:
        """Return whether the base has all that a branch has done up to a commit. That must be more than records."""
        fork = self._git.attempt("merge-base", base, commit)
        if not fork:
            return False
        if fork == commit:
            return True
        edits = Edits(self._git, fork, commit, self._records(base, fork, commit), replaced)
        return bool(edits.net) and edits.are_in(base) and not self._ends_in_undone_work(edits)

    def _ends_in_undone_work(self, edits: Edits) -> bool:
        """Return whether a branch's last commits, after its tasks', cancel each other.

        The base's files cannot show whether such commits were merged, or were made later.
        """
        log = ("log", "--first-parent", f"--format=%H %P%n%(trailers:key={TASK_TRAILER})", "-z")
        has_edits = False
        for entry in self._git.paths(*log, edits.commit, f"^{edits.fork}", "--"):
            commits, _, task = entry.partition("\n")
            parents = commits.split()[1:]
            if task.strip() or not parents:
                break
            if Edits(self._git, parents[0], edits.commit, edits.is_record).net:
                has_edits = True
            elif has_edits:
                return True
        return False

    def _adds_only_records(self, base: str, tip: str) -> bool:
        """Return whether a branch adds nothing but records and merges from the base to what is merged."""
        fork = self._git.attempt("merge-base", base, tip)
        if not fork:
            return False
        is_record = self._records(base, fork, tip)
        if Edits(self._git, fork, tip, is_record).net:
            return False
        if any(own_edits(self._git, [tip], [fork, self.commit], is_record)):
            return False
        # A merge from before the change was merged may have dropped the change's work.
        if self.commit and self._git.is_ancestor(self.commit, tip):
            return self._has_commit(fork, self.commit)
        return True

    def _has_files(self, tip: str, commit: str) -> bool:
        fork = self._git.attempt("merge-base", tip, commit)
        edits = Edits(self._git, fork, commit, self._change.exports.__contains__)
        if not edits.net:
            return not edits.undone
        return edits.are_in(tip)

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
