"""The user's git hooks."""

import os
from collections.abc import Mapping
from pathlib import Path

from epcv.workspace.git.commands import Git
from epcv.workspace.process.runner import Result, Runner
from epcv.workspace.process.sandbox import Access


class Hooks:
    """Found once, so that pointing core.hooksPath elsewhere during a run turns none off."""

    def __init__(self, git: Git, runner: Runner, timeout: float) -> None:
        configured = git.setting("core.hooksPath", "--path")
        self.folder = git.root / configured if configured else git.common_directory / "hooks"
        self._root, self._runner, self._timeout = git.root, runner, timeout

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file() and os.access(self.folder / name, os.X_OK)

    def run(self, name: str, *args: str, env: Mapping[str, str] | None = None, scratch: Path | None = None) -> Result:
        """`scratch` is a folder outside the working tree that the hook must write, even in a sandbox."""
        # Through the shell, which like git also runs a script that has no #! line.
        command = ["/bin/sh", "-c", '"$0" "$@"', str(self.folder / name), *args]
        return self._runner.run(
            command,
            cwd=self._root,
            timeout=self._timeout,
            env={"GIT_EDITOR": ":", **(env or {})},
            access=Access(self._root, writable=(scratch,) if scratch else ()),
        )
