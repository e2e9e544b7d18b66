"""The nightly flow: start a batch run for each queued change, give the worker back, and write one digest.

Each change is a flow run of its own, in its own process and clone, so that one's failure is no other's.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from uuid import UUID

from prefect import State, flow, runtime
from prefect.client.schemas.objects import FlowRun
from pydantic import Field

from epcv.blocks.repository import Repository
from epcv.change.spend import Spend
from epcv.change.state import State as ChangeState
from epcv.errors import EpcvError, Refused, explain
from epcv.flows import pool_runs, supervisor
from epcv.flows.client import Server, open_server
from epcv.flows.digest import conclude, read_outcome
from epcv.flows.prefect_internals import LeaveFlowRun, hide_tracebacks_of_endings
from epcv.team.claims import Claimed
from epcv.team.clones import Cache
from epcv.team.naming import Place, without_login
from epcv.team.night import Entry, Night, queued_changes
from epcv.team.pool import change_tag
from epcv.workspace.masking import mask

_CHECK_AGAIN = timedelta(minutes=15)
"""`epcv worker` wakes the run as soon as its changes have ended; this is for other workers."""
_GRACE = timedelta(hours=1)
"""How long after the deadline the digest still waits for a change."""
_INPUT_KEY = "epcv-night"


@flow(name="epcv-nightly", flow_run_name=lambda: f"night of {runtime.flow_run.scheduled_start_time:%Y-%m-%d}")
def nightly(
    repositories: list[str],
    hours: Annotated[float, Field(gt=0)] = 6,
    dollars: Annotated[float, Field(ge=0)] = 0,
    tokens: Annotated[int, Field(ge=0)] = 0,
    jobs: Annotated[int, Field(ge=1, le=64)] = 1,
    pull_requests: bool = False,
    night_dollars: Annotated[float, Field(ge=0)] = 0,
    night_tokens: Annotated[int, Field(ge=0)] = 0,
) -> State[None]:
    """Run every change that epcv queue has handed over, and report on them all.

    Args:
        repositories: Names from epcv deploy, git URLs without a password, or paths on the worker.
        hours: No model call starts later than this after the run was due. What is left stays queued.
        dollars: What each change may cost in this run. 0: only epcv.toml's budget holds.
        tokens: The same, in tokens.
        jobs: Tasks to run at once, within each change.
        pull_requests: Open a pull request for each change that is finished.
        night_dollars: No model call starts once all the changes together have cost this much. 0: no limit.
        night_tokens: The same, in tokens.
    """
    # The changes' runs read the last two from this flow run, in night_budget.py.
    hide_tracebacks_of_endings()
    repositories = list(dict.fromkeys(repositories))
    with open_server() as server, supervisor.heartbeats(server, UUID(runtime.flow_run.id)):
        run = pool_runs.this_run(server)
        night = _load_night(server, run)
        if not night:
            until = (run.expected_start_time or datetime.now(UTC)) + timedelta(hours=hours)
            starter = _Starter(server, run, until, dollars, tokens, jobs, pull_requests)
            night = Night(until=until)
            for repository in repositories:
                night.entries += starter.start_queued(repository)
            _save_night(server, run, night)
        _leave_while_changes_run(server, run, night)
        entries = [read_outcome(server, entry) for entry in night.entries]
        return conclude(server, run, entries, repositories)


def _load_night(server: Server, run: FlowRun) -> Night | None:
    """Return what this run, or the crashed one that it restarts, has already started."""
    saved = server.run_input(supervisor.night_of(run), _INPUT_KEY)
    if saved is None:
        return None
    return Night.model_validate(saved)


def _save_night(server: Server, run: FlowRun, night: Night) -> None:
    with server.client() as client:
        client.create_flow_run_input(UUID(supervisor.night_of(run)), _INPUT_KEY, night.model_dump_json())


@dataclass(frozen=True)
class _Starter:
    """Starts a batch run for each queued change, with the night's parameters."""

    server: Server
    nightly_run: FlowRun
    until: datetime
    dollars: float
    tokens: int
    jobs: int
    pull_requests: bool

    def start_queued(self, name_or_url: str) -> list[Entry]:
        """Start a repository's queued changes, and return an entry for each."""
        try:
            repository = Repository.named(name_or_url)
            cache = Cache(repository.url, repository.base, repository.secret_values())
            with cache.fresh():
                queued = list(queued_changes(cache.git))
        except (EpcvError, OSError) as error:
            return [Entry(repository=without_login(name_or_url), outcome="Unreadable", details=mask(explain(error)))]
        place = Place(name_or_url, repository.url, None)
        return [self._start(place, change, state) for change, state in queued]

    def _start(self, place: Place, change: str, state: ChangeState | Refused) -> Entry:
        entry = Entry(repository=place.name, change=change)
        try:
            if isinstance(state, Refused):
                raise state
            entry.flow_run_id = str(self._submit(place, change, state).id)
            entry.earlier_calls = len(state.calls)
        except EpcvError as error:
            entry.outcome = "Skipped" if isinstance(error, Claimed) else "Refused"
            entry.details = mask(str(error))
        return entry

    def _submit(self, place: Place, change: str, state: ChangeState) -> FlowRun:
        night = supervisor.night_of(self.nightly_run)
        tag = supervisor.night_tag(night)
        # The claim in git is what keeps two runs apart. These checks only spare a worker a needless start.
        unfinished = pool_runs.runs_of(self.server, change, place)
        if not unfinished:
            pool_runs.require_unclaimed(self.server, state)
        elif not any(tag in run.tags for run in unfinished):
            raise pool_runs.claimed(self.server, change, unfinished[0])
        return pool_runs.submit(
            self.server,
            self._batch_deployment(),
            change,
            self._parameters(place, change, state),
            [tag, change_tag(change)],
            once=f"{night} {place.name} {change}",
        )

    def _parameters(self, place: Place, change: str, state: ChangeState) -> dict[str, Any]:
        """Return the batch flow's parameters. Its limits are totals, so they add what the change has used so far."""
        spent = Spend.of(state.calls)
        return {
            "repository": place.name,
            "plan": change,
            "until": self.until.isoformat(),
            "jobs": self.jobs,
            "pull_request": self.pull_requests,
            "queued_only": True,
            "dollars": _total_limit(self.dollars, spent.dollars),
            "tokens": _total_limit(self.tokens, spent.tokens),
        }

    def _batch_deployment(self) -> UUID:
        deployment = pool_runs.deployment_beside(self.server, self.nightly_run, "batch")
        if not deployment:
            raise Refused("This pool has no epcv-batch deployment. Make it with: epcv deploy")
        return deployment


def _total_limit(tonight: float, spent: float | None) -> float:
    """Return the night's allowance on top of what was spent before. 0 stands for no limit."""
    if not tonight:
        return 0
    return tonight + (spent or 0)


def _leave_while_changes_run(server: Server, run: FlowRun, night: Night) -> None:
    """Reschedule this flow run if changes are still running, to free its worker. It restarts from the top."""
    now = datetime.now(UTC)
    under_way = supervisor.under_way(server, supervisor.night_of(run))
    if not under_way or now >= night.until + _GRACE:
        return
    message = f"Changes under way: {len(under_way)}."
    if pool_runs.reschedule(server, run.id, now + _CHECK_AGAIN, supervisor.AWAITING_CHANGES, message):
        raise LeaveFlowRun
