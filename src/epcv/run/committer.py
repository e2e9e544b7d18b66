"""Making a commit as the user would, through their message hooks and signed if they sign, with no checkout."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from epcv.errors import GitError, Stopped
from epcv.run.messages import with_trailers
from epcv.text import clip, one_line
from epcv.workspace.git.commands import Git
from epcv.workspace.git.hooks import Hooks


class Committer:
    """Makes commits in one repository, with its hooks and its setting for signing."""

    def __init__(self, git: Git, hooks: Hooks) -> None:
        self._git = git
        self.hooks = hooks
        self._signs = git.setting("commit.gpgsign", "--bool") == "true"

    def message(self, text: str, trailers: Sequence[str] = ()) -> str:
        """Return the message as the user's hooks leave it. The `trailers` survive them."""
        message = _completed(text, trailers)
        if self.hooks.has("prepare-commit-msg"):
            message = _completed(self._run_hook("prepare-commit-msg", message, "message"), trailers)
        if self.hooks.has("commit-msg"):
            message = _completed(self._run_hook("commit-msg", message), trailers)
        return message

    def _run_hook(self, name: str, message: str, *arguments: str) -> str:
        """Give the hook the message in a file, as git would, and return what the file then holds."""
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "COMMIT_EDITMSG")
            file.write_bytes(message.encode())
            result = self.hooks.run(name, str(file), *arguments, scratch=file.parent)
            if not result.ok:
                raise Stopped(
                    f"The {name} hook refused the message {message.splitlines()[0]!r}:\n"
                    f"{clip(result.stdout.strip(), 2000)}\n"
                    "Nothing is lost. Change commit.template in epcv.toml, or the hook."
                )
            return file.read_text("utf-8", errors="replace")

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """Make the commit and return its id. No branch is moved."""
        flags = []
        if self._signs:
            flags.append("-S")
        for parent in parents:
            flags += ["-p", parent]
        code, out, errors = self._git.execute(
            "commit-tree", *flags, tree, stdin=message.encode(), may_prompt=self._signs
        )
        if not code:
            return out.decode().strip()
        reason = one_line(errors, 600)
        if self._signs:
            raise GitError(f"git could not sign the commit: {reason}\nNothing is lost. Fix commit signing.")
        raise GitError(f"git could not make the commit: {reason}\nNothing is lost.")


def _completed(text: str, trailers: Sequence[str]) -> str:
    if trailers:
        return with_trailers(text, trailers)
    return text.strip() + "\n"
