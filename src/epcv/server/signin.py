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
from epcv.server.prefect_internals import UI_PASSWORD_KEY

PATH = "/epcv/sign-in"
_LONGEST_BODY = 1000


def write_page(connection: Connection) -> Path:
    """Write the private page that signs a browser in, and return its path."""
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
    """Middleware that stores the password where Prefect's UI keeps it, for a browser that has just sent it."""

    def __init__(self, app: ASGIApp, auth: str) -> None:
        self._app = app
        self._auth = auth.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != PATH:
            await self._app(scope, receive, send)
            return
        if await self._has_password(Request(scope, receive)):
            reply = self._page_that_stores_password()
        else:
            reply = HTMLResponse("This sign-in page is out of date. Run: epcv ui", 403)
        await reply(scope, receive, send)

    async def _has_password(self, request: Request) -> bool:
        length = request.headers.get("content-length")
        if length is None or int(length) >= _LONGEST_BODY:
            return False
        body = await request.body()
        return hmac.compare_digest(body.strip(), b"auth=" + self._auth)

    def _page_that_stores_password(self) -> HTMLResponse:
        stored = base64.b64encode(self._auth).decode()
        script = f'localStorage.setItem("{UI_PASSWORD_KEY}", "{stored}"); location.replace("/v2/runs")'
        return HTMLResponse(f"<!doctype html><script>{script}</script>", headers={"Cache-Control": "no-store"})
