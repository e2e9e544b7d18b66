"""Noticing dead runs. Each run on a worker sends heartbeats; each `epcv worker` watches every run of its pool."""

import contextlib
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect.client.schemas.filters import FlowRunFilterState, FlowRunFilterStateName
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.states import Cancelled, Crashed

from epcv.errors import ServiceError, explain
from epcv.flows import pool_runs
from epcv.flows.client import FEW_RETRIES, Server, in_states
from epcv.flows.heartbeats import HEARTBEAT_SECONDS as HEARTBEAT_SECONDS
from epcv.flows.heartbeats import Silence
from epcv.flows.heartbeats import heartbeats as heartbeats
from epcv.flows.notifications import announce, repository_name, team_of
from epcv.flows.overview import publish_overview
from epcv.flows.pool_runs import label, label_of
from epcv.team.pool import TAG

MOST_CRASHES = 3
AWAITING_CHANGES = "AwaitingChanges"
"""The state of a nightly run that has given its worker back."""
_WITH_A_PROCESS = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
_POLL_SECONDS = 5
_RECENT = timedelta(days=1)
_NEARLY_DUE = timedelta(seconds=30)


def night_tag(night: str) -> str:
    """Return the tag of the runs that a night has started."""
    return f"night:{night}"


def night_with(run: FlowRun) -> str | None:
    """Return the id of the night that started this run, if one did."""
    prefix = night_tag("")
    return next((tag.removeprefix(prefix) for tag in run.tags if tag.startswith(prefix)), None)


def first_id(run: FlowRun) -> str:
    """Return the run's id, or if it restarts a crashed run, that of the first in the row."""
    return str(label_of(run, "first", run.id))


def night_of(run: FlowRun) -> str:
    """Return the id of a nightly run's night."""
    return first_id(run)


def is_scheduled(run: FlowRun) -> bool:
    """Return whether a schedule, and not a person, started the run or the crashed one that it restarts."""
    return bool(run.auto_scheduled or label_of(run, "scheduled"))


def restart(server: Server, crashed: FlowRun) -> FlowRun | None:
    """Start a new run in place of a crashed one, and return it. That happens once, however many ask.

    There is none after too many crashes in a row, or if the run was being cancelled. The last new run of a row only
    reports the crashes.
    """
    if label_of(crashed, "followed") or not crashed.deployment_id:
        return None
    crashes = label_of(crashed, "crashes", 0) + 1
    if crashes > MOST_CRASHES or _was_being_cancelled(server, crashed):
        label(server, crashed.id, followed="no")
        return None
    successor = pool_runs.submit(
        server,
        crashed.deployment_id,
        crashed.name,
        crashed.parameters,
        set(crashed.tags) - {"auto-scheduled"},
        once=f"after-{crashed.id}",
        labels={"crashes": crashes, "first": first_id(crashed), "scheduled": is_scheduled(crashed)},
    )
    label(server, crashed.id, followed=str(successor.id))
    return successor


def last_restart(server: Server, run: FlowRun) -> FlowRun:
    """Return the newest of the runs that have taken this one's place, or the run itself."""
    while successor := server.flow_run(label_of(run, "followed")):
        run = successor
    return run


def under_way(server: Server, night: str) -> list[FlowRun]:
    """Return a night's runs that have neither ended nor stopped at a gate. Those that have crashed are restarted."""
    states = in_states([StateType.SCHEDULED, *_WITH_A_PROCESS, StateType.CRASHED])
    runs = []
    for run in pool_runs.tagged(server, night_tag(night), states):
        if run.state_type != StateType.CRASHED:
            runs.append(run)
        elif successor := restart(server, run):
            runs.append(successor)
    return runs


def _was_being_cancelled(server: Server, run: FlowRun) -> bool:
    with server.client() as client:
        return any(state.is_cancelling() for state in client.read_flow_run_states(run.id))


