"""A Prefect process worker, with a thread beside it that notices the pool's dead runs."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any

import psutil
from prefect.client.schemas.objects import FlowRun
from prefect.utilities.processutils import command_to_string
from prefect.workers.process import ProcessJobConfiguration, ProcessWorker

from epcv.errors import Exit, Refused, ServiceError
from epcv.server.api import Api, Rejected
from epcv.team.deploy_options import require_pool_name
from epcv.team.slots import set_limit
from epcv.team.supervisor import Supervisor
from epcv.text import one_line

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


class _Worker(ProcessWorker):
    job_configuration = _Direct
    leaving = False

    @classmethod
    def __dispatch_key__(cls) -> str:
        """Its own, so as not to replace the process worker in Prefect's registry."""
        return "epcv-process"

    async def get_and_submit_flow_runs(self) -> list[FlowRun]:
        return [] if self.leaving else await super().get_and_submit_flow_runs()

    async def hand_back(self) -> None:
        """Ask each run's process to stop, and wait while it pushes its work."""
        self.leaving, asked = True, set[psutil.Process]()
        while self.is_setup and self.limiter.borrowed_tokens:
            for child in set(psutil.Process().children()) - asked:
                asked.add(child)
                with contextlib.suppress(psutil.Error):
                    child.terminate()
            await asyncio.sleep(0.2)


def run_worker(api: Api, pool: str, name: str | None, limit: int, dead_after: int, say: Callable[[str], None]) -> None:
    ensure_pool(api, pool)
    threading.Thread(target=Supervisor(api, pool, dead_after, say).watch, daemon=True).start()
    say(f"Taking runs from {pool}, {limit} at a time. Ctrl-C hands them back.")
    asyncio.run(_serve(pool, name or f"{socket.gethostname()}-{os.getpid()}", limit, say))


async def _serve(pool: str, name: str, limit: int, say: Callable[[str], None]) -> None:
    worker, asked_to_stop = _Worker(pool, name=name, limit=limit, prefetch_seconds=1), asyncio.Event()

    def stop() -> None:
        if asked_to_stop.is_set():
            os._exit(Exit.STOPPED)
        asked_to_stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    working, stopping = asyncio.create_task(worker.start(printer=say)), asyncio.create_task(asked_to_stop.wait())
    await asyncio.wait((working, stopping), return_when=asyncio.FIRST_COMPLETED)
    if stopping.done():
        say("Stopping, once every run has pushed its work. To leave at once, ask again.")
        await worker.hand_back()
        working.cancel()
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await working
    except Exception as error:
        raise ServiceError(f"The worker gave up: {one_line(str(error), 300)}\nStart it again.") from error
