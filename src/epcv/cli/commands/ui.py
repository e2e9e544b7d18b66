"""`epcv ui`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from epcv.cli.output import say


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

        if server.embedded and _browser_reads_files():
            address = write_page(server).as_uri()
        webbrowser.open(address)


def _has_desktop() -> bool:
    """Return whether there is a desktop. Without one, Python would start a text browser in this terminal."""
    on_a_mac = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return on_a_mac or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))


def _browser_reads_files() -> bool:
    """Return whether the browser can open the sign-in page, which is a file.

    A browser on another machine cannot, and a snap cannot read hidden folders.
    """
    elsewhere = any(name in os.environ for name in ("SSH_CONNECTION", "WSL_DISTRO_NAME", "REMOTE_CONTAINERS"))
    return not elsewhere and not any(Path("/snap/bin", name).exists() for name in ("firefox", "chromium"))
