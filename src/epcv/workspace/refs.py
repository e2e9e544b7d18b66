"""Undoing an agent's commits, branch switches, resets and dropped stashes, while keeping its work."""

import os
import re
import shlex
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from epcv.text import some
from epcv.workspace.git.commands import Git
from epcv.workspace.kept import signature
from epcv.workspace.workspace import Workspace

# The file in the git directory that shows each unfinished operation.
_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_BRANCHES = "refs/heads/"


@dataclass
class Refs:
    """The branches and stashes at one moment. Branches go by their full names."""

    branch: str | None
    """The one checked out."""
    heads: dict[str, str]
    """The commit of each branch."""
    stashes: list[str]
    """Each as its hash and message."""


class NamedMoves:
    """Remembers the branch moves that a run has named, because every job that was watching sees the same move."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._named_at: dict[tuple[str, str], float] = {}

    def add(self, ref: str, old_tip: str, watching_since: float) -> bool:
        """Note a move, and return whether it is new. One that was named before the watch began has happened again."""
        with self._lock:
            if self._named_at.get((ref, old_tip), 0) > watching_since:
                return False
            self._named_at[ref, old_tip] = time.time()
            return True


def operation_under_way(git: Git) -> str | None:
    """Return the git command, such as rebase, that has been left unfinished in this working tree."""
    for file, command in _UNDER_WAY.items():
        if (git.directory / file).exists():
            return command
    return None


def operation_files(git: Git) -> list[Path]:
    """Return the files that would show an unfinished command."""
    return [git.directory / file for file in _UNDER_WAY]


class RefWatch:
    """Notes the refs before an agent or a check runs, and afterwards puts back what it has moved.

    A person may be moving branches too, so only those that were moved from this working tree are put back. If any
    other loses commits, its old tip is saved and named.
    """

    def __init__(self, workspace: Workspace, *, owns_checkout: bool, named: NamedMoves | None = None) -> None:
        self._workspace = workspace
        self._git = workspace.git
        self._owns_checkout = owns_checkout
        self._named = named or NamedMoves()
        self._refs: Refs | None = None
        self._files_when_read: list[object] = []
        self._since = 0.0

    def capture(self) -> Refs:
        self._since = time.time()
        return self._read()

    def undo(self, before: Refs, who: str = "an agent") -> str | None:
        """Put the refs back. Return the commit that the agent left HEAD on, if that was elsewhere."""
        operation = operation_under_way(self._git)
        if operation:
            self._git.attempt(operation, "--quit")
        elif self._refs is before and self._ref_files() == self._files_when_read:
            return None
        after = self._read()
        left_on = self._git.commit_id("HEAD")

        if self._owns_checkout:
            self._put_back_stashes(before, after)
        else:
            self._save_dropped_stashes(before, after)
        targets = self._branches_to_put_back(before, after)
        self._save_old_tips(before, after, f"while {who} ran", skip=targets)
        self._put_back_head(before, after, left_on)
        for ref, target in targets.items():
            found = after.heads.get(ref)
            if found != target:
                self._workspace.writer.move_ref(ref, target, found=found, why=f"it changed while {who} ran")

        if not left_on or left_on == self._workspace.head:
            return None
        kept = self._workspace.keep_commit(left_on)
        if not after.branch:
            self._workspace.tell(f"HEAD was moved while {who} ran, and is put back. That commit is kept as {kept}")
        return left_on

    def keep_vanished(self, before: Refs, after: Refs) -> None:
        """Save the stashes and commits that have gone since a run was killed. A person may have removed them."""
        self._save_dropped_stashes(before, after)
        # The caller decides about the branches that this working tree was on.
        own = {before.branch, after.branch} & after.heads.keys()
        self._save_old_tips(before, after, "during or after the killed run", skip=own)

    def rebase_work(self, left_on: str) -> None:
        """Turn the files on disk, which are the agent's work on `left_on`, into that work on the workspace's head."""
        workspace = self._workspace
        fork = self._git.attempt("merge-base", left_on, workspace.head)
        if not fork or fork == workspace.head:
            return
        tree = workspace.snapshot()
        work = self._git.keep(tree, "Work on another commit", fork)
        workspace.keep_commit(work)
        workspace.restore(workspace.head_tree, known=tree)
        workspace.apply(work, prefer_work=True)

    def _read(self) -> Refs:
        """Return the refs as they are now. Git is asked only if their files have changed."""
        files = self._ref_files()
        if not self._refs or files != self._files_when_read:
            self._refs = _read_refs(self._git)
            self._files_when_read = files
        return self._refs

    def _ref_files(self) -> list[object]:
        """Return a value that changes whenever a ref does, and costs no call to git."""
        own = self._git.directory
        common = self._git.common_directory
        files = [own / "HEAD", common / "packed-refs", common / "logs/refs/stash"]
        files += [own / "reftable/tables.list", common / "reftable/tables.list"]
        loose = [os.path.join(top, name) for top, _, names in os.walk(common / "refs/heads") for name in names]
        return [*loose, *map(signature, files), *map(signature, loose)]

    def _put_back_stashes(self, before: Refs, after: Refs) -> None:
        for commit, message in reversed(_dropped_stashes(before, after)):
            self._git("stash", "store", "-m", message, commit)
            self._workspace.tell(f"Put back the stash entry {commit[:10]}, which had been dropped: {message}")

    def _save_dropped_stashes(self, before: Refs, after: Refs) -> None:
        dropped = sorted({commit for commit, _ in _dropped_stashes(before, after)})
        kept = [self._workspace.keep_commit(commit) for commit in dropped if self._git.commit_id(commit)]
        if kept:
            self._workspace.tell(f"Stashes have been removed, by you or an agent. Kept as: {some(kept)}")

    def _put_back_head(self, before: Refs, after: Refs, left_on: str | None) -> None:
        if before.branch:
            self._git("symbolic-ref", "HEAD", before.branch)
        elif after.branch or left_on != self._workspace.head:
            self._git("update-ref", "--no-deref", "HEAD", self._workspace.head)

    def _branches_to_put_back(self, before: Refs, after: Refs) -> dict[str, str | None]:
        """Return where each branch that the agent may have moved belongs. None is for a branch that it made."""
        targets: dict[str, str | None] = {ref: before.heads[ref] for ref in self._moved_by_agent(before, after)}
        if after.branch and after.branch != before.branch:
            targets[after.branch] = before.heads.get(after.branch)
        if before.branch:
            targets[before.branch] = self._workspace.head
        return targets

    def _moved_by_agent(self, before: Refs, after: Refs) -> list[str]:
        """Return the other branches to put back. A move that nothing ties to this working tree may be a person's."""
        own = (before.branch, after.branch)
        moved = [ref for ref in _moved(before, after) if ref not in own and not _belongs_to_a_change(ref)]
        if not moved:
            return []
        elsewhere = self._git.checkouts()
        elsewhere.pop(self._git.root, None)
        by_agent = []
        for ref in moved:
            if ref.removeprefix(_BRANCHES) in elsewhere.values():
                continue
            if ref not in after.heads:
                if self._owns_checkout:
                    by_agent.append(ref)
            elif self._was_moved_here(ref, after.heads[ref], list(elsewhere)):
                by_agent.append(ref)
        return by_agent

    def _was_moved_here(self, ref: str, commit: str, other_checkouts: list[Path]) -> bool:
        """Whether this working tree's HEAD left the branch at that commit, or was the only one to be there."""
        leaving = f"checkout: moving from {ref.removeprefix(_BRANCHES)} to "
        for later, earlier in pairwise(_reflog(self._git)):
            if later.is_since(self._since) and later.message.startswith(leaving) and earlier.commit == commit:
                return True
        if commit == self._workspace.head:
            return not other_checkouts
        if not self._has_visited(self._git, commit):
            return False
        return not any(self._has_visited(Git(root), commit) for root in other_checkouts)

    def _has_visited(self, git: Git, commit: str) -> bool:
        return any(entry.commit == commit and entry.is_since(self._since) for entry in _reflog(git))

    def _save_old_tips(self, before: Refs, after: Refs, when: str, skip: Collection[str | None]) -> None:
        """Save and name where branches were, if they have moved and are not to be put back."""
        for ref in _moved(before, after):
            if ref in skip:
                continue
            old_tip = before.heads[ref]
            if ref in after.heads:
                self._warn_of_move(ref, old_tip, after.heads[ref], when)
            elif self._git.commit_id(old_tip):
                name = ref.removeprefix(_BRANCHES)
                self._save_and_warn(ref, old_tip, f"The branch {name} has been removed, by you or an agent.", name)

    def _warn_of_move(self, ref: str, old_tip: str, new_tip: str, when: str) -> None:
        """Save a moved branch's old tip and warn, if it lost commits or an agent may have added some to it."""
        name = ref.removeprefix(_BRANCHES)
        if name == f"epcv/{self._workspace.change}":
            return  # Other jobs commit to it, and the commit step detects any other move.
        only_gained = self._git.is_ancestor(old_tip, new_tip)
        if only_gained and (not self._owns_checkout or _belongs_to_a_change(ref)):
            return
        is_checked_out = name in self._git.checkouts().values()
        if only_gained and is_checked_out:
            return
        if not self._git.commit_id(old_tip):
            return

        notice = f"The branch {name} was moved {when}, and is left so."
        if is_checked_out:
            # Git does not force a branch that is checked out.
            self._save_and_warn(ref, old_tip, notice, f"{name}-saved")
        else:
            self._save_and_warn(ref, old_tip, notice, "-f", name)

    def _save_and_warn(self, ref: str, old_tip: str, notice: str, *branch_arguments: str) -> None:
        """Keep a branch's old tip, and give the `git branch` command that brings it back."""
        if self._named.add(ref, old_tip, self._since):
            command = shlex.join(["git", "branch", *branch_arguments, self._workspace.keep_commit(old_tip)])
            self._workspace.tell(f"{notice} To get it back: {command}")


