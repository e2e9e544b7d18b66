"""What goes to a git remote and comes back: a change's own branch, and work that is on no branch. Never by force."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from epcv.change.state import State
from epcv.errors import GitError, Stopped
from epcv.evidence.secret_shapes import find_secrets
from epcv.run.lookup.locate import Change
from epcv.text import one_line
from epcv.workspace.git.commands import Git
from epcv.workspace.masking import mask, secrets_in_environment

_SHORTEST_SECRET = 8
# A variable that only has a credential's name may hold a word, such as "postgres".
_SHORTEST_UNDECLARED = 16


class Overtaken(Stopped):
    """The remote's branch has commits that this clone lacks."""


class HoldsSecret(Stopped):
    pass


class Remote:
    def __init__(
        self,
        git: Git,
        name: str = "origin",
        *,
        secrets: Mapping[str, str] | None = None,
        pauses: Sequence[float] = (),
        ask: bool = False,
    ) -> None:
        """It tries again after each of `pauses`. With `ask`, for a person, git may prompt and runs their hooks."""
        self.name, self._git, self._secrets, self._pauses = name, Git(git.root), dict(secrets or {}), pauses
        self._ask = ask and sys.stdin is not None and sys.stdin.isatty()
        if ask:
            del self._git.settings["core.hooksPath"]
        self._git.settings |= {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "60"}

    def copy_of(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def default_branch(self) -> str | None:
        first = self._run("ls-remote", "--symref", self.name, "HEAD").split()
        return first[1].removeprefix("refs/heads/") if first[:1] == ["ref:"] else None

    def fetch_changes(self) -> None:
        """Into a person's clone, where refs/epcv/ has work of their own that pruning would remove."""
        self.fetch("--no-prune", f"+refs/heads/epcv/*:{self.copy_of('epcv/*')}", "+refs/epcv/*:refs/epcv/*")

    def fetch(self, option: str, *refspecs: str) -> None:
        self._run("fetch", "--quiet", "--no-recurse-submodules", "--refmap=", option, self.name, *refspecs)

    def push_branch(self, change: Change) -> None:
        ref, copy = f"refs/heads/{change.branch}", self.copy_of(change.branch)
        tip = self._git("rev-parse", ref)
        if variable := self._secret_in(tip):
            raise HoldsSecret(f"{change.branch} was not pushed, because a commit holds the value of {variable}.")
        self._push(f"{tip}:{ref}")
        self._git.point(copy, tip)

    def push_work(self, change: str, commits: Iterable[str], warn: Callable[[str], None]) -> None:
        """Each to a ref that is named after it, and so never moves."""
        pushed = set(self._git.refs(f"refs/epcv/{change}/kept").values())
        for commit in sorted(set(commits) - pushed):
            if not self._git.commit_id(commit):
                continue
            try:
                if variable := self._secret_in(commit):
                    raise HoldsSecret(f"It holds the value of {variable}.")
                if self._seems_to_hold_a_secret(commit):
                    raise HoldsSecret("It holds what looks like a secret.")
                self._push(f"{commit}:{kept_ref(change, commit)}")
                self._git.point(kept_ref(change, commit), commit)
            except Stopped as error:
                warn(f"The work in {commit[:10]} was not pushed, and is only in {self._git.root}. {error}")

    def _secret_in(self, commit: str) -> str | None:
        secrets = {name: value for name, value in self._secrets.items() if len(value) >= _SHORTEST_SECRET}
        if not secrets:
            return None
        shape = ("--patch", "--text", "--no-ext-diff", "--no-textconv", "--unified=0", "-m", "--format=%B")
        new = self._git.raw("log", *shape, commit, "--not", f"--remotes={self.name}", "--")
        found = (name for name, value in secrets.items() if os.fsencode(value) in new)
        return next((name for name in found if name != "EPCV_GIT_USERNAME"), None)

    def _seems_to_hold_a_secret(self, work: str) -> bool:
        """Unlike the branch, loose work has not passed the rule against secrets, and may have failed just that."""
        lines = self._git.diff(f"{work}^", work, options=["--text", "-U0"]).split("\n")
        added = [(number, line[1:]) for number, line in enumerate(lines) if line.startswith("+")]
        known = [value for value in secrets_in_environment() if len(value) >= _SHORTEST_UNDECLARED]
        return bool(find_secrets("", added, in_test=True)) or any(value in text for value in known for _, text in added)

    def _push(self, refspec: str) -> None:
        self._run("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", self.name, refspec)

    def _run(self, *args: str) -> str:
        env = {} if self._ask else {"GIT_TERMINAL_PROMPT": "0"}
        env |= {name: value for name, value in self._secrets.items() if name.startswith("EPCV_GIT_")}
        for pause in (0, *self._pauses):
            time.sleep(pause)
            code, out, errors = self._git.execute(*args, env=env, may_prompt=self._ask)
            if not code:
                return os.fsdecode(out)
            if b"\t[rejected]" in out:
                raise Overtaken("The push was rejected: somebody else has pushed to the change's branch meanwhile.")
        refusals = [line.rpartition("\t")[2] for line in os.fsdecode(out).splitlines() if line.startswith("!")]
        raise GitError(f"git {args[0]} failed: {one_line(mask(' '.join([*refusals, errors])), 600)}")


def kept_ref(change: str, commit: str) -> str:
    return f"refs/epcv/{change}/kept/{commit[:12]}"


def loose_work(state: State) -> list[str]:
    """The commits that the state names, and that the branch does not hold."""
    named = ((task.stash, task.work.commit if task.work else None) for task in state.tasks.values())
    return [commit for pair in named for commit in pair if commit]
