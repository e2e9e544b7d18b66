"""Ways in which a worktree would quietly test or commit differently from the user's checkout."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from epcv.config.model import Config
from epcv.run.checkout.held import Checkout
from epcv.workspace.git.commands import Git
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.process.runner import Runner


def worktree_warnings(main: Git, checkout: Checkout, config: Config) -> Iterator[str]:
    theirs = Hooks(main, Runner(), config.check_timeout)
    if missing := [name for name in ("pre-commit", "commit-msg") if theirs.has(name) and not checkout.hooks.has(name)]:
        yield (
            f"A worktree lacks your {' and '.join(missing)} hook ({theirs.folder} is not committed), so it will not "
            "run. Add its folder to `copy`, or the command that installs it to `setup`, in epcv.toml."
        )
    for pointer in editable_installs(main.root, checkout.workspace.root, config):
        yield (
            f"{pointer} is an editable install of {main.root}, so checks in a worktree may import that code "
            "and not the task's. Give each worktree its own environment with `setup` in epcv.toml."
        )


def editable_installs(source: Path, worktree: Path, config: Config) -> list[Path]:
    """Return the files that make a check's Python, run in `worktree`, import the code in `source`."""
    environments = {env for check in config.checks for env in _environments(check.run, worktree)}
    pointers = (_editable_install(environment, source) for environment in sorted(environments))
    return [pointer for pointer in pointers if pointer]


def _environments(command: str, worktree: Path) -> Iterator[Path]:
    """The Python environments that a command's words lead to."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    indirect = ["python3"] if {"make", "just", "sh", "bash"} & set(words) else []
    for word in (*words, *indirect):
        program = str(worktree / word) if "/" in word else shutil.which(word)
        if program and Path(program).parent.name == "bin":
            yield Path(program).parent.parent


def _editable_install(environment: Path, main: Path) -> Path | None:
    names_checkout = re.compile(re.escape(str(main)) + r"""(/|['"\s]|$)""")
    for pattern in ("*.pth", "*.egg-link", "__editable__*.py", "_editable_*.py"):
        for file in environment.glob(f"lib/python*/site-packages/{pattern}"):
            if names_checkout.search(file.read_text(errors="replace")):
                return file
    return None
