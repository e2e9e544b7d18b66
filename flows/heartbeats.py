"""Telling a live run on a worker from a dead one."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

from prefect.client.schemas.filters import LogFilter, LogFilterFlowRunId
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import LogSort

from epcv.flows.client import Server
from epcv.flows.pool_runs import label, label_of
from epcv.text import one_line

HEARTBEAT_SECONDS = 10
_RETRY_SECONDS = 1


@contextlib.contextmanager
def heartbeats(server: Server, flow_run_id: UUID) -> Iterator[None]:
    """Update the run's label `beat` at intervals, from a thread, for as long as the block lasts."""
    ended = threading.Event()
    # The thread repeats a failed call itself, because the client's waits cannot be interrupted.
    thread = threading.Thread(target=_send, args=(server.with_retries(0), flow_run_id, ended), daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        # The caller closes the client next.
        thread.join()


def _send(server: Server, flow_run_id: UUID, ended: threading.Event) -> None:
    is_failing = False
    while not ended.wait(_RETRY_SECONDS if is_failing else HEARTBEAT_SECONDS):
        try:
            label(server, flow_run_id, beat=int(time.time()))
            is_failing = False
        except Exception as error:
            if not is_failing:
                logging.getLogger(__name__).warning("A heartbeat failed, and is sent again: %s", one_line(str(error)))
            is_failing = True


@dataclass
class Silence:
    """How long a run has sent neither a heartbeat nor a log line, without the time when the server took none."""

    heartbeat: object
    seconds: float = 0
    is_suspected: bool = False
    last_log: UUID | None = None
    """The run's newest log entry when it came under suspicion."""

    @classmethod
    def of(cls, run: FlowRun) -> "Silence":
        """Return the silence that begins with the run's present state and heartbeat."""
        return cls((run.state_id, label_of(run, "beat")))

    def extended(self, server: Server, run: FlowRun, seconds: float, limit: float) -> "Silence":
        """Return the silence as it is `seconds` later. Raise ServiceError if the server takes no heartbeats.

        From half of the `limit` on, the run's log counts as a sign of life too.
        """
        fresh = Silence.of(run)
        if fresh.heartbeat != self.heartbeat:
            return fresh
        total = self.seconds + seconds
        if total < limit / 2:
            return Silence(self.heartbeat, total)
        # A busy server may answer every read, and refuse this same write from the run.
        label(server, run.id, checked=int(time.time()))
        last_log = _last_log(server, run)
        if self.is_suspected and last_log != self.last_log:
            return fresh
        return Silence(self.heartbeat, total, is_suspected=True, last_log=last_log)


def _last_log(server: Server, run: FlowRun) -> UUID | None:
    of_run = LogFilter(flow_run_id=LogFilterFlowRunId(any_=[run.id]))
    with server.client() as client:
        found = client.read_logs(of_run, limit=1, sort=LogSort.TIMESTAMP_DESC)
    return found[0].id if found else None