def _read_refs(git: Git) -> Refs:
    refs = Refs(branch=None, heads={}, stashes=[])
    rows = git("for-each-ref", "--format=%(HEAD) %(refname) %(objectname)", "refs/heads", "refs/stash")
    for row in rows.splitlines():
        ref, commit = row[2:].rsplit(" ", 1)
        if ref == "refs/stash":
            refs.stashes = git("stash", "list", "--format=%H %gs").splitlines()
        else:
            refs.heads[ref] = commit
        if row.startswith("*"):
            refs.branch = ref
    return refs


def _moved(before: Refs, after: Refs) -> list[str]:
    """Return the branches that have moved or gone."""
    return [ref for ref, commit in before.heads.items() if after.heads.get(ref) != commit]


def _belongs_to_a_change(ref: str) -> bool:
    """Whether a run of epcv, this one or another, may be committing to the branch."""
    return ref.startswith(f"{_BRANCHES}epcv/")


def _dropped_stashes(before: Refs, after: Refs) -> list[tuple[str, str]]:
    """Return the commit and message of each stash entry that has gone, the newest first."""
    remaining = {entry.split()[0] for entry in after.stashes}
    dropped = []
    for entry in before.stashes:
        commit, _, message = entry.partition(" ")
        if commit not in remaining:
            dropped.append((commit, message))
    return dropped


@dataclass(frozen=True)
class _ReflogEntry:
    commit: str
    time: int
    message: str

    def is_since(self, moment: float) -> bool:
        # A reflog has only whole seconds.
        return self.time >= int(moment)


def _reflog(git: Git) -> list[_ReflogEntry]:
    """Return where a working tree's HEAD has been, the newest first."""
    text = git.attempt("reflog", "show", "-200", "--date=unix", "--format=%H %gd %gs", "HEAD") or ""
    rows = re.findall(r"^(\w+) HEAD@\{(\d+)\} ?(.*)$", text, re.MULTILINE)
    return [_ReflogEntry(commit, int(moment), message) for commit, moment, message in rows]
