"""The `epcv` command."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from epcv.cli import demo, finish, reading, running, server, setup, steering, team
from epcv.cli.output import say, warn
from epcv.cli.streams import prepare_streams
from epcv.errors import EpcvError, Exit, Refused, explain
from epcv.team.teammate import catch_up

GROUPS: dict[str, list[Callable[..., None]]] = {
    "Every day": [running.run, running.plan, running.batch, reading.status, finish.finish],
    "Answering a gate": [steering.approve, steering.revise, steering.reject],
    "Steering": [steering.pause, running.resume, steering.stop, steering.skip, steering.reset, running.amend],
    "Looking closer": [reading.report, reading.logs, server.ui],
    "One phase by hand": [running.explore, running.code, running.verify, running.commit],
    "With a team": [team.deploy, team.worker, team.queue],
    "Setting up": [setup.init, setup.doctor, demo.demo],
}
_ABOUT_NO_CHANGE = ("init", "doctor", "demo", "server", "ui", "deploy", "worker")
_IN_ANY_FOLDER = ("server",)

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for group, commands in GROUPS.items():
    for command in commands:
        app.command(rich_help_panel=group)(command)
app.add_typer(server.server_app, name="server", rich_help_panel="Setting up")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"epcv {version('epcv')}")
        raise typer.Exit


@app.callback()
def epcv(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Take a change request to verified git commits, with the coding agent you already have."""
    if "--help" in sys.argv or context.invoked_subcommand in _IN_ANY_FOLDER:
        return
    folder = _current_folder()
    if context.invoked_subcommand not in _ABOUT_NO_CHANGE:
        catch_up(folder, warn)


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError as error:
        raise Refused("The current folder no longer exists. Change to one that does, with cd.") from error


def _ensure_home_has_a_name() -> None:
    """Name a missing folder as HOME for a user who has none, because Prefect's import fails without a name."""
    if os.path.expanduser("~") == "~":
        os.environ["HOME"] = "/nonexistent"


def main() -> None:
    prepare_streams()
    _ensure_home_has_a_name()
    try:
        app(prog_name="epcv")
    except Exception as error:
        if os.environ.get("EPCV_DEBUG"):
            raise
        warn(explain(error))
        _drop_unwritable_output()
        sys.exit(error.exit_code if isinstance(error, EpcvError) else Exit.STOPPED)


def _drop_unwritable_output() -> None:
    """Discard output that a full disk did not take. Python would try it again at exit, and change the exit code."""
    try:
        sys.stdout.flush()
    except OSError:
        with contextlib.suppress(OSError):
            sys.stdout.close()
