"""Sending a notice through a Prefect notification block, or to a webhook."""

import asyncio
import contextlib
import inspect
import os
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import asdict, dataclass
from threading import Thread

import httpx
from prefect.blocks.core import Block
from prefect.blocks.webhook import Webhook

from epcv.config.team import Event
from epcv.errors import EpcvError, ServiceError
from epcv.proxies import http_client
from epcv.workspace.masking import register_secret

_SECONDS = 30


@dataclass(frozen=True)
class Notice:
    """A message about one event of a run, with a link to the run."""

    event: Event
    subject: str
    body: str
    url: str
    repository: str = ""
    read_url: str = ""
    """The page that is to be read: what a gate shows, a review or a digest."""

    @property
    def text(self) -> str:
        """The body, with the links."""
        if not self.read_url:
            return f"{self.body}\n{self.url}"
        return f"{self.body}\nRead: {self.read_url}\nThe run: {self.url}"

    def as_json(self) -> dict[str, str]:
        """Return the body for a webhook. `text` is the field that chat services read."""
        return asdict(self) | {"text": f"{self.subject}\n{self.text}"}


def send(notice: Notice, target: str) -> None:
    """Send a notice to an entry of `team.notify`.

    The error names no address, because a webhook's address is its password.
    """
    sent: Future[None] = Future()

    def deliver() -> None:
        try:
            _deliver(notice, target)
            sent.set_result(None)
        except Exception as error:
            sent.set_exception(error)

    # Blocks have no time-out of their own.
    Thread(target=copy_context().run, args=(deliver,), daemon=True).start()
    try:
        sent.result(_SECONDS)
    except Exception as error:
        name = httpx.URL(target).host if "://" in target else target
        reason = str(error).rstrip(".") if isinstance(error, EpcvError) else type(error).__name__
        raise ServiceError(f"The notification to {name} was not sent: {reason}.") from error


def _deliver(notice: Notice, target: str) -> None:
    """Send a notice to a URL in an environment variable, to a URL, or through a block."""
    if target.startswith("$"):
        url = os.environ.get(target[1:], "").strip()
        if not url:
            raise ServiceError("that variable is not set")
        _post(notice, url)
    elif "://" in target:
        _post(notice, target)
    else:
        _send_through_block(notice, target)


def _post(notice: Notice, url: str) -> None:
    register_secret(url)
    with http_client(timeout=_SECONDS) as client:
        _require_success(client.post(url, json=notice.as_json()))


def _send_through_block(notice: Notice, name: str) -> None:
    try:
        block = Block.load(name)
    except ValueError as error:
        raise ServiceError("this Prefect server has no such block") from error
    if isinstance(block, Webhook):
        _require_success(asyncio.run(block.call(dict(notice.as_json()))))
        return
    notify = getattr(block, "notify", None)
    if not notify:
        raise ServiceError("it is neither a notification block nor a Webhook")
    raising_on_failure = getattr(block, "raise_on_failure", contextlib.nullcontext)
    with raising_on_failure():
        result = notify(body=notice.text, subject=notice.subject)
        if inspect.iscoroutine(result):
            asyncio.run(result)


def _require_success(reply: httpx.Response) -> None:
    if not reply.is_success:
        raise ServiceError(f"it answered {reply.status_code}")
