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
    event: Event
    subject: str
    body: str
    url: str

    def as_json(self) -> dict[str, str]:
        """`text` is the field that chat services' incoming webhooks read."""
        return asdict(self) | {"text": f"{self.subject}\n{self.body}\n{self.url}"}


def send(notice: Notice, target: str) -> None:
    """To an entry of `team.notify`. The error names no address, since a webhook's is its password."""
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
    if target.startswith("$") or "://" in target:
        if not (url := os.environ.get(target[1:], "").strip() if target.startswith("$") else target):
            raise ServiceError("that variable is not set")
        register_secret(url)
        with http_client(timeout=_SECONDS) as client:
            _require_success(client.post(url, json=notice.as_json()))
        return
    try:
        block = Block.load(target)
    except ValueError as error:
        raise ServiceError("this Prefect server has no such block") from error
    if isinstance(block, Webhook):
        _require_success(asyncio.run(block.call(dict(notice.as_json()))))
    elif notify := getattr(block, "notify", None):
        with getattr(block, "raise_on_failure", contextlib.nullcontext)():
            if inspect.iscoroutine(pending := notify(body=f"{notice.body}\n{notice.url}", subject=notice.subject)):
                asyncio.run(pending)
    else:
        raise ServiceError("it is neither a notification block nor a Webhook")


def _require_success(reply: httpx.Response) -> None:
    if not reply.is_success:
        raise ServiceError(f"it answered {reply.status_code}")
