"""What a run needs, looked at one by one. Nothing is changed, and no server is started."""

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
_FIND_MODULE = "import importlib.util, sys; sys.exit(3 * (not importlib.util.find_spec(sys.argv[1])))"


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    """An error blocks a run."""
    message: str


AgentExam = Callable[[Config, Path], list[Finding]]


def examine(start: Path, agents: AgentExam, *, local: bool = False) -> Iterator[Finding]:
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
    said = Runner().run(["git", "--version"], cwd=start, timeout=30)
    if not said.ok or not (version := re.search(r"(\d+)\.(\d+)[.\d]*", said.stdout)):
        return Finding("error", f"git is not on PATH, or does not run. {remedy}")
    if (int(version[1]), int(version[2])) < OLDEST_GIT:
        return Finding("error", f"git {version[0]} is too old. {remedy}")
    return Finding("ok", f"git {version[0]}")


def _repository(git: Git) -> Iterator[Finding]:
    code, _, complaint = git.execute("rev-parse", "--git-dir")
    if code:
        yield Finding("error", f"git cannot use {git.root}: {one_line(complaint, 400)}")
        return
    yield Finding("ok", f"Repository: {git.root}")
    if (author := git.attempt("var", "GIT_AUTHOR_IDENT")) and git.attempt("var", "GIT_COMMITTER_IDENT"):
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
    """What the command lacks, as far as can be told without running it."""
    if not folder.is_dir():
        return f"its folder {folder} does not exist. Create it"
    for program, *arguments in _simple_commands(command):
        if "/" in program and not shutil.which(folder / os.path.expanduser(program)):
            return f"{program} is missing or not executable. Create it"
        if "/" not in program and not shutil.which(program):
            return f"{program} is not on PATH. Install it"
        if re.fullmatch(r"python[\d.]*", Path(program).name) and arguments[:1] == ["-m"] and arguments[1:]:
            probe = [program, "-B", "-c", _FIND_MODULE, module := arguments[1].partition(".")[0]]
            if Runner().run(probe, cwd=folder, timeout=30).exit_code == 3:
                return f"{program} has no module {module}. Install it"
    return None


def _simple_commands(command: str) -> Iterator[list[str]]:
    """Each command's words, up to the first that only a shell can follow or that may be made by an earlier one."""
    lexer = shlex.shlex(command.strip().partition("\n")[0], posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:
        return
    if "||" in tokens:
        return
    commands: list[list[str]] = [[]]
    for token in tokens:
        if token in ("&&", ";", "|"):
            commands.append([])
        elif commands[-1] or not re.match(r"(?!PATH=|PYTHONPATH=)\w+=[^$`]*$", token):
            commands[-1].append(token)
    for index, words in enumerate(filter(None, commands)):
        if words[0] in _SHELL_WORDS or re.search(r"[$`=*(<>]", words[0]) or (index and "/" in words[0]):
            return
        yield words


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
