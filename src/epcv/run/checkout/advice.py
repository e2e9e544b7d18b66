"""Ways in which a worktree would quietly test or commit differently from the user's checkout."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from epcv.config.model import Config
from epcv.run.checkout.held import Checkout
from epcv.workspace.git.commands import Git
from epcv.workspace.git.hooks import Hooks
from epcv.workspace.process.runner import Runner

_SHELLS = {"make", "just", "sh", "bash"}
_POINTERS = ("*.pth", "*.egg-link", "__editable__*.py", "_editable_*.py")
_LONGEST_SCRIPT = 50_000


def worktree_warnings(main: Git, checkout: Checkout, config: Config) -> Iterator[str]:
    """Yield a warning for each hook that the worktree lacks, and each install that leads back to the main checkout."""
    main_hooks = Hooks(main, Runner(), config.check_timeout)
    missing = [name for name in ("pre-commit", "commit-msg") if main_hooks.has(name) and not checkout.hooks.has(name)]
    if missing:
        yield (
            f"A worktree lacks your {' and '.join(missing)} hook ({main_hooks.folder} is not committed), so it will "
            "not run. Add its folder to `copy`, or the command that installs it to `setup`, in epcv.toml."
        )
    commands = [check.run for check in config.checks]
    for pointer in editable_installs(main.root, checkout.workspace.root, commands):
        yield (
            f"{pointer} is an editable install of {main.root}, so checks in a worktree may import that code "
            "and not the task's. Give each worktree its own environment with `setup` in epcv.toml."
        )


def editable_installs(source: Path, worktree: Path, commands: Iterable[str]) -> list[Path]:
    """Return the files that make a command's Python, run in `worktree`, import the code in `source`."""
    words = {word for command in commands for word in _words(command)}
    for word in list(words):
        words.update(_words_in_script(worktree, word))
    if words & _SHELLS:
        words.add("python3")
    environments = {_environment_of(word, worktree) for word in words}
    pointers = [_editable_install(environment, source) for environment in sorted(filter(None, environments))]
    return [pointer for pointer in pointers if pointer]


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return command.split()


def _words_in_script(worktree: Path, word: str) -> list[str]:
    """Return the words of the project's shell script that `word` names, if it names one."""
    script = worktree / word
    if not os.path.isfile(script) or not os.access(script, os.R_OK):
        return []
    with script.open(errors="replace") as file:
        text = file.read(_LONGEST_SCRIPT)
    first_line = text.partition("\n")[0]
    if not word.endswith(".sh") and not re.match(r"#!.*sh\b", first_line):
        return []
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    return [found for line in lines for found in _words(line)]


def _environment_of(word: str, worktree: Path) -> Path | None:
    """Return the environment whose `bin` has the program that `word` names."""
    program = worktree / word if "/" in word else shutil.which(word)
    if not program or Path(program).parent.name != "bin":
        return None
    return Path(program).parent.parent


def _editable_install(environment: Path, main: Path) -> Path | None:
    names_checkout = re.compile(re.escape(str(main)) + r"""(/|['"\s]|$)""")
    for pattern in _POINTERS:
        for file in environment.glob(f"lib/python*/site-packages/{pattern}"):
            if names_checkout.search(file.read_text(errors="replace")):
                return file
    return None
