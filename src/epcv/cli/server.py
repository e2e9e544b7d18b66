"""`epcv server` and `epcv ui`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from epcv.cli.output import print_json, say

server_app = typer.Typer(help="Start, stop or show epcv's own Prefect server.", no_args_is_help=True)


@server_app.command()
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


@server_app.command()
def start() -> None:
    """Start the server in the background, unless it is running."""
    from epcv.server import embedded

    embedded.ensure(say)


@server_app.command()
def stop() -> None:
    """Stop the server, and return once it has ended."""
    from epcv.server import embedded

    say("The server has stopped." if embedded.stop() else "The server is not running.")


def ui(
    local: Annotated[bool, typer.Option("--local", help="Use epcv's own server, whatever Prefect names.")] = False,
    browser: Annotated[bool, typer.Option(help="Open a browser, where there is one.")] = True,
) -> None:
    """Open the Prefect UI, to watch runs and answer gates."""
    from epcv.server.connection import connect
    from epcv.server.signin import write_page

    server = connect(local=local, say=say)
    address = server.page_url("runs")
    say(f"Address:  {address}")
    if server.embedded:
        say(f"Password: {server.auth}")
    if browser and _has_desktop():
        import webbrowser

        webbrowser.open(write_page(server).as_uri() if server.embedded and _browser_reads_files() else address)


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    on_a_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return on_a_mac or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))


def _browser_reads_files() -> bool:
    """One on another machine cannot, and a snap cannot read hidden folders."""
    elsewhere = any(name in os.environ for name in ("SSH_CONNECTION", "WSL_DISTRO_NAME", "REMOTE_CONTAINERS"))
    return not elsewhere and not any(Path("/snap/bin", name).exists() for name in ("firefox", "chromium"))
