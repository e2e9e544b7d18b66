"""Running a git command so that it behaves the same whatever the user's settings."""

import os
import re
import signal
from collections.abc import Iterable, Mapping
from pathlib import Path

from epcv.errors import GitError
from epcv.text import one_line
from epcv.workspace.git.gitpython import start_git

# Each of these could hide a change, or run somebody's program in the middle of a snapshot.
_PINNED = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.ignoreStat": "false",
    "core.trustctime": "true",
    "core.checkStat": "default",
    "core.splitIndex": "false",
    "core.safecrlf": "false",
    "core.quotePath": "false",
    "core.commentChar": "#",
    "color.ui": "false",
    "log.showSignature": "false",
    "trailer.separators": ":",
    "rerere.enabled": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # Jobs share the stash, and git would wait only 0.1 s for its lock.
    "core.filesRefLockTimeout": "3000",
}
_TAKE_PATHS_TOO = ("log", "reflog", "rev-list", "show", "diff", "diff-index", "diff-tree", "reset")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_TRIES_AFTER_SIGNALS = 3
_DISK_FULL = re.compile("No space left|Out of diskspace|quota exceeded|File too large", re.IGNORECASE)
_FREE_SPACE = "The disk is full: free some space."


class GitProgram:
    """Runs git commands in one folder. The methods differ in how they return the output, and in what a failure does."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.settings = dict(_PINNED)
        """Given to every command, in place of the user's own values."""

    def use_own_settings(self) -> None:
        """Run later commands under the user's own settings, hooks included."""
        self.settings = {}

    def __call__(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """Return a command's output as text. Raise GitError if it fails."""
        return os.fsdecode(self.raw(*args, stdin=stdin, env=env)).rstrip("\n")

    def raw(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Return a command's output as bytes. Raise GitError if it fails."""
        code, output, errors = self.execute(*args, stdin=stdin, env=env)
        if code == 0:
            return output
        said = one_line(errors or os.fsdecode(output), 600)
        message = f"git {_subcommand(args)} failed in {self.root}: {said}"
        if _DISK_FULL.search(errors):
            message += f" {_FREE_SPACE}"
        raise GitError(message)

    def paths(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> list[str]:
        """Return the items that a command prints when it is given -z. Raise GitError if it fails."""
        return split_at_nuls(self.raw(*args, stdin=stdin, env=env))

    def attempt(self, *args: str) -> str | None:
        """Return a command's output as text, or None if it fails."""
        code, output, _ = self.execute(*args)
        if code:
            return None
        return os.fsdecode(output).rstrip("\n")

    def execute(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, may_prompt: bool = False
    ) -> tuple[int, bytes, str]:
        """Return a command's exit code, output and errors. Unless it `may_prompt`, Ctrl-C does not cut it short."""
        arguments = self._with_options(args)
        for _ in range(_TRIES_AFTER_SIGNALS):
            process = start_git(self.root, arguments, env=env, own_session=not may_prompt)
            output, errors = process.communicate(stdin)
            code = process.returncode
            # A signal to our process group still reaches git in the moment before it has its own session.
            if may_prompt or -code not in _STOP_SIGNALS:
                break
        if code < 0:
            # This must never be read as git's "no", as if a branch or a commit did not exist.
            message = f"git {_subcommand(args)} was ended in {self.root}: {signal.strsignal(-code)}."
            if -code == signal.SIGXFSZ:
                message += f" {_FREE_SPACE}"
            raise GitError(message)
        return code, output, errors.decode(errors="replace").rstrip("\n")

    def setting(self, name: str, *flags: str) -> str | None:
        """Return the user's own value of a setting, and not the pinned one."""
        unpinned = GitProgram(self.root)
        unpinned.settings.clear()
        return unpinned.attempt("config", *flags, "--get", name)

    def _with_options(self, args: tuple[str, ...]) -> list[str]:
        arguments = ["--literal-pathspecs", "--no-replace-objects"]
        for name, value in self.settings.items():
            arguments += ["-c", f"{name}={value}"]
        arguments += args
        if args[0] in _TAKE_PATHS_TOO and "--" not in args:
            # Otherwise a file named HEAD, or named like a branch, makes a revision ambiguous.
            arguments.append("--")
        return arguments


def nul_separated(items: Iterable[str]) -> bytes:
    """Return the input for a command that is given -z."""
    return b"".join(os.fsencode(item) + b"\0" for item in items)


def split_at_nuls(output: bytes) -> list[str]:
    return [os.fsdecode(item) for item in output.split(b"\0") if item]


def _subcommand(args: tuple[str, ...]) -> str:
    if args[0] == "-c":
        return args[2]
    return args[0]
