"""Fetching and pushing a change's own branch, and its loose work, which is on no branch. No push is forced."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from tenacity import RetryError, Retrying, retry_if_result, stop_after_attempt, wait_chain, wait_fixed, wait_none

from epcv.change.state import State
from epcv.errors import GitError, Stopped
from epcv.evidence.lines import changed_lines
from epcv.evidence.secret_shapes import find_secrets
from epcv.run.lookup.locate import Change
from epcv.text import one_line
from epcv.workspace.git.commands import Git
from epcv.workspace.masking import mask, registered_secrets, secrets_in_environment

_SHORTEST_SECRET = 8
# A variable that only has a credential's name may hold a word, such as "postgres".
_SHORTEST_UNDECLARED = 16


class Overtaken(Stopped):
    """The remote's branch has commits that this clone lacks."""


class Declined(GitError):
    """The remote itself refused a push, as a rule on the branch or a token without the right does."""


class HoldsSecret(Stopped):
    """A commit was not pushed, because it holds a secret."""


class _Outcome(NamedTuple):
    """How a git command ended."""

    code: int
    output: bytes
    errors: str


class Remote:
    """One remote of a repository.

    A command that fails is tried again after each of `pauses`. `ask` is for a person's checkout: git may prompt, and
    runs their hooks.
    """

    def __init__(
        self,
        git: Git,
        name: str = "origin",
        *,
        secrets: Mapping[str, str] | None = None,
        pauses: Sequence[float] = (),
        ask: bool = False,
    ) -> None:
        self.name = name
        self._secrets = dict(secrets or {})
        self._pauses = pauses
        self._may_prompt = ask and sys.stdin is not None and sys.stdin.isatty()
        self._git = Git(git.root)
        if ask:
            del self._git.settings["core.hooksPath"]
        self._git.settings |= {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "60"}

    def copy_of(self, branch: str) -> str:
        """Return the remote-tracking ref of a branch."""
        return f"refs/remotes/{self.name}/{branch}"

    def default_branch(self) -> str | None:
        """Ask the remote which branch its HEAD names."""
        words = self._run("ls-remote", "--symref", self.name, "HEAD").split()
        if not words or words[0] != "ref:":
            return None
        return words[1].removeprefix("refs/heads/")

    def fetch_changes(self) -> None:
        """Fetch every change's branch and kept work into a person's clone.

        Nothing is pruned, because refs/epcv/ has work of their own there.
        """
        self.fetch("--no-prune", f"+refs/heads/epcv/*:{self.copy_of('epcv/*')}", "+refs/epcv/*:refs/epcv/*")

    def fetch(self, option: str, *refspecs: str) -> None:
        """Fetch exactly these refspecs. `option` is --prune or --no-prune."""
        self._run("fetch", "--quiet", "--no-recurse-submodules", "--refmap=", option, self.name, *refspecs)

    def list_refs(self, *patterns: str) -> dict[str, str]:
        """Ask the remote for the commit of each of its refs that match."""
        rows = [line.split("\t") for line in self._run("ls-remote", "--refs", self.name, *patterns).splitlines()]
        return {ref: commit for commit, ref in rows}

    def delete_refs(self, refs: Mapping[str, str]) -> None:
        """Delete refs on the remote, each only if it is still at the given commit."""
        if refs:
            leases = [f"--force-with-lease={ref}:{commit}" for ref, commit in refs.items()]
            self._run("push", "--porcelain", "--no-follow-tags", *leases, self.name, *(f":{ref}" for ref in refs))

    def push_branch(self, change: Change) -> None:
        """Push a change's branch, unless it holds a secret."""
        ref = f"refs/heads/{change.branch}"
        tip = self._git("rev-parse", ref)
        if variable := self._secret_in(tip):
            raise HoldsSecret(f"{change.branch} was not pushed, because a commit holds the value of {variable}.")
        self._push(f"{tip}:{ref}")
        self._git.point(self.copy_of(change.branch), tip)

    def push_work(self, change: str, commits: Iterable[str], warn: Callable[[str], None]) -> None:
        """Push each commit to a ref that is named after it, and so never moves. A failure is only a warning."""
        pushed = set(self._git.refs(f"refs/epcv/{change}/kept").values())
        for commit in sorted(set(commits) - pushed):
            if not self._git.commit_id(commit):
                continue
            try:
                self._push_loose_commit(commit, kept_ref(change, commit))
            except Stopped as error:
                warn(f"The work in {commit[:10]} was not pushed, and is only in {self._git.root}. {error}")

    def _push_loose_commit(self, commit: str, ref: str) -> None:
        if variable := self._secret_in(commit):
            raise HoldsSecret(f"It holds the value of {variable}.")
        # Unlike the branch, loose work has not passed the rule against secrets, and may have failed just that.
        if self._seems_to_hold_a_secret(commit):
            raise HoldsSecret("It holds what looks like a secret.")
        self._push(f"{commit}:{ref}")
        self._git.point(ref, commit)

    def _secret_in(self, commit: str) -> str | None:
        """Return the name of a declared secret whose value is in the history that pushing the commit would send."""
        secrets = {
            value: name
            for name, value in self._secrets.items()
            if len(value) >= _SHORTEST_SECRET and name != "EPCV_GIT_USERNAME"
        }
        # The key of a saved agent is in no variable.
        for value in registered_secrets() - set(self._secrets.values()):
            if len(value) >= _SHORTEST_UNDECLARED:
                secrets[value] = "a key that epcv has loaded"
        if not secrets:
            return None
        options = ("--patch", "--text", "--no-ext-diff", "--no-textconv", "--unified=0", "-m", "--format=%B")
        unpushed = self._git.raw("log", *options, commit, "--not", f"--remotes={self.name}", "--")
        for value, name in secrets.items():
            if os.fsencode(value) in unpushed:
                return name
        return None

    def _seems_to_hold_a_secret(self, commit: str) -> bool:
        """Return whether the commit adds a key of a well-known format, or a credential from the environment."""
        added = self._added_lines(commit)
        if find_secrets("", added, in_test=True):
            return True
        credentials = [value for value in secrets_in_environment() if len(value) >= _SHORTEST_UNDECLARED]
        return any(value in line for value in credentials for _, line in added)

    def _added_lines(self, commit: str) -> list[tuple[int, str]]:
        """Return the numbered lines that the commit adds. A file's name counts as its line 0."""
        before, after = self._git("rev-parse", f"{commit}^^{{tree}}", f"{commit}^{{tree}}").split()
        # With no sizes given, no file is left out for being huge.
        by_file = changed_lines(self._git, before, after, self._git.changes(before, after), sizes={})
        added = []
        for path, lines in by_file.items():
            if lines.added:
                added += [(0, path), *lines.added]
        return added

    def _push(self, refspec: str) -> None:
        self._run("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", self.name, refspec)

    def _run(self, *args: str) -> str:
        """Run a git command that uses the network, and return its output. Retry it once after each of the pauses."""
        retrying = Retrying(
            retry=retry_if_result(lambda outcome: outcome.code != 0),
            wait=wait_chain(*map(wait_fixed, self._pauses), wait_none()),
            stop=stop_after_attempt(1 + len(self._pauses)),
        )
        try:
            outcome = retrying(self._run_once, *args)
        except RetryError as gave_up:
            failure = gave_up.last_attempt.result()
            message = f"git {args[0]} failed: {_reason(failure)}"
            if b"\t[remote rejected]" in failure.output:
                raise Declined(message) from None
            raise GitError(message) from None
        return os.fsdecode(outcome.output)

    def _run_once(self, *args: str) -> _Outcome:
        env = {name: value for name, value in self._secrets.items() if name.startswith("EPCV_GIT_")}
        if not self._may_prompt:
            env["GIT_TERMINAL_PROMPT"] = "0"
        outcome = _Outcome(*self._git.execute(*args, env=env, may_prompt=self._may_prompt))
        if outcome.code and b"\t[rejected]" in outcome.output:
            raise Overtaken("The push was rejected: somebody else has pushed to the change's branch meanwhile.")
        return outcome


def kept_ref(change: str, commit: str) -> str:
    """Return the ref under which a commit of loose work is shared."""
    return f"refs/epcv/{change}/kept/{commit[:12]}"


def loose_work(state: State) -> list[str]:
    """Return the commits that the state names, and that the branch does not hold."""
    commits = []
    for task in state.tasks.values():
        if task.stash:
            commits.append(task.stash)
        if task.work and task.work.commit:
            commits.append(task.work.commit)
    return commits


def _reason(failure: _Outcome) -> str:
    """Return why git failed, in a line. `push --porcelain` gives each refused ref a line that starts with `!`."""
    lines = os.fsdecode(failure.output).splitlines()
    refusals = [line.rpartition("\t")[2] for line in lines if line.startswith("!")]
    return one_line(mask(" ".join([*refusals, failure.errors])), 600)
