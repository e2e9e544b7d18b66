"""SQLite refuses a write while another is under way, and Prefect answers 503. This asks again, in the server.

Prefect's client counts 503s and lost connections together, so a count high enough for a busy database would have
it wait for hours for a server that is gone.
"""

import asyncio
import random
import time
from collections import deque

from starlette.types import ASGIApp, Message, Receive, Scope, Send


class RepeatWhileBusy:
    def __init__(self, app: ASGIApp, seconds: float = 10) -> None:
        self._app, self._seconds = app, seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received: list[Message] = []
        deadline = time.monotonic() + self._seconds
        while await self._was_busy(scope, receive, send, received, last=time.monotonic() >= deadline):
            await asyncio.sleep(random.uniform(0.02, 0.1))
        return None

    async def _was_busy(self, scope: Scope, receive: Receive, send: Send, received: list[Message], last: bool) -> bool:
        """One try. Its answer is withheld if it is a 503, unless this is the last."""
        unread, busy = deque(received), False

        async def replay() -> Message:
            if unread:
                return unread.popleft()
            received.append(await receive())
            return received[-1]

        async def forward(message: Message) -> None:
            nonlocal busy
            if message["type"] == "http.response.start" and message["status"] == 503:
                busy = True
                message["headers"] = [*message.get("headers", []), (b"retry-after", b"0.1")]
            if last or not busy:
                await send(message)

        try:
            await self._app(dict(scope), replay, forward)
        except Exception:
            # Starlette raises the database's error again after answering.
            if not busy:
                raise
        return busy and not last
