"""What the server package relies on in Prefect that Prefect does not document. Check it when Prefect is upgraded.

The flows have their own list, `epcv.flows.prefect_internals`. This one is apart because the server lies below the
flows, and because commands that start without Prefect import it: each function imports only what it needs.
`tests/server/test_prefect_internals.py` has a test for each entry of both.
"""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from starlette.types import ASGIApp

UI_PASSWORD_KEY = "prefect-password"
"""Where the UI keeps its password, in the browser's local storage."""
_LOCK_FIRST = ContextVar("lock_first", default=False)


def answer_keys(pause_key: str) -> list[str]:
    """Return the keys of the flow run inputs that may hold the answer to a pause, or to a suspension."""
    return [f"paused-{pause_key}-response", f"suspended-{pause_key}-response"]


def analytics_notice_file(prefect_home: Path) -> Path:
    """Return the file without which Prefect's client says that it collects usage data, although analytics are off."""
    return prefect_home / ".sdk_telemetry" / "notice_shown"


def block_types_memo_file(prefect_home: Path) -> Path:
    """Return the file in which the server notes that it has registered its block types, so as not to do it again."""
    return prefect_home / "memo_store.toml"


def ignore_proxies() -> None:
    """Keep Prefect's API clients from reading the proxy variables, which child processes still need.

    NO_PROXY is not enough: httpx refuses to make any client while a variable names a proxy that it cannot use.
    """
    from prefect.client.base import PrefectHttpxAsyncClient, PrefectHttpxSyncClient

    for client in (PrefectHttpxAsyncClient, PrefectHttpxSyncClient):
        client.__init__ = functools.partialmethod(client.__init__, trust_env=False)  # type: ignore[method-assign,assignment]


async def migrate_database() -> None:
    """Create the server's database, or bring it up to date."""
    from prefect.server.database import provide_database_interface

    await provide_database_interface().create_db()


def server_app() -> "ASGIApp":
    """Return Prefect's API and UI as an application, which epcv wraps and serves on a socket of its own."""
    from prefect.server.api.server import create_app

    return create_app(final=True)


@contextlib.contextmanager
def write_lock_first() -> Iterator[None]:
    """Have each SQLite transaction in this block begin by waiting for the write lock, as state changes do."""
    _wrap_transactions()
    token = _LOCK_FIRST.set(True)
    try:
        yield
    finally:
        _LOCK_FIRST.reset(token)


@functools.cache
def _wrap_transactions() -> None:
    from prefect.server.database.configurations import AioSqliteConfiguration

    begin = AioSqliteConfiguration.begin_transaction

    def begin_transaction(self: AioSqliteConfiguration, session: Any, with_for_update: bool = False) -> Any:
        return begin(self, session, with_for_update=with_for_update or _LOCK_FIRST.get())

    AioSqliteConfiguration.begin_transaction = begin_transaction  # type: ignore[method-assign]
