"""Checks each thing that a run needs. Nothing is changed, and no server is started."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import EpcvError
from epcv.project.proposal import NO_CHECKS
from epcv.text import one_line
from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import require_room_for_worktrees, worktrees_folder
from epcv.workspace.process.runner import Runner

OLDEST_GIT = (2, 31)
_SHELL_WORDS = set(
    "! ( { . : [ [[ case cd command echo eval exec exit export false for if set source test time true while".split()  # noqa: SIM905
)
_FIND_MODULE = "import importlib.util, sys; sys.exit(0 if importlib.util.find_spec(sys.argv[1]) else 3)"
# A variable that is set for one command, and that changes neither where programs nor where modules are found.
_HARMLESS_ASSIGNMENT = re.compile(r"(?!PATH=|PYTHONPATH=)\w+=[^$`]*$")


@dataclass(frozen=True)
class Finding:
    """One line of `epcv doctor`."""

    level: Literal["ok", "warning", "error"]
    """An error blocks a run."""
    message: str


AgentExam = Callable[[Config, Path], list[Finding]]


def examine(start: Path, agents: AgentExam, *, local: bool = False) -> Iterator[Finding]:
    """Yield the findings for the repository at `start`.

    The caller passes `agents`, which checks the agents, because that needs the blocks and so Prefect.
    """
    yield _git_program(start)
    if git := Git.find(start):
        yield from _repository(git)
        try:
            config = load_config(git.root)
        except EpcvError as error:
            yield Finding("error", str(error))
        else:
            yield Finding("ok", f"{CONFIG_FILE} is valid.")
            yield from _checks(config, git.root)
            yield from agents(config, git.root)
        yield from _worktrees(git)
    elif shutil.which("git"):
        yield Finding("error", f"{start} is not in a git repository. Make one with: git init")
    yield _server(local)


def _git_program(start: Path) -> Finding:
    remedy = f"Install git {'.'.join(map(str, OLDEST_GIT))} or later."
    result = Runner().run(["git", "--version"], cwd=start, timeout=30)
    version = re.search(r"(\d+)\.(\d+)[.\d]*", result.stdout)
    if not result.ok or not version:
        return Finding("error", f"git is not on PATH, or does not run. {remedy}")
    if (int(version[1]), int(version[2])) < OLDEST_GIT:
        return Finding("error", f"git {version[0]} is too old. {remedy}")
    return Finding("ok", f"git {version[0]}")


def _repository(git: Git) -> Iterator[Finding]:
    code, _, stderr = git.execute("rev-parse", "--git-dir")
    if code:
        yield Finding("error", f"git cannot use {git.root}: {one_line(stderr, 400)}")
        return
    yield Finding("ok", f"Repository: {git.root}")
    author = git.attempt("var", "GIT_AUTHOR_IDENT")
    if author and git.attempt("var", "GIT_COMMITTER_IDENT"):
        yield Finding("ok", f"Commits will be by {author.rpartition('>')[0]}>")
    else:
        remedy = 'git config --global user.name "Your Name" && git config --global user.email you@example.com'
        yield Finding("error", f"git does not know who you are. Tell it: {remedy}")
    if not git.commit_id("HEAD"):
        yield Finding("error", 'There is no commit yet. Make the first: git add -A && git commit -m "Start"')


def _worktrees(git: Git) -> Iterator[Finding]:
    try:
        require_room_for_worktrees(worktrees_folder(git, "").parent)
    except EpcvError as error:
        yield Finding("warning", f"Planning, --jobs and --worktree will be refused. {error}")


def _checks(config: Config, root: Path) -> Iterator[Finding]:
    if not config.checks and config.allow_no_checks:
        yield Finding("warning", f"There are no checks, so nothing will be tested. Add `checks` to {CONFIG_FILE}.")
    elif not config.checks:
        yield Finding("error", NO_CHECKS)
    for check in config.checks:
        name = f"Check `{one_line(check.run)}`"
        if missing := _missing(check.run, root / check.cwd):
            yield Finding("error", f"{name}: {missing}, or correct the check in {CONFIG_FILE}.")
        else:
            yield Finding("ok", f"{name} (not run)")


def _missing(command: str, folder: Path) -> str | None:
    """Say what the command lacks, as far as can be told without running it."""
    if not folder.is_dir():
        return f"its folder {folder} does not exist. Create it"
    for program, *arguments in _simple_commands(command):
        if "/" in program and not shutil.which(folder / os.path.expanduser(program)):
            return f"{program} is missing or not executable. Create it"
        if "/" not in program and not shutil.which(program):
            return f"{program} is not on PATH. Install it"
        if module := _missing_module(program, arguments, folder):
            return f"{program} has no module {module}. Install it"
    return None


def _missing_module(program: str, arguments: list[str], folder: Path) -> str | None:
    """Return the module of a `python -m module` command, if that Python cannot find it."""
    is_python = re.fullmatch(r"python[\d.]*", Path(program).name)
    if not is_python or len(arguments) < 2 or arguments[0] != "-m":
        return None
    module = arguments[1].partition(".")[0]
    result = Runner().run([program, "-B", "-c", _FIND_MODULE, module], cwd=folder, timeout=30)
    return module if result.exit_code == 3 else None


def _simple_commands(command: str) -> Iterator[list[str]]:
    """Yield the words of each command in a shell line, for as long as they can be checked without running it."""
    for index, words in enumerate(_split_commands(command)):
        program = words[0]
        needs_a_shell = program in _SHELL_WORDS or re.search(r"[$`=*(<>]", program)
        may_be_built_earlier = index > 0 and "/" in program
        if needs_a_shell or may_be_built_earlier:
            return
        yield words


def _split_commands(command: str) -> list[list[str]]:
    """Split the first line of a shell command at `&&`, `;` and `|`. With `||`, no part is sure to be needed."""
    lexer = shlex.shlex(command.strip().partition("\n")[0], posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        return []
    if "||" in tokens:
        return []
    commands: list[list[str]] = [[]]
    for token in tokens:
        if token in ("&&", ";", "|"):
            commands.append([])
        elif commands[-1] or not _HARMLESS_ASSIGNMENT.match(token):
            commands[-1].append(token)
    return [words for words in commands if words]


def _server(local: bool) -> Finding:
    from epcv.server.api import Api
    from epcv.server.connection import check_users_server, find
    from epcv.server.home import Home

    try:
        server = find(local=local)
        if server and not server.embedded:
            check_users_server(server)
            return Finding("ok", f"Prefect server: {server.name}")
    except EpcvError as error:
        return Finding("error", str(error))
    home = Home()
    if server:
        with Api(server) as api:
            if api.healthy():
                return Finding("ok", f"epcv's own Prefect server is running at {server.ui_url}")
        return Finding("warning", f"epcv's own Prefect server does not answer; a run replaces it. See {home.log}")
    try:
        home.require_writable()
    except EpcvError as error:
        return Finding("error", str(error))
    return Finding("ok", "epcv's own Prefect server will start when a run needs it.")