class Supervisor:
    """Watches one pool: ends silent runs, restarts crashed ones, and wakes nightly runs whose changes have ended."""

    def __init__(self, server: Server, pool_name: str, silence: float, say: Callable[[str], None]) -> None:
        self._server = server.with_retries(FEW_RETRIES)
        self._pool = pool_name
        self._silence = silence
        self._say = say
        self._silences: dict[UUID, Silence] = {}
        self._checked = time.monotonic()

    def watch(self) -> None:
        """Check the pool at intervals, for ever."""
        while True:
            time.sleep(_POLL_SECONDS)
            try:
                self.check()
            except Exception as error:
                if not isinstance(error, ServiceError):
                    self._say(f"The check for dead runs failed, and is made again: {explain(error)}")

    def check(self) -> None:
        """Check the pool once."""
        try:
            self._end_silent_runs()
        except ServiceError:
            # While the server is away or too busy, no run can send a heartbeat.
            self._silences.clear()
            raise
        self._restart_crashed_runs()
        self._wake_nightly_runs()

    def _end_silent_runs(self) -> None:
        runs = self._runs(in_states(_WITH_A_PROCESS))
        now = time.monotonic()
        # A long gap means that the server or this machine was stalled, and perhaps the runs with it.
        elapsed = min(now - self._checked, 2 * _POLL_SECONDS)
        self._checked = now
        self._silences = {run.id: self._silence_of(run, elapsed) for run in runs}
        for run in runs:
            if self._silences[run.id].seconds > self._silence:
                self._end(run)

    def _silence_of(self, run: FlowRun, elapsed: float) -> Silence:
        earlier = self._silences.get(run.id)
        if not earlier:
            return Silence.of(run)
        return earlier.extended(self._server, run, elapsed, self._silence)

    def _end(self, run: FlowRun) -> None:
        message = f"Its worker has been silent for {self._silence:.0f} seconds."
        ending = Cancelled if run.state_type == StateType.CANCELLING else Crashed
        self._server.end_run(run.id, ending, message)
        self._say(f"{run.name}: {message}")
        with contextlib.suppress(ServiceError):
            publish_overview(self._server)
        # Every worker of the pool may come here, and fetching a repository's settings may be slow.
        if pool_runs.is_first_to(self._server, run.id, f"announce-death-{run.state_id}"):
            threading.Thread(target=self._announce_death, args=(run, message), daemon=True).start()

    def _announce_death(self, run: FlowRun, message: str) -> None:
        subject = f"The worker of {run.name} has died"
        if run.state_type != StateType.CANCELLING:
            message += " A new run goes on from the last push."
        url = self._server.connection.run_url(run.id)
        for repository in pool_runs.repositories_of(run):
            name = repository_name(repository)
            announce(team_of(repository), "failure", subject, message, url, self._say, repository=name)

    def _restart_crashed_runs(self) -> None:
        for run in self._runs(in_states([StateType.CRASHED])):
            is_recent = run.state and run.state.timestamp > datetime.now(UTC) - _RECENT
            if is_recent and (successor := restart(self._server, run)):
                self._say(f"{run.name} is taken up again: {self._server.connection.run_url(successor.id)}")

    def _wake_nightly_runs(self) -> None:
        for run in self._runs(FlowRunFilterState(name=FlowRunFilterStateName(any_=[AWAITING_CHANGES]))):
            due = run.next_scheduled_start_time
            # One that is nearly due may be in a worker's hands already.
            if not due or due <= datetime.now(UTC) + _NEARLY_DUE:
                continue
            if not under_way(self._server, night_of(run)):
                now = datetime.now(UTC)
                pool_runs.reschedule(self._server, run.id, now, AWAITING_CHANGES, "All have ended.", force=True)

    def _runs(self, state: FlowRunFilterState) -> list[FlowRun]:
        return pool_runs.tagged(self._server, TAG, state, self._pool)
