"""The flow run's own line to its Prefect server."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field

from prefect import runtime

from epcv.errors import EpcvError, Exit, ServiceError
from epcv.run.context import Run
from epcv.server import embedded
from epcv.server.api import Api
from epcv.server.connection import find
from epcv.server.runs import register_run

# Together these end a run within two minutes of losing its server.
_PATIENCE, _TIME_TO_STOP = 50, 25
_LOOK_EVERY = 2


@dataclass
class Link:
    api: Api
    flow_run_id: str
    artifacts: dict[str, str] = field(default_factory=dict)
    progress_published: float = 0

    @property
    def run_url(self) -> str:
        return self.api.connection.run_url(self.flow_run_id)


_LINK: ContextVar[Link] = ContextVar("link")
link = _LINK.get


def server() -> Api:
    if not (connection := find()):
        raise ServiceError("The Prefect server has gone.")
    return Api(connection)


@contextlib.contextmanager
def linked(run: Run) -> Iterator[Link]:
    """While this lasts, a cancellation in the UI or a lost server interrupts the run."""
    flow_run_id, ended = str(runtime.flow_run.id), threading.Event()
    # A worker's run may go on elsewhere after this process, so here its end says nothing. Its beat is listened to.
    if not run.options.on_worker:
        register_run(flow_run_id)
    with server() as api:
        connection = api.connection
        run.watchdog.tell(connection=asdict(connection), flow_run_id=flow_run_id)
        token = _LINK.set(Link(api, flow_run_id))
        threading.Thread(
            target=_monitor, args=(run, Api(connection, timeout=10), flow_run_id, ended), daemon=True
        ).start()
        try:
            yield link()
        finally:
            ended.set()
            _LINK.reset(token)


def _monitor(run: Run, api: Api, flow_run_id: str, ended: threading.Event) -> None:
    with api:
        trouble = _watch(run, api, flow_run_id, ended)
    if trouble:
        run.runner.interrupt(trouble)
        # Prefect's client would go on retrying for minutes. The work is put away well before this.
        time.sleep(_TIME_TO_STOP)
        run.display.warn(f"{trouble} Nothing is lost: the same command continues.")
        run.display.close()
        os._exit(Exit.STOPPED)


def _watch(run: Run, api: Api, flow_run_id: str, ended: threading.Event) -> str | None:
    silent = 0.0
    while not ended.wait(_LOOK_EVERY):
        asked = time.monotonic()
        try:
            found = api.flow_run(flow_run_id)
        except ServiceError as error:
            if api.connection.embedded:
                with contextlib.suppress(EpcvError, OSError):
                    embedded.ensure(run.display.say)
            silent += _LOOK_EVERY + min(time.monotonic() - asked, 20)
            if silent > _PATIENCE:
                return str(error)
            continue
        silent = 0
        if not found:
            return "Prefect no longer knows this run: it was deleted, or the database was lost."
        if found["state_type"] in ("CANCELLING", "CANCELLED", "CRASHED") and not ended.is_set():
            run.runner.interrupt("Cancelled in Prefect.")
    return None
