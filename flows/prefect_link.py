"""A flow run's link to its Prefect server, and the thread that interrupts the run if it is cancelled or cut off."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from uuid import UUID

from prefect import runtime
from prefect.client.schemas.objects import StateType

from epcv.errors import EpcvError, Exit, ServiceError
from epcv.flows.client import UNKNOWN_RUN, Server, open_server
from epcv.run.context import Run
from epcv.server import embedded
from epcv.server.address import Connection
from epcv.server.runs import register_run

# Together these two end a run within two minutes of losing its server.
_SECONDS_WITHOUT_SERVER = 50
_SECONDS_TO_STOP = 25
_POLL_SECONDS = 2
_ENDED_FROM_OUTSIDE = (StateType.CANCELLING, StateType.CANCELLED, StateType.CRASHED)


@dataclass
class Link:
    """The server, this flow run's id on it, and what the run has published there."""

    server: Server
    flow_run_id: str
    artifacts: dict[str, UUID] = field(default_factory=dict)
    progress_published: float = 0

    @property
    def run_url(self) -> str:
        return self.server.connection.run_url(self.flow_run_id)

    @property
    def review_url(self) -> str:
        """The address of the change's review, or nothing if this run has published none."""
        if "review" not in self.artifacts:
            return ""
        return self.server.connection.artifact_url(self.artifacts["review"])


_LINK: ContextVar[Link] = ContextVar("link")


def link() -> Link:
    """Return the link of the flow run that this code runs in."""
    return _LINK.get()


@contextlib.contextmanager
def linked(run: Run) -> Iterator[Link]:
    """Link the flow run to its server. Meanwhile a cancellation in the UI, or a lost server, interrupts the run."""
    flow_run_id = str(runtime.flow_run.id)
    # A worker's run may go on elsewhere, so the end of its process says nothing. Its heartbeats are watched instead.
    if not run.options.on_worker:
        register_run(flow_run_id)
    with open_server() as server:
        run.watchdog.tell(connection=asdict(server.connection), flow_run_id=flow_run_id)
        token = _LINK.set(Link(server, flow_run_id))
        ended = threading.Event()
        threading.Thread(target=_monitor, args=(run, server.connection, flow_run_id, ended), daemon=True).start()
        try:
            yield link()
        finally:
            ended.set()
            _LINK.reset(token)


def _monitor(run: Run, connection: Connection, flow_run_id: str, ended: threading.Event) -> None:
    """Watch the flow run. If the server is lost, give the run time to save its work, and then end the process."""
    with open_server(connection, timeout=10) as server:
        trouble = _poll(run, server.with_retries(0), flow_run_id, ended)
    if not trouble:
        return
    run.runner.interrupt(trouble)
    # Prefect's client would go on retrying for minutes. The work is saved well before this.
    time.sleep(_SECONDS_TO_STOP)
    run.display.warn(f"{trouble} Nothing is lost: the same command continues.")
    run.display.close()
    os._exit(Exit.STOPPED)


def _poll(run: Run, server: Server, flow_run_id: str, ended: threading.Event) -> str | None:
    """Pass on cancellations until the flow run ends. Return the reason if the server or the run is lost."""
    seconds_away = 0.0
    while not ended.wait(_POLL_SECONDS):
        asked = time.monotonic()
        try:
            flow_run = server.flow_run(flow_run_id)
        except ServiceError as error:
            if server.connection.embedded:
                with contextlib.suppress(EpcvError, OSError):
                    embedded.ensure(run.display.say)
            # One slow try, such as a restart of the server, does not use up the whole allowance.
            seconds_away += _POLL_SECONDS + min(time.monotonic() - asked, 20)
            if seconds_away > _SECONDS_WITHOUT_SERVER:
                return str(error)
            continue
        seconds_away = 0
        if not flow_run:
            return UNKNOWN_RUN
        if flow_run.state_type in _ENDED_FROM_OUTSIDE and not ended.is_set():
            run.runner.interrupt("Cancelled in Prefect.")
    return None
