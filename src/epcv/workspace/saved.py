"""Keeping work under refs/epcv/: what was undone, and what is stashed. Nothing here touches a file."""

import hashlib
import shlex
from dataclasses import dataclass

from epcv.text import some
from epcv.workspace.git.commands import Git

_MOST_PATHS_IN_A_COMMAND = 4


@dataclass(frozen=True)
class Saved:
    """Edits that are kept as a commit. As text, it names them and says how to get them back."""

    ref: str
    commit: str
    paths: list[str]
    touches_existing: bool
    """Whether there is more to it than new files."""

    @property
    def command(self) -> str:
        """The command that brings the edits back."""
        if len(self.paths) > _MOST_PATHS_IN_A_COMMAND:
            return f"git cherry-pick -n {self.ref}"
        return shlex.join(["git", "restore", f"--source={self.ref}", "--", *self.paths])

    def __str__(self) -> str:
        return f"{some(self.paths)}. To get it back: {self.command}"


class SavedWork:
    """The refs under which one change keeps work."""

    def __init__(self, git: Git, change: str) -> None:
        self._git = git
        self._change = change
        self._refs = f"refs/epcv/{change}"

    def keep_edits(self, before: str, after: str, message: str, parent: str) -> Saved | None:
        """Keep the step between two trees as a commit of its own. Return None if they are the same."""
        changes = self._git.changes(before, after)
        if not changes:
            return None
        commit = self._git.keep(after, message, self._git.keep(before, "Before", parent))
        name = hashlib.sha256(f"{before}{after}".encode()).hexdigest()[:10]
        ref = f"{self._refs}/undone/{name}"
        self._git.point(ref, commit)
        paths = [change.path for change in changes]
        return Saved(ref, commit, paths, touches_existing=not all(change.added for change in changes))

    def keep_tree(self, tree: str, name: str, parent: str) -> str:
        """Keep a tree under the ref `name`, and return its commit."""
        commit = self._git.keep(tree, f"epcv {self._change}: {name}", parent)
        self._git.point(f"{self._refs}/{name}", commit)
        return commit

    def stash(self, tree: str, message: str, parent: str, *, later: bool) -> str:
        """Make a stash entry of a tree, unless there is one already, and return its commit."""
        git = self._git
        existing = self._find_stash(tree, message, parent)
        if existing:
            return existing
        index = git.keep(f"{parent}^{{tree}}", "index", parent)
        commit = git.keep(tree, message, parent, index)
        # The stash list is anybody's to clear; this ref is not.
        git.point(f"{self._refs}/stashed/{commit[:10]}", commit)
        if later:
            git.point(f"{self._refs}/unlisted/{commit[:10]}", commit)
        else:
            git("stash", "store", "-m", message, commit)
        return commit

    def list_stashes(self) -> None:
        """Put in `git stash list` the entries that were left for later."""
        git = self._git
        for ref, commit in git.refs(f"{self._refs}/unlisted").items():
            if commit not in git("stash", "list", "--format=%H"):
                git("stash", "store", "-m", self._subject(commit), commit)
            git("update-ref", "-d", ref)

    def _find_stash(self, tree: str, message: str, parent: str) -> str | None:
        for line in self._git("stash", "list", "--format=%H %T %P").splitlines():
            commit, its_tree, *its_parents = line.split()
            if its_tree == tree and its_parents[:1] == [parent] and self._subject(commit) == message:
                return commit
        return None

    def _subject(self, commit: str) -> str:
        return self._git("log", "-1", "--format=%s", commit)
