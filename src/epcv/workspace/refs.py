"""Undoing an agent's commits, branch switches, resets and dropped stashes, while keeping its work."""

import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from epcv.text import some
from epcv.workspace.git import Git
from epcv.workspace.kept import signature
from epcv.workspace.workspace import Workspace

_UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@dataclass
class Refs:
    branch: str | None
    """The one checked out."""
    heads: dict[str, str]
    stashes: list[str]
    """Each as its hash and message."""


def operation_under_way(git: Git) -> str | None:
    return next((name for file, name in _UNDER_WAY.items() if (git.directory / file).exists()), None)


def operation_files(git: Git) -> list[Path]:
    return [git.directory / file for file in _UNDER_WAY]


class RefWatch:
    def __init__(self, workspace: Workspace, *, owns_checkout: bool) -> None:
        """Unless epcv owns the checkout, a person may be moving branches too, so only the agent's own is put back."""
        self._workspace, self._git, self._owns_checkout = workspace, workspace.git, owns_checkout
        self._refs: Refs | None = None
        self._seen: list[object] = []

    def capture(self) -> Refs:
        if (seen := self._look()) != self._seen or not self._refs:
            rows = self._git("for-each-ref", "--format=%(HEAD) %(refname) %(objectname)", "refs/heads", "refs/stash")
            heads = dict(row[2:].rsplit(" ", 1) for row in rows.splitlines())
            current = next((row[2:].rsplit(" ", 1)[0] for row in rows.splitlines() if row[0] == "*"), None)
            stashes = self._stashes() if heads.pop("refs/stash", None) else []
            self._refs, self._seen = Refs(current, heads, stashes), seen
        return self._refs

    def _look(self) -> list[object]:
        """Changes whenever a ref does, and costs no call to git."""
        common, own = self._git.common_directory, self._git.directory
        files = [own / "HEAD", common / "packed-refs", common / "logs/refs/stash"]
        files += [own / "reftable/tables.list", common / "reftable/tables.list"]
        loose = [os.path.join(top, name) for top, _, names in os.walk(common / "refs/heads") for name in names]
        return [*loose, *map(signature, files), *map(signature, loose)]

    def _stashes(self) -> list[str]:
        return self._git("stash", "list", "--format=%H %gs").splitlines()

    def undo(self, before: Refs) -> str | None:
        """Returns the commit that the agent left HEAD on, if that was elsewhere."""
        git, head = self._git, self._workspace.head
        if operation := operation_under_way(git):
            git.attempt(operation, "--quit")
        elif self._refs is before and self._look() == self._seen:
            return None
        after, left_on = self.capture(), git.commit_id("HEAD")
        if not self._owns_checkout:
            self.keep_vanished(before, after)
        for ref in self._moved(before, after):
            if ref in after.heads:
                self._workspace.keep_commit(after.heads[ref])
            if ref in before.heads:
                git.point(ref, before.heads[ref])
        if before.branch:
            git.point(before.branch, head)
            git("symbolic-ref", "HEAD", before.branch)
        elif after.branch or left_on != head:
            git("update-ref", "--no-deref", "HEAD", head)
        if after.branch and after.branch not in before.heads:
            git("update-ref", "-d", after.branch)
        for entry in reversed(before.stashes if self._owns_checkout else []):
            commit, _, message = entry.partition(" ")
            if not any(line.startswith(commit) for line in after.stashes):
                git("stash", "store", "-m", message, commit)
        if not left_on or left_on == head:
            return None
        self._workspace.keep_commit(left_on)
        return left_on

    def _moved(self, before: Refs, after: Refs) -> set[str]:
        moved = {ref for ref in {*before.heads, *after.heads} if before.heads.get(ref) != after.heads.get(ref)}
        own = moved & {before.branch, after.branch}
        others = {ref for ref in (moved & before.heads.keys()) - own if not ref.startswith("refs/heads/epcv/")}
        if others and not self._owns_checkout:
            others = {ref for ref in others if self._was_left_at(ref, after.heads.get(ref))}
        return own | (others and others - {f"refs/heads/{branch}" for branch in self._git.checkouts().values()})

    def _was_left_at(self, ref: str, commit: str | None) -> bool:
        """Whether this working tree's HEAD was on that branch, at that commit, and moved away."""
        entries = (self._git.attempt("reflog", "show", "--format=%H %gs", "HEAD") or "").splitlines()
        leaving = f" checkout: moving from {ref.removeprefix('refs/heads/')} to "
        return any(leaving in later and earlier.split()[0] == commit for later, earlier in pairwise(entries))

    def keep_vanished(self, before: Refs, after: Refs) -> None:
        """A person may have removed these stashes and branches, so they are only saved."""
        gone = {entry.split()[0] for entry in before.stashes} - {entry.split()[0] for entry in after.stashes}
        gone |= {commit for ref, commit in before.heads.items() if ref not in after.heads}
        if kept := [self._workspace.keep_commit(commit) for commit in sorted(gone) if self._git.commit_id(commit)]:
            self._workspace.tell(f"Stashes or branches have been removed, by you or an agent. Kept as: {some(kept)}")

    def rebase_work(self, left_on: str) -> None:
        """The files are the agent's work on `left_on`. Make them that work on the workspace's own head."""
        workspace = self._workspace
        fork = self._git.attempt("merge-base", left_on, workspace.head)
        if fork and fork != workspace.head:
            work = self._git.keep(workspace.snapshot(), "Work on another commit", fork)
            workspace.restore(workspace.head_tree)
            workspace.apply(work, prefer_work=True)
