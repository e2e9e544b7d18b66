"""Handing one branch to a remote, never by force."""

import os
import sys

from epcv.errors import GitError, Refused
from epcv.text import clip
from epcv.workspace.git.commands import Git
from epcv.workspace.masking import mask


class Upstream:
    def __init__(self, git: Git, name: str) -> None:
        if git.attempt("remote", "get-url", "--", name) is None:
            raise Refused(
                f"There is no remote called {name}. Add it, or name another as remote under [forge] in epcv.toml."
            )
        self.name, self._git = name, git

    def default_branch(self) -> str | None:
        first = self._run(self._git, "ls-remote", "--symref", self.name, "HEAD").split()
        return first[1].removeprefix("refs/heads/") if first[:1] == ["ref:"] else None

    def fetch(self, *branches: str) -> dict[str, str]:
        """The tips of those that the remote has. Only remote-tracking branches move."""
        refs = {f"refs/heads/{branch}": branch for branch in branches}
        listed = self._run(self._git, "ls-remote", self.name, *refs).split()
        found = {branch: f"refs/remotes/{self.name}/{branch}" for ref, branch in refs.items() if ref in listed}
        if found:
            wanted = (f"+refs/heads/{branch}:{copy}" for branch, copy in found.items())
            self._run(self._git, "fetch", "--no-tags", "--no-recurse-submodules", "--refmap=", self.name, *wanted)
        return {branch: self._git("rev-parse", copy) for branch, copy in found.items()}

    def push(self, branch: str, *, hooks: bool) -> None:
        """With `hooks`, under the user's own settings, so that their pre-push hook has its say."""
        own, ref = Git(self._git.root), f"refs/heads/{branch}"
        if hooks:
            own.settings = {}
        self._run(own, "push", "--no-follow-tags", "--recurse-submodules=no", self.name, f"{ref}:{ref}")
        # A single-branch clone would keep no note that it was pushed.
        self._git.point(f"refs/remotes/{self.name}/{branch}", ref)

    def _run(self, git: Git, *args: str) -> str:
        attended = sys.stdin is not None and sys.stdin.isatty()
        code, out, errors = git.execute(
            *args, env={} if attended else {"GIT_TERMINAL_PROMPT": "0"}, may_prompt=attended
        )
        if code:
            said = clip(mask(f"{os.fsdecode(out)}\n{errors}".strip()), 2000)
            raise GitError(f"git {args[0]} failed with the remote {self.name}:\n{said}\nMend that, and run this again.")
        return os.fsdecode(out)
