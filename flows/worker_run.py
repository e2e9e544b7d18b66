"""A change on a worker: clone it, claim it, run it and push it.

The flow run then ends, is suspended at a gate, or goes back to the pool for another worker to continue.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect import State, get_run_logger, runtime, tags
from prefect.client.schemas.objects import StateType
from prefect.states import Cancelled, Failed
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from epcv.blocks.agents.diagnosis import require_agents
from epcv.blocks.repository import Repository
from epcv.change import lock
from epcv.change.decisions import REQUESTED, requester
from epcv.change.plan import Task
from epcv.change.schedule import is_finished
from epcv.change.state import State as ChangeState
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.config.team import Event
from epcv.errors import EpcvError, Exit, Interrupted, RateLimited, Refused, ServiceError, Stopped, explain
from epcv.flows import pool_runs, supervisor
from epcv.flows.change import follow
from epcv.flows.client import Server, open_server
from epcv.flows.lifecycle import as_state, lifecycle
from epcv.flows.notifications import announce, repository_name
from epcv.flows.parameters import Parameters
from epcv.flows.prefect_internals import LeaveFlowRun, hide_tracebacks_of_endings
from epcv.flows.worker_forge import RequestOpener
from epcv.flows.worker_host import WorkerHost
from epcv.run.context import Run
from epcv.run.display import Display
from epcv.run.lookup.locate import Change
from epcv.run.lookup.request import Request
from epcv.run.lookup.status import latest_state, read_status
from epcv.run.options import Options
from epcv.run.result import RunResult
from epcv.run.signals import interrupting
from epcv.run.startup import open_run
from epcv.team.claims import Claimed
from epcv.team.clones import Cache, Clone
from epcv.team.night import OVER
from epcv.team.pool import TAG, change_tag
from epcv.text import one_line
from epcv.workspace.masking import mask
from epcv.workspace.process.runner import Runner

_CLAIM_TRIES = 3
_SECONDS_TO_WAIT_FOR_CLONE = 120
_LONGEST_BACK_OFF = 3600


def run_on_worker(parameters: Parameters) -> State[None]:
    """Run the change that a deployment's parameters name, and return the flow run's final state."""
    hide_tracebacks_of_endings()
    with open_server() as server, supervisor.heartbeats(server, UUID(runtime.flow_run.id)):
        return WorkerRun(server, parameters).run()


class _NothingToDo(Exception):
    """The change is done already, or is no longer queued."""


class _CloneInUse(Claimed):
    """Another process of this worker holds the change's clone."""


@dataclass(frozen=True)
class Rescheduling:
    """When a worker is to continue the flow run, and the name of its state until then."""

    moment: datetime
    state_name: str


class _Log(Display):
    """The display of a run that has no terminal. It writes to Prefect's log."""

    def __init__(self) -> None:
        self.logger = get_run_logger()

    def say(self, text: str) -> None:
        self.logger.info("%s", mask(text))

    def warn(self, text: str) -> None:
        self.logger.warning("%s", mask(text))

    def step(self, task: Task | None, step: str, attempt: int = 0) -> None:
        if task:
            self.say(f"Task {task.id}, attempt {attempt}: {step}")
        else:
            self.say(f"Step: {step}")

    def ended(self, task: Task | None, outcome: str = "") -> None:
        if task and outcome:
            self.say(f"Task {task.id} {outcome}")


