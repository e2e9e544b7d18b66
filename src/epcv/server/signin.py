"""Signing a browser in to the embedded server without typing.

A page in a private file posts the password, so that it is in no address and on no command line.
"""

import base64
import hmac
import html
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from epcv.files import write_atomically
from epcv.server.address import Connection
from epcv.server.home import Home

PATH = "/epcv/sign-in"


def write_page(connection: Connection) -> Path:
    path = Home().server / "sign-in.html"
    page = (
        '<!doctype html><meta charset="utf-8"><title>epcv</title>'
        f'<form method="post" action="{html.escape(connection.ui_url)}{PATH}" enctype="text/plain">'
        f'<input type="hidden" name="auth" value="{html.escape(connection.auth or "")}">'
        "<button>Open Prefect</button></form><script>document.forms[0].submit()</script>"
    )
    write_atomically(path, page.encode(), mode=0o600)
    return path


class SignIn:
    """Stores the password where Prefect's UI keeps it, for a browser that has just sent it."""

    def __init__(self, app: ASGIApp, auth: str) -> None:
        self._app, self._auth = app, auth.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != PATH:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        short = int(request.headers.get("content-length", 10**6)) < 1000
        if short and hmac.compare_digest((await request.body()).strip(), b"auth=" + self._auth):
            stored = base64.b64encode(self._auth).decode()
            script = f'localStorage.setItem("prefect-password", "{stored}"); location.replace("/v2/runs")'
            reply = HTMLResponse(f"<!doctype html><script>{script}</script>", headers={"Cache-Control": "no-store"})
        else:
            reply = HTMLResponse("This sign-in page is out of date. Run: epcv ui", 403)
        return await reply(scope, receive, send)
