"""`epcv worker`: a Prefect process worker, with a thread beside it that notices the pool's dead runs."""

import asyncio
import contextlib
import os
import signal
import socket
import threading
from collections.abc import Callable

import psutil
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker

from epcv.errors import Exit, Refused, ServiceError
from epcv.flows.client import Server, open_server
from epcv.flows.prefect_internals import has_runs, process_worker
from epcv.flows.slots import set_limit
from epcv.flows.supervisor import Supervisor
from epcv.server.api import Api
from epcv.team.deploy_options import require_pool_name
from epcv.text import one_line

AGENT_CALLS = 4


def ensure_pool(server: Server, name: str, agent_calls: int | None = None) -> int:
    """Make the pool if it is missing, and return its limit on agent calls."""
    require_pool_name(name)
    # Prefect's own command may look this up online.
    template = ProcessWorker.get_default_base_job_template()
    with server.client() as client:
        try:
            pool = client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))
        except ObjectAlreadyExists:
            pool = client.read_work_pool(name)
    if pool.type != "process":
        raise Refused(f"{name} is a {pool.type} pool, and epcv needs a process pool. Give another with --pool.")
    return set_limit(server, name, agent_calls, AGENT_CALLS)


def run_worker(api: Api, pool: str, name: str | None, limit: int, dead_after: int, say: Callable[[str], None]) -> None:
    """Take runs from a pool of the command's server, until a signal asks the worker to stop."""
    name = name or f"{socket.gethostname()}-{os.getpid()}"
    with open_server(api.connection) as server:
        ensure_pool(server, pool)
        threading.Thread(target=Supervisor(server, pool, dead_after, say).watch, daemon=True).start()
        say(f"Taking runs from {pool}, {limit} at a time. Ctrl-C hands them back.")
        asyncio.run(_serve(pool, name, limit, say))


async def _serve(pool: str, name: str, limit: int, say: Callable[[str], None]) -> None:
    asked_to_stop = _stop_signal()
    worker = process_worker(pool, name, limit, is_stopping=asked_to_stop.is_set)
    working = asyncio.create_task(worker.start(printer=say))
    stopping = asyncio.create_task(asked_to_stop.wait())
    await asyncio.wait((working, stopping), return_when=asyncio.FIRST_COMPLETED)
    if stopping.done():
        say("Stopping, once every run has pushed its work. To leave at once, ask again.")
        await _hand_back_runs(worker)
        working.cancel()
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await working
    except Exception as error:
        raise ServiceError(f"The worker gave up: {one_line(str(error), 300)}\nStart it again.") from error


def _stop_signal() -> asyncio.Event:
    """Return an event that the first SIGINT or SIGTERM sets. A second one ends the process at once."""
    received = asyncio.Event()

    def handle() -> None:
        if received.is_set():
            os._exit(Exit.STOPPED)
        received.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, handle)
    return received


async def _hand_back_runs(worker: ProcessWorker) -> None:
    """Ask each run's process to stop, and wait while it pushes its work."""
    asked: set[psutil.Process] = set()
    while has_runs(worker):
        for child in set(psutil.Process().children()) - asked:
            asked.add(child)
            with contextlib.suppress(psutil.Error):
                child.terminate()
        await asyncio.sleep(0.2)
