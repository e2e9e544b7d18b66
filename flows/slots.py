"""The pool-wide limit on agent calls: a global concurrency limit, whose leases free a dead worker's slots."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from uuid import UUID

from prefect.client.schemas.responses import ConcurrencyLimitWithLeaseResponse
from prefect.exceptions import ObjectNotFound
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random

from epcv.errors import ServiceError
from epcv.flows.client import FEW_RETRIES, Server
from epcv.server.api import Rejected
from epcv.workspace.process.runner import Runner

_LEASE_SECONDS = 120


def limit_name(pool: str) -> str:
    return f"{pool}-agent-calls"


def set_limit(server: Server, pool: str, calls: int | None, default: int) -> int:
    """Set the pool's limit to `calls`, and return it. Without `calls`, a limit that exists stays as it is."""
    with server.client() as client:
        if not calls:
            with contextlib.suppress(ObjectNotFound):
                return client.read_global_concurrency_limit_by_name(limit_name(pool)).limit
        limit = calls or default
        client.upsert_global_concurrency_limit_by_name(limit_name(pool), limit)
    return limit


@contextlib.contextmanager
def agent_slot(
    server: Server, pool: str, check: Callable[[], None], runner: Runner, say: Callable[[str], None]
) -> Iterator[None]:
    """Wait for a free slot, and hold it. `check` may raise to end the wait, and so does an interrupted runner.

    Prefect's `concurrency` context cannot be interrupted while it waits, and fails the work that it guards if the
    slot cannot be given back. So this uses the lease calls beneath it.
    """
    lease = _wait_for_lease(server, limit_name(pool), check, runner, say)
    # A lease that is neither renewed nor released only expires.
    server = server.with_retries(FEW_RETRIES)
    released = threading.Event()
    threading.Thread(target=_keep_renewed, args=(server, lease, released), daemon=True).start()
    try:
        yield
    finally:
        released.set()
        with contextlib.suppress(ServiceError), server.client() as client:
            client.release_concurrency_slots_with_lease(lease)


def _wait_for_lease(
    server: Server, limit: str, check: Callable[[], None], runner: Runner, say: Callable[[str], None]
) -> UUID:
    def take_lease() -> UUID:
        check()
        with server.client() as client:
            reply = client.increment_concurrency_slots_with_lease([limit], 1, "concurrency", _LEASE_SECONDS)
        return ConcurrencyLimitWithLeaseResponse.model_validate(reply.json()).lease_id

    def say_once(tries: RetryCallState) -> None:
        if tries.attempt_number == 1:
            say(f"Waiting for one of the pool's agent calls to end ({limit}).")

    retrying = Retrying(
        retry=retry_if_exception(_is_full),
        wait=wait_random(0.5, 2),
        before_sleep=say_once,
        sleep=lambda seconds: runner.wait_until(time.time() + seconds),
    )
    return retrying(take_lease)


def _is_full(error: BaseException) -> bool:
    return isinstance(error, Rejected) and error.status == HTTPStatus.LOCKED


def _keep_renewed(server: Server, lease: UUID, released: threading.Event) -> None:
    while not released.wait(_LEASE_SECONDS / 4):
        with contextlib.suppress(ServiceError), server.client() as client:
            client.renew_concurrency_lease(lease, _LEASE_SECONDS)
