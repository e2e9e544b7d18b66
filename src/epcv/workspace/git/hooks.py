"""The user's git hooks."""

import os
from collections.abc import Mapping
from pathlib import Path

from epcv.workspace.git.commands import Git
from epcv.workspace.process.runner import Result, Runner
from epcv.workspace.process.sandbox import Access


class Hooks:
    """Runs the hooks. Their folder is found once, so that changing core.hooksPath during a run turns none off."""

    def __init__(self, git: Git, runner: Runner, timeout: float) -> None:
        configured = git.setting("core.hooksPath", "--path")
        if configured:
            self.folder = git.root / configured
        else:
            self.folder = git.common_directory / "hooks"
        self._root = git.root
        self._runner = runner
        self._timeout = timeout

    def has(self, name: str) -> bool:
        hook = self.folder / name
        return hook.is_file() and os.access(hook, os.X_OK)

    def run(self, name: str, *args: str, env: Mapping[str, str] | None = None, scratch: Path | None = None) -> Result:
        """Run a hook. `scratch` is a folder outside the working tree that it must write, even in a sandbox."""
        # Through the shell, which like git also runs a script that has no #! line.
        command = ["/bin/sh", "-c", '"$0" "$@"', str(self.folder / name), *args]
        return self._runner.run(
            command,
            cwd=self._root,
            timeout=self._timeout,
            env={"GIT_EDITOR": ":", **(env or {})},
            access=Access(self._root, writable=(scratch,) if scratch else ()),
        )
