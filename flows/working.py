"""A Prefect process worker, with a thread beside it that notices the pool's dead runs."""

import asyncio
import contextlib
import os
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any

from prefect.utilities.processutils import command_to_string, setup_signal_handlers_worker
from prefect.workers.process import ProcessJobConfiguration, ProcessWorker

from epcv.errors import Refused
from epcv.server.api import Api, Rejected
from epcv.team.slots import set_limit
from epcv.team.supervisor import Supervisor
from epcv.team.wishes import require_pool_name

AGENT_CALLS = 4


class _Direct(ProcessJobConfiguration):
    """With no command set, Prefect starts further processes to fetch a flow's code, which here is installed."""

    def prepare_for_flow_run(self, *args: Any, **kwargs: Any) -> None:
        self.command = self.command or command_to_string([sys.executable, "-P", "-m", "prefect.engine"])
        super().prepare_for_flow_run(*args, **kwargs)


def ensure_pool(api: Api, name: str, agent_calls: int | None = None) -> int:
    """Returns its limit on agent calls. Prefect's own command may look the pool's template up online."""
    require_pool_name(name)
    template = ProcessWorker.get_default_base_job_template()
    try:
        api.request("POST", "/work_pools/", {"name": name, "type": "process", "base_job_template": template})
    except Rejected as error:
        if error.status != 409:
            raise
        if (kind := api.request("GET", f"/work_pools/{name}")["type"]) != "process":
            raise Refused(
                f"{name} is a {kind} pool, and epcv needs a process pool. Give another with --pool."
            ) from error
    return set_limit(api, name, agent_calls, AGENT_CALLS)


def run_worker(api: Api, pool: str, name: str | None, limit: int, dead_after: int, say: Callable[[str], None]) -> None:
    ensure_pool(api, pool)
    threading.Thread(target=Supervisor(api, pool, dead_after, say).watch, daemon=True).start()
    say(f"Taking runs from {pool}, {limit} at a time. Ctrl-C hands them back.")
    setup_signal_handlers_worker(os.getpid(), "the worker", say)

    async def serve() -> None:
        worker = ProcessWorker(
            pool, name=name or f"{socket.gethostname()}-{os.getpid()}", limit=limit, prefetch_seconds=1
        )
        worker.job_configuration = _Direct
        await worker.start(printer=say)

    with contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(serve())