class WorkerRun:
    """What one process on a worker does for a flow run."""

    def __init__(self, server: Server, parameters: Parameters) -> None:
        self._server = server
        self._parameters = parameters
        self._log = _Log()
        self._flow_run = pool_runs.this_run(server)
        # These two stand in until the change and its repository's settings have been found.
        self._name = self._flow_run.name
        self._config = Config()
        self._rescheduling: Rescheduling | None = None
        self._push_failed = False
        self._interrupted = False
        self._review_url = ""

    def run(self) -> State[None]:
        """Run the change, and return the final state. Raise LeaveFlowRun if it has gone back to the pool instead."""
        try:
            ending = self._claim_and_run()
        except (Claimed, _NothingToDo) as reason:
            return Cancelled(name="Skipped", message=one_line(str(reason), 1000))
        except Exception as error:
            ending = self._failure(error)
        if self._rescheduling and not self._push_failed:
            self._go_back_to_pool(self._rescheduling, ending.message or "")
        if not self._interrupted:
            self._announce(ending)
        return ending

    def _claim_and_run(self) -> State[None]:
        for _ in range(_CLAIM_TRIES):
            if ending := self._try_once():
                return ending
        raise Claimed(f"Somebody else keeps pushing to the branch of {self._name}.")

    def _try_once(self) -> State[None] | None:
        """Return the final state, or None if another push came before the claim's: a rival's claim, or only an edit."""
        self._push_failed = False
        options = self._options()
        if options.until and options.until <= datetime.now(UTC):
            return Cancelled(name="Stopped", message="Its deadline had passed when a worker came to it.")
        with self._locked_clone(self._cache()) as (clone, request):
            self._set_up(clone)
            run, result, host = self._run_change(clone, options, request)
            if host.lost_claim:
                return None
            return self._finish(run, clone, result)

    def _run_change(
        self, clone: Clone, options: Options, request: Request | None = None
    ) -> tuple[Run, RunResult, WorkerHost]:
        """Claim the change, and run it once."""
        host = WorkerHost(self._server, self._flow_run, clone)
        try:
            with (
                open_run(clone.change, options, self._config, self._log, request, host) as run,
                tags(TAG, change_tag(self._name)),
            ):
                if request:
                    self._record_requester(run)
                result = lifecycle(run, lambda run: self._follow(run, host))
        finally:
            self._push_failed = host.push_failure is not None
        self._review_url = host.review_url
        if run.runner.interruption and not self._push_failed:
            self._note_interruption()
        return run, result, host

    def _options(self) -> Options:
        options = self._parameters.options
        scheduled = options.scheduled or supervisor.is_scheduled(self._flow_run)
        return replace(options, on_worker=True, until=self._parameters.deadline, scheduled=scheduled)

    def _cache(self) -> Cache:
        """Return the repository's cache, and export its secrets for git, the agents and the checks."""
        repository = Repository.named(self._parameters.repository)
        secrets = repository.secret_values()
        os.environ.update(secrets)
        return Cache(repository.url, self._parameters.base_branch or repository.base, secrets)

    @contextlib.contextmanager
    def _locked_clone(self, cache: Cache) -> Iterator[tuple[Clone, Request | None]]:
        """Yield the change's clone, locked and up to date, and the request if the change is new.

        The lock may be held by this flow run's last process, which is ending, or by a run that is about to claim the
        change. So this waits a while, and checks each time that the change is still due.
        """
        retrying = Retrying(
            retry=retry_if_exception_type(_CloneInUse),
            wait=wait_fixed(2),
            stop=stop_after_delay(_SECONDS_TO_WAIT_FOR_CLONE),
            reraise=True,
        )
        with contextlib.ExitStack() as held:
            yield retrying(self._lock_clone, cache, held)

    def _lock_clone(self, cache: Cache, held: contextlib.ExitStack) -> tuple[Clone, Request | None]:
        with cache.fresh() as config:
            self._config = self._parameters.applied_to(config)
            change, request = self._find_change(cache)
            self._name_flow_run(change.name)
            self._require_due(change, latest_state(change, None))
            clone = Clone(cache, change, self._log.warn)
            try:
                held.enter_context(lock.running(clone.lock, f"This worker's clone of {change.name}"))
            except Refused as error:
                raise _CloneInUse(str(error)) from error
            cache.prune()
            clone.update()
        return clone, request

    def _find_change(self, cache: Cache) -> tuple[Change, Request | None]:
        return self._parameters.change_in(cache.git, self._config)

    def _name_flow_run(self, change: str) -> None:
        """Give the flow run the change's name and tags, which one from the UI's form lacks."""
        self._name = change
        all_tags = sorted({*self._flow_run.tags, TAG, change_tag(change)})
        with self._server.client() as client:
            client.update_flow_run(self._flow_run.id, name=change, tags=all_tags)

    def _require_due(self, change: Change, state: ChangeState) -> None:
        """Raise if this run should leave the change alone."""
        pool_runs.require_unclaimed(self._server, state, but_by=self._flow_run.id)
        if self._is_done(change, state) and not self._parameters.pull_request:
            raise _NothingToDo(f"{state.change} is done already.")
        if self._parameters.queued_only and not state.queued and not self._owes_request(state):
            raise _NothingToDo(f"{state.change} is not queued.")
        if pool_runs.label_of(self._flow_run, "crashes", 0) >= supervisor.MOST_CRASHES:
            raise Stopped(
                f"{supervisor.MOST_CRASHES} runs of {state.change} in a row have crashed, so it is not tried again. "
                "Look at the workers' memory and logs."
            )

    def _owes_request(self, state: ChangeState) -> bool:
        """Return whether this flow run may have finished the change, and lost its process before the pull request."""
        if not self._parameters.pull_request or not is_finished(state):
            return False
        own_id = str(self._flow_run.id)
        return state.flow_run_id == own_id or supervisor.first_id(self._flow_run) != own_id

    def _is_done(self, change: Change, state: ChangeState) -> bool:
        """Return whether every task is done, and the branch, if it still exists, is verified."""
        if Status(state).standing != "done":
            return False
        return not change.tip() or read_status(change, self._config, on_worker=True).verified

    def _set_up(self, clone: Clone) -> None:
        require_agents(self._config, clone.git.root)
        runner = Runner(sandbox=self._config.sandbox)
        with interrupting(runner):
            clone.set_up(self._config, runner)

    def _record_requester(self, run: Run) -> None:
        if not requester(run.state):
            with run.store.update() as state:
                state.record(REQUESTED, actor=self._parameters.requester)

    def _follow(self, run: Run, host: WorkerHost) -> Exit | None:
        """Claim the change, and take it through the same steps as a run in a terminal."""
        host.claim(run)
        try:
            return follow(run)
        except RateLimited as limit:
            raise self._reschedule_for(limit, run, host.has_progressed) from limit
        finally:
            with run.store.update() as state:
                state.on_worker = False
                if state.queued and Status(state).standing in OVER:
                    state.queued = False

    def _reschedule_for(self, limit: RateLimited, run: Run, has_progressed: bool) -> Stopped:
        """Plan to continue after a rate limit, if that is soon enough. Return the reason why the run stops for now."""
        now = time.time()
        limited_since = now
        if not has_progressed:
            limited_since = pool_runs.label_of(self._flow_run, "limited") or now
        if limit.until.timestamp() - limited_since > run.config.max_wait:
            return limit
        # An agent that does not say when its limit ends is asked less and less often.
        back_off = min(now - limited_since, _LONGEST_BACK_OFF)
        moment = max(limit.until, datetime.fromtimestamp(now + back_off, UTC))
        if run.options.until and moment >= run.options.until:
            return Stopped(f"The agent is rate-limited until {moment:%Y-%m-%d %H:%M} UTC, which is past the deadline.")
        pool_runs.label(self._server, self._flow_run.id, limited=limited_since)
        self._rescheduling = Rescheduling(moment, "RateLimited")
        return Stopped(f"The agent is rate-limited. A worker goes on at {moment:%Y-%m-%d %H:%M} UTC.")

    def _note_interruption(self) -> None:
        """Plan for another worker to continue, unless the run was cancelled. If it was not, this worker is stopping."""
        self._interrupted = True
        with contextlib.suppress(ServiceError):
            flow_run = self._server.flow_run(self._flow_run.id)
            if flow_run and flow_run.state_type == StateType.RUNNING:
                self._rescheduling = Rescheduling(datetime.now(UTC) + timedelta(seconds=1), "AwaitingWorker")

    def _go_back_to_pool(self, plan: Rescheduling, message: str) -> None:
        """Reschedule the flow run and leave it. Return only if Prefect declines."""
        if pool_runs.reschedule(self._server, self._flow_run.id, plan.moment, plan.state_name, message):
            raise LeaveFlowRun

    def _failure(self, error: Exception) -> State[None]:
        """Log an error, and return the state that it ends the flow run in."""
        if not isinstance(error, EpcvError | OSError):
            self._log.logger.exception("Unexpected error")
        self._log.warn(explain(error))
        self._interrupted = False
        if isinstance(error, Interrupted):
            self._note_interruption()
        name = "Refused" if isinstance(error, Refused) else "Failed"
        return Failed(name=name, message=one_line(mask(explain(error)), 1000))

    def _finish(self, run: Run, clone: Clone, result: RunResult) -> State[None]:
        """Open a pull request if one is due, and return the final state."""
        ending = as_state(result)
        wants_request = self._parameters.pull_request
        opener = RequestOpener(self._server, self._flow_run, self._parameters, self._log)
        if result.exit_code == Exit.DONE:
            if wants_request:
                ending = opener.open(clone.change, self._config)
            clone.shrink()
        elif result.exit_code == Exit.FAILED and wants_request and is_finished(run.state):
            # Its tip is red, so the request is a draft that says so.
            self._log.warn(opener.open(clone.change, self._config).message or "")
        return ending

    def _announce(self, ending: State[None]) -> None:
        if self._is_in_a_digest():
            return
        event: Event = "failure"
        subject = f"{self._name} needs a person"
        if ending.is_completed():
            event = "finished"
            subject = f"{self._name} is done"
        url = self._server.connection.run_url(self._flow_run.id)
        team = self._config.team
        body = ending.message or ""
        repository = repository_name(self._parameters.repository)
        announce(team, event, subject, body, url, self._log.warn, repository=repository, read_url=self._review_url)

    def _is_in_a_digest(self) -> bool:
        """Return whether a night's digest reports this run. It does not wait for one that has stopped at a gate."""
        is_of_a_night = supervisor.night_with(self._flow_run) is not None
        return is_of_a_night and not self._flow_run.empirical_policy.pause_keys
