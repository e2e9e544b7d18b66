"""Pushing one branch to a remote, never by force."""

import os
import sys

from epcv.errors import GitError, Refused
from epcv.text import clip
from epcv.workspace.git.commands import Git
from epcv.workspace.masking import mask


class Upstream:
    """The remote that a change is pushed to, with the user's own git credentials."""

    def __init__(self, git: Git, name: str) -> None:
        if git.attempt("remote", "get-url", "--", name) is None:
            raise Refused(
                f"There is no remote called {name}. Add it, or name another as remote under [forge] in epcv.toml."
            )
        self.name = name
        self._git = git

    def default_branch(self) -> str | None:
        """Ask the remote which branch its HEAD names."""
        words = self._run(self._git, "ls-remote", "--symref", self.name, "HEAD").split()
        if not words or words[0] != "ref:":
            return None
        return words[1].removeprefix("refs/heads/")

    def fetch(self, *branches: str) -> dict[str, str]:
        """Fetch those of the branches that the remote has, and return their tips. Only remote-tracking refs move."""
        refs = {f"refs/heads/{branch}": branch for branch in branches}
        listed = self._run(self._git, "ls-remote", self.name, *refs).split()
        found = [branch for ref, branch in refs.items() if ref in listed]
        if found:
            refspecs = [f"+refs/heads/{branch}:{self._tracking_ref(branch)}" for branch in found]
            self._run(self._git, "fetch", "--no-tags", "--no-recurse-submodules", "--refmap=", self.name, *refspecs)
        return {branch: self._git("rev-parse", self._tracking_ref(branch)) for branch in found}

    def push(self, branch: str, *, hooks: bool) -> None:
        """Push the branch. With `hooks` it goes under the user's own settings, so that their pre-push hook runs."""
        git = Git(self._git.root)
        if hooks:
            git.use_own_settings()
        ref = f"refs/heads/{branch}"
        self._run(git, "push", "--no-follow-tags", "--recurse-submodules=no", self.name, f"{ref}:{ref}")
        # A single-branch clone would keep no note that it was pushed.
        self._git.point(self._tracking_ref(branch), ref)

    def _tracking_ref(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def _run(self, git: Git, *args: str) -> str:
        """Run a git command that reaches the remote. It may ask for a password only if a person is there."""
        has_terminal = sys.stdin is not None and sys.stdin.isatty()
        env = {} if has_terminal else {"GIT_TERMINAL_PROMPT": "0"}
        code, out, errors = git.execute(*args, env=env, may_prompt=has_terminal)
        if code:
            said = clip(mask(f"{os.fsdecode(out)}\n{errors}".strip()), 2000)
            raise GitError(f"git {args[0]} failed with the remote {self.name}:\n{said}\nFix that, and run this again.")
        return os.fsdecode(out)
