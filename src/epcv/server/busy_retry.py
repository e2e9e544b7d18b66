"""Repeating a request inside the server while its database is busy.

SQLite refuses a transaction that reads and then writes if another has written meanwhile, and Prefect then answers 503.
On a busy server that can happen every time, so a repeated request takes the write lock before it reads.

Prefect's client counts 503s and lost connections together, so a count high enough for a busy database would have
it wait for hours for a server that is gone.
"""

import contextlib
import logging
from collections import deque
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from tenacity import AsyncRetrying, retry_if_result, stop_after_delay, wait_random

from epcv.server.prefect_internals import write_lock_first

_LOGGER = logging.getLogger(__name__)


class RepeatWhileBusy:
    """Middleware that repeats a request for up to `seconds` while the answer is 503."""

    def __init__(self, app: ASGIApp, seconds: float = 20) -> None:
        self._app = app
        self._seconds = seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = _Request(self._app, scope, receive, send)
        retrying = AsyncRetrying(
            retry=retry_if_result(lambda served: not served),
            wait=wait_random(0.02, 0.1),
            stop=stop_after_delay(self._seconds),
            retry_error_callback=lambda _: False,
        )
        if not await retrying(request.try_once):
            call = f"{scope['method']} {scope['path']}"
            _LOGGER.warning("Answered %s with 503 after %d tries: %s", call, request.tries, request.reason)
            await request.send_busy_answer()


class _Request:
    """One HTTP request, whose body is kept so that the application can be given it again."""

    def __init__(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        self._app = app
        self._scope = scope
        self._receive = receive
        self._send = send
        self._body: list[Message] = []
        self._unread: deque[Message] = deque()
        self._busy_answer: list[Message] = []
        self.tries = 0
        self.reason = "Prefect gave no reason."

    async def try_once(self) -> bool:
        """Pass the request to the application. Return False if it answered 503, which is then held back."""
        self._unread = deque(self._body)
        self._busy_answer = []
        self.tries += 1
        locking = write_lock_first() if self.tries > 1 else contextlib.nullcontext()
        try:
            with locking:
                await self._app(dict(self._scope), self._next_message, self._forward_unless_busy)
        except Exception as error:
            # Starlette raises the database's error again after answering.
            if not self._busy_answer:
                raise
            # The further lines have the statement and its values, which may be secret.
            self.reason = str(error).partition("\n")[0] or type(error).__name__
        return not self._busy_answer

    async def send_busy_answer(self) -> None:
        """Send the last 503 after all, and tell the client to ask again soon."""
        start = self._busy_answer[0]
        start["headers"] = [*start.get("headers", []), (b"retry-after", b"0.1")]
        for message in self._busy_answer:
            await self._send(message)

    async def _next_message(self) -> Message:
        if self._unread:
            return self._unread.popleft()
        message = await self._receive()
        self._body.append(message)
        return message

    async def _forward_unless_busy(self, message: Message) -> None:
        is_busy = message["type"] == "http.response.start" and message["status"] == HTTPStatus.SERVICE_UNAVAILABLE
        if is_busy or self._busy_answer:
            self._busy_answer.append(message)
        else:
            await self._send(message)
