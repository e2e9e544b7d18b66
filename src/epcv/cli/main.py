"""The `epcv` command."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from epcv.cli.commands import (
    amend,
    approve,
    ask,
    batch,
    check,
    clean,
    code,
    commit,
    demo,
    deploy,
    doctor,
    explore,
    finish,
    init,
    logs,
    overview,
    pause,
    plan,
    queue,
    reject,
    report,
    reset,
    resume,
    review,
    revise,
    run,
    server,
    skip,
    status,
    stop,
    sync,
    ui,
    verify,
    watch,
    worker,
)
from epcv.cli.help import Command, Group
from epcv.cli.loading import collect_seldom
from epcv.cli.output import say, warn
from epcv.cli.streams import prepare_streams
from epcv.errors import EpcvError, Exit, Refused, explain
from epcv.team.teammate import catch_up

# The groups of `epcv --help`, in its order.
GROUPS: dict[str, list[Callable[..., None]]] = {
    "Every day": [check.check, run.run, plan.plan, batch.batch, status.status, review.review],
    "Until it is merged": [finish.finish, sync.sync, watch.watch],
    "Answering a gate": [approve.approve, revise.revise, reject.reject, ask.ask],
    "Steering": [pause.pause, resume.resume, stop.stop, skip.skip, reset.reset, amend.amend, clean.clean],
    "Looking closer": [report.report, logs.logs, ui.ui],
    "Manual mode, one step at a time": [explore.explore, code.code, verify.verify, commit.commit],
    "With a team": [overview.overview, deploy.deploy, worker.worker, queue.queue],
    "Setting up": [init.init, doctor.doctor, demo.demo],
}
# These need not first fetch what workers have pushed.
_ABOUT_NO_CHANGE = ("check", "init", "doctor", "demo", "server", "ui", "deploy", "worker", "overview")
_IN_ANY_FOLDER = ("server",)

app = typer.Typer(cls=Group, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for group, commands in GROUPS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=group)(command)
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
    """Run the command, and turn any error into a message and an exit code."""
    collect_seldom()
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
