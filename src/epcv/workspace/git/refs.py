"""Undoing an agent's commits, branch switches, resets and dropped stashes, while keeping its work."""

import os
import re
import shlex
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from epcv.text import some
from epcv.workspace.git.commands import Git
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


@dataclass(frozen=True)
class _ReflogEntry:
    commit: str
    time: int
    message: str


def operation_under_way(git: Git) -> str | None:
    return next((name for file, name in _UNDER_WAY.items() if (git.directory / file).exists()), None)


def operation_files(git: Git) -> list[Path]:
    return [git.directory / file for file in _UNDER_WAY]


class RefWatch:
    def __init__(self, workspace: Workspace, *, owns_checkout: bool) -> None:
        """A person may be moving branches too, so only those that were moved from this working tree are put back."""
        self._workspace, self._git, self._owns_checkout = workspace, workspace.git, owns_checkout
        self._refs: Refs | None = None
        self._seen: list[object] = []
        self._since = 0

    def capture(self) -> Refs:
        self._since = int(time.time())
        return self._read()

    def _read(self) -> Refs:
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

    def undo(self, before: Refs, who: str = "an agent") -> str | None:
        """Returns the commit that the agent left HEAD on, if that was elsewhere."""
        git = self._git
        head = self._workspace.head
        if operation := operation_under_way(git):
            git.attempt(operation, "--quit")
        elif self._refs is before and self._look() == self._seen:
            return None
        after = self._read()
        left_on = git.commit_id("HEAD")
        if self._owns_checkout:
            self._put_back_stashes(before, after)
        else:
            self.keep_vanished(before, after)

        targets: dict[str, str | None] = {ref: before.heads[ref] for ref in self._moved_by_agent(before, after, who)}
        if after.branch and after.branch != before.branch:
            targets[after.branch] = before.heads.get(after.branch)
        if before.branch:
            targets[before.branch] = head
            git("symbolic-ref", "HEAD", before.branch)
        elif after.branch or left_on != head:
            git("update-ref", "--no-deref", "HEAD", head)
        for ref, target in targets.items():
            found = after.heads.get(ref)
            if found != target:
                self._workspace.writer.move_ref(ref, target, found=found, why=f"it changed while {who} ran")

        if not left_on or left_on == head:
            return None
        kept = self._workspace.keep_commit(left_on)
        if not after.branch:
            self._workspace.tell(f"HEAD was moved while {who} ran, and is put back. That commit is kept as {kept}")
        return left_on

    def _put_back_stashes(self, before: Refs, after: Refs) -> None:
        for entry in reversed(before.stashes):
            commit, _, message = entry.partition(" ")
            if not any(line.startswith(commit) for line in after.stashes):
                self._git("stash", "store", "-m", message, commit)
                self._workspace.tell(f"Put back the stash entry {commit[:10]}, which had been dropped: {message}")

    def _moved_by_agent(self, before: Refs, after: Refs, who: str) -> list[str]:
        """Return the other branches to put back. A move that nothing ties to this working tree may be a person's."""
        moved = [
            ref
            for ref, commit in before.heads.items()
            if after.heads.get(ref) != commit
            and ref not in (before.branch, after.branch)
            and not ref.startswith("refs/heads/epcv/")
        ]
        if not moved:
            return []
        checkouts = self._git.checkouts()
        checkouts.pop(self._git.root, None)
        agents = []
        for ref in moved:
            if ref.removeprefix("refs/heads/") in checkouts.values():
                continue
            if ref not in after.heads:
                if self._owns_checkout:
                    agents.append(ref)
            elif self._was_moved_here(ref, after.heads[ref], list(checkouts)):
                agents.append(ref)
            elif self._owns_checkout:
                self._name_move(ref, before.heads[ref], who)
        return agents

    def _was_moved_here(self, ref: str, commit: str, other_checkouts: list[Path]) -> bool:
        """Whether this working tree's HEAD left the branch at that commit, or was the only one to be there."""
        entries = self._reflog(self._git)
        leaving = f"checkout: moving from {ref.removeprefix('refs/heads/')} to "
        for later, earlier in pairwise(entries):
            if later.time >= self._since and later.message.startswith(leaving) and earlier.commit == commit:
                return True
        if commit == self._workspace.head:
            return not other_checkouts
        if not self._visited(self._git, commit):
            return False
        return not any(self._visited(Git(root), commit) for root in other_checkouts)

    def _visited(self, git: Git, commit: str) -> bool:
        return any(entry.commit == commit and entry.time >= self._since for entry in self._reflog(git))

    def _reflog(self, git: Git) -> list[_ReflogEntry]:
        """Return where a working tree's HEAD has been, the newest first."""
        text = git.attempt("reflog", "show", "-200", "--date=unix", "--format=%H %gd %gs", "HEAD") or ""
        rows = re.findall(r"^(\w+) HEAD@\{(\d+)\} ?(.*)$", text, re.MULTILINE)
        return [_ReflogEntry(commit, int(moment), message) for commit, moment, message in rows]

    def _name_move(self, ref: str, earlier: str, who: str) -> None:
        name = ref.removeprefix("refs/heads/")
        command = shlex.join(["git", "branch", "-f", name, self._workspace.keep_commit(earlier)])
        self._workspace.tell(f"The branch {name} was moved while {who} ran, and is left so. To put it back: {command}")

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
            tree = workspace.snapshot()
            work = self._git.keep(tree, "Work on another commit", fork)
            workspace.keep_commit(work)
            workspace.restore(workspace.head_tree, known=tree)
            workspace.apply(work, prefer_work=True)
