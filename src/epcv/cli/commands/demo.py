"""`epcv demo`: a real run on a copy of an example project, with a scripted agent."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epcv.cli.output import is_terminal, say
from epcv.errors import Exit, Refused

if TYPE_CHECKING:
    from epcv.workspace.git.commands import Git

REQUEST = "Report spending by category"
KEY = "DEMO-1"
# The demo's commits need nothing from the user's git settings, and meet none of their hooks or keys.
_GIT_SETTINGS = {
    "user.name": "epcv demo",
    "user.email": "demo@example.com",
    "commit.gpgsign": "false",
    "core.hooksPath": ".git/hooks",
    "core.autocrlf": "false",
    "core.excludesFile": os.devnull,
    "epcv.demo": "true",
}


def demo(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve the gates without asking.")] = False,
    folder: Annotated[Path | None, typer.Option(help="A new or empty folder, or an earlier demo to continue.")] = None,
) -> None:
    """Watch a change go from request to commits in an example project. Needs no key or network."""
    git = prepare(folder)
    approves = yes or not is_terminal()
    say(f'Demo: "{REQUEST}", in a small expense tracker at {git.root}')
    say("The flows, gates, tests and commits are real. The model's replies are scripted: no model is called.")
    say("The first attempt at task 02 has a bug, so that you see the tests catch it and a fix round correct it.")
    arguments = ["run", REQUEST, "--id", KEY, "--local"]
    if approves:
        say("The demo approves its own gates.\n")
        arguments.append("--yes")
    else:
        say("You answer the gates. Revising gets the same reply.\n")

    code = _run_epcv(git.root, *arguments)

    say(f"\n$ git log --oneline\n{git('log', '--oneline', '--no-decorate')}\n")
    say(f"The project is in {git.root}; its plan and reports are under .agents/changes/.")
    if code == Exit.DONE:
        say("The model's replies were scripted. To use a real agent, in your own repository: epcv init")
    elif code != Exit.FAILED:
        say(f"To continue: epcv demo --folder {shlex.quote(str(git.root))}")
    if code in (Exit.DONE, Exit.FAILED):
        say(f"\n$ epcv review {KEY}")
        _run_epcv(git.root, "review", KEY)
    raise typer.Exit(code)


def prepare(folder: Path | None) -> "Git":
    """Create the demo's repository in `folder`, or in a temporary one. An earlier demo's is used as it is."""
    from epcv.workspace.git.commands import Git

    if not shutil.which("git"):
        raise Refused("The demo needs git, which is not on PATH.")
    try:
        folder = folder or Path(tempfile.mkdtemp(prefix="epcv-demo-"))
        git = Git(folder.expanduser().resolve())
        if (git.root / ".git").is_dir() and git.setting("epcv.demo", "--local") and git.commit_id("HEAD"):
            return git
        if git.root.exists() and any(git.root.iterdir()):
            raise Refused(f"{git.root} is not empty. Give --folder a new or empty folder, or leave it out.")
        _copy_example(git.root)
    except OSError as error:
        raise Refused(f"The demo's folder cannot be made: {error}. Name another with --folder.") from error
    git("init", "-q", "-b", "main", "--template=")
    for name, value in _GIT_SETTINGS.items():
        git("config", name, value)
    git("add", "-A")
    git("commit", "-q", "-m", "List and total expenses")
    return git


def _copy_example(root: Path) -> None:
    import epcv.examples

    examples = Path(epcv.examples.__file__).resolve().parent
    # File by file, so that the copy is writable where the package is not.
    for source in (examples / "tally").rglob("*"):
        if source.is_file() and "__pycache__" not in source.parts:
            target = root / source.relative_to(examples / "tally")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)
    checks = json.dumps([f"{python} -m unittest"], ensure_ascii=False)
    agent = json.dumps([sys.executable, str(examples / "scripted_agent" / "agent.py"), python], ensure_ascii=False)
    (root / ".gitignore").write_text("__pycache__/\n")
    (root / "epcv.toml").write_text(f'checks = {checks}\n\n[agent]\nkind = "command"\ncommand = {agent}\n', "utf-8")


def _run_epcv(root: Path, *arguments: str) -> int:
    """Run epcv and return its exit code.

    This avoids the Runner: the run needs this terminal, and ends its own children.
    """
    command = [sys.executable, "-P", "-m", "epcv", *arguments]
    with subprocess.Popen(command, cwd=root) as run, contextlib.ExitStack() as undo:
        # A terminal sends Ctrl-C to both processes.
        handlers = {signal.SIGINT: lambda *_: None, signal.SIGTERM: lambda *_: run.terminate()}
        for number, handler in handlers.items():
            previous = signal.signal(number, handler)
            undo.callback(signal.signal, number, previous)
        code = run.wait()
    return code if code >= 0 else Exit.STOPPED
