"""The pool-wide limit on agent calls: a global concurrency limit, whose leases free a dead worker's slots."""

import contextlib
import itertools
import random
import threading
import time
from collections.abc import Callable, Iterator

from epcv.errors import ServiceError
from epcv.server.api import Api, Rejected
from epcv.workspace.process.runner import Runner

_LEASE = 120
_LIMITS = "/v2/concurrency_limits"
_FULL = 423


def limit_name(pool: str) -> str:
    return f"{pool}-agent-calls"


def set_limit(api: Api, pool: str, calls: int | None, default: int) -> int:
    """Without `calls`, a limit that exists stays as it is."""
    path = f"{_LIMITS}/{limit_name(pool)}"
    try:
        limit = int(api.request("GET", path)["limit"])
    except Rejected:
        limit = calls or default
        api.request("POST", f"{_LIMITS}/", {"name": limit_name(pool), "limit": limit})
    if calls and calls != limit:
        api.request("PATCH", path, {"limit": calls})
    return calls or limit


@contextlib.contextmanager
def agent_slot(
    api: Api, pool: str, check: Callable[[], None], runner: Runner, say: Callable[[str], None]
) -> Iterator[None]:
    """Prefect's own `concurrency` cannot be interrupted while it waits. Here `check` may raise to end the wait."""
    wanted = {"names": [limit_name(pool)], "slots": 1, "mode": "concurrency", "lease_duration": _LEASE}
    for tries in itertools.count():
        check()
        try:
            lease = api.request("POST", f"{_LIMITS}/increment-with-lease", wanted)["lease_id"]
            break
        except Rejected as error:
            if error.status != _FULL:
                raise
        if not tries:
            say(f"Waiting for one of the pool's agent calls to end ({limit_name(pool)}).")
        runner.wait_until(time.time() + random.uniform(0.5, 2))
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(_LEASE / 4):
            with contextlib.suppress(ServiceError):
                api.request("POST", f"{_LIMITS}/leases/{lease}/renew", {"lease_duration": _LEASE})

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        with contextlib.suppress(ServiceError):
            api.request("POST", f"{_LIMITS}/decrement-with-lease", {"lease_id": lease})
