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
    def __init__(self, git: Git, hooks: Hooks) -> None:
        self._git, self.hooks = git, hooks
        self._signs = git.setting("commit.gpgsign", "--bool") == "true"

    def message(self, text: str, trailers: Sequence[str] = ()) -> str:
        """As the hooks leave it. The `trailers` survive them."""

        def completed(text: str) -> str:
            return with_trailers(text, trailers) if trailers else text.strip() + "\n"

        message = completed(text)
        for name, *source in (("prepare-commit-msg", "message"), ("commit-msg",)):
            if not self.hooks.has(name):
                continue
            with tempfile.TemporaryDirectory() as scratch:
                file = Path(scratch, "COMMIT_EDITMSG")
                file.write_bytes(message.encode())
                result = self.hooks.run(name, str(file), *source, scratch=file.parent)
                if not result.ok:
                    raise Stopped(
                        f"The {name} hook refused the message {message.splitlines()[0]!r}:\n"
                        f"{clip(result.stdout.strip(), 2000)}\n"
                        "Nothing is lost. Change commit.template in epcv.toml, or the hook."
                    )
                message = completed(file.read_text("utf-8", errors="replace"))
        return message

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """No branch is moved."""
        flags = [*(["-S"] if self._signs else []), *(part for parent in parents for part in ("-p", parent))]
        code, out, errors = self._git.execute(
            "commit-tree", *flags, tree, stdin=message.encode(), may_prompt=self._signs
        )
        if code:
            doing, remedy = ("sign", " Mend commit signing.") if self._signs else ("make", "")
            raise GitError(f"git could not {doing} the commit: {one_line(errors, 600)}\nNothing is lost.{remedy}")
        return out.decode().strip()
