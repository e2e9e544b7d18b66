"""`epcv server`."""

from typing import Annotated

import typer

from epcv.cli.help import Command, Group
from epcv.cli.output import print_json, say

server_app = typer.Typer(cls=Group, help="Start, stop or show epcv's own Prefect server.", no_args_is_help=True)


@server_app.command(cls=Command)
def status(
    as_json: Annotated[bool, typer.Option("--json", help="For scripts; includes the password.")] = False,
) -> None:
    """Show whether the server is running, and where."""
    from epcv.server import embedded

    server = embedded.status()
    if as_json:
        fields = ("api_url", "ui_url", "auth")
        print_json({"running": bool(server)} | {name: getattr(server, name, None) for name in fields})
    elif server:
        say(f"The server is running at {server.ui_url} (open it: epcv ui; stop it: epcv server stop).")
    else:
        say("The server is not running. It starts when a command needs it, or with: epcv server start")


@server_app.command(cls=Command)
def start() -> None:
    """Start the server in the background, unless it is running."""
    from epcv.server import embedded

    embedded.ensure(say)


@server_app.command(cls=Command)
def stop() -> None:
    """Stop the server, and return once it has ended."""
    from epcv.server import embedded

    say("The server has stopped." if embedded.stop() else "The server is not running.")
