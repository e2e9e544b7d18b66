"""One spell of a change on a worker: clone, claim, follow, push. It ends, suspends, or goes back to the pool."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from prefect import State, get_run_logger, runtime, tags
from prefect.exceptions import Pause
from prefect.states import Cancelled, Completed, Failed

from epcv.blocks.agents.diagnosis import require_agents
from epcv.blocks.repository import Repository
from epcv.change import lock
from epcv.change.plan import Task
from epcv.change.schedule import is_finished
from epcv.change.state import State as ChangeState
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import EpcvError, Exit, Interrupted, RateLimited, Refused, ServiceError, Stopped, explain
from epcv.flows.change import follow
from epcv.flows.lifecycle import as_state, lifecycle
from epcv.flows.notifications import announce
from epcv.flows.parameters import Parameters
from epcv.flows.prefect_link import server
from epcv.flows.worker_host import WorkerHost
from epcv.run.context import Run
from epcv.run.display import Display
from epcv.run.lookup.locate import Change
from epcv.run.lookup.request import Request
from epcv.run.lookup.status import latest_state, read_status
from epcv.run.signals import interrupting
from epcv.run.startup import open_run
from epcv.server.api import Api
from epcv.tasks.finish import finish_change
from epcv.team import pool, supervisor
from epcv.team.claims import Claimed, require_unclaimed
from epcv.team.clones import Cache, Clone
from epcv.team.night import OVER
from epcv.text import one_line
from epcv.workspace.masking import mask
from epcv.workspace.process.runner import Runner

_FORGE_TOKENS = ("GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN")


class _NothingToDo(Exception):
    pass


def run_on_worker(order: Parameters) -> State[None]:
    with server() as api, supervisor.beating(api, str(runtime.flow_run.id)):
        return _Shift(api, order).work()


class _Log(Display):
    def __init__(self) -> None:
        self.logger = get_run_logger()

    def say(self, text: str) -> None:
        self.logger.info("%s", mask(text))

    def warn(self, text: str) -> None:
        self.logger.warning("%s", mask(text))

    def step(self, task: Task | None, step: str, attempt: int = 0) -> None:
        self.say(f"Task {task.id}, attempt {attempt}: {step}" if task else f"Step: {step}")

    def ended(self, task: Task | None, outcome: str = "") -> None:
        if task and outcome:
            self.say(f"Task {task.id} {outcome}")


class _Shift:
    def __init__(self, api: Api, order: Parameters) -> None:
        self._api, self._order, self._log = api, order, _Log()
        self._id = str(runtime.flow_run.id)
        self._flow_run = api.flow_run(self._id) or {}
        self._name, self._config = self._flow_run["name"], Config()
        self._come_back: tuple[datetime, str] | None = None
        self._push_failed = False
        self._interrupted = False

    def work(self) -> State[None]:
        try:
            ending = self._attempt() or self._attempt() or self._attempt()
            if not ending:
                raise Claimed(f"Somebody else keeps pushing to the branch of {self._name}.")
        except (Claimed, _NothingToDo) as reason:
            return Cancelled(name="Skipped", message=one_line(str(reason), 1000))
        except Exception as error:
            if not isinstance(error, EpcvError | OSError):
                self._log.logger.exception("Unexpected error")
            self._log.warn(explain(error))
            self._note_interruption(isinstance(error, Interrupted))
            name = "Refused" if isinstance(error, Refused) else "Failed"
            ending = Failed(name=name, message=one_line(mask(explain(error)), 1000))
        if self._come_back and not self._push_failed:
            moment, state = self._come_back
            if pool.reschedule(self._api, self._id, moment, state, ending.message or ""):
                raise Pause
        if not self._interrupted:
            self._announce(ending)
        return ending

    def _attempt(self) -> State[None] | None:
        """None if another push came before the claim's. That may have been a rival's claim, or only an edit."""
        order = self._order
        self._push_failed = False
        scheduled = order.options.scheduled or supervisor.is_scheduled(self._flow_run)
        options = replace(order.options, on_worker=True, until=order.deadline, scheduled=scheduled)
        if options.until and options.until <= datetime.now(UTC):
            return Cancelled(name="Stopped", message="Its deadline had passed when a worker came to it.")
        repository = Repository.named(order.repository)
        secrets = repository.secret_values()
        os.environ.update(secrets)
        cache = Cache(repository.url, repository.base, secrets)
        with self._clone(cache) as (clone, request):
            require_agents(self._config, clone.git.root)
            with interrupting(runner := Runner(sandbox=self._config.sandbox)):
                clone.set_up(self._config, runner)
            host = WorkerHost(self._api, self._flow_run, clone)
            try:
                with (
                    open_run(clone.change, options, order.within_budget(self._config), self._log, request, host) as run,
                    tags(pool.TAG, pool.change_tag(self._name)),
                ):
                    result = lifecycle(run, lambda run: self._follow(run, host))
            finally:
                self._push_failed = host.push_failure is not None
            if host.lost_claim:
                return None
            self._note_interruption(bool(run.runner.interruption) and not self._push_failed)
            ending = as_state(result)
            if result.exit_code == Exit.DONE:
                ending = self._propose(clone) if order.pull_request else ending
                clone.shrink()
            elif result.exit_code == Exit.FAILED and order.pull_request and is_finished(run.state):
                # Its tip is red, so the request is a draft that says so.
                self._log.warn(self._propose(clone).message or "")
        return ending

    @contextlib.contextmanager
    def _clone(self, cache: Cache) -> Iterator[tuple[Clone, Request | None]]:
        """The clone may be held by this run's last spell, which is ending; or by a run that is about to claim it."""
        deadline = time.monotonic() + 120
        with contextlib.ExitStack() as stack:
            while True:
                with cache.fresh() as self._config:
                    found, request = self._order.change_in(cache.git, self._config)
                    self._be_called(found.name)
                    self._require_due(found, latest_state(found, None))
                    clone = Clone(cache, found, self._log.warn)
                    try:
                        stack.enter_context(lock.running(clone.lock, f"This worker's clone of {found.name}"))
                    except Refused as error:
                        if time.monotonic() > deadline:
                            raise Claimed(str(error)) from error
                    else:
                        cache.prune()
                        clone.update()
                        break
                time.sleep(2)
            yield clone, request

    def _be_called(self, change: str) -> None:
        self._name = change
        labelled = sorted({*self._flow_run["tags"], pool.TAG, pool.change_tag(change)})
        self._api.request("PATCH", f"/flow_runs/{self._id}", {"name": change, "tags": labelled})

    def _require_due(self, change: Change, state: ChangeState) -> None:
        require_unclaimed(self._api, state, but_by=self._id)
        is_done = Status(state).standing == "done" and (not change.tip() or read_status(change, self._config).verified)
        if is_done and not self._order.pull_request:
            raise _NothingToDo(f"{state.change} is done already.")
        if self._order.queued_only and not state.queued:
            raise _NothingToDo(f"{state.change} is not queued.")
        if pool.label_of(self._flow_run, "crashes", 0) >= supervisor.MOST_CRASHES:
            raise Stopped(
                f"{supervisor.MOST_CRASHES} runs of {state.change} in a row have crashed, so it is not tried again. "
                "Look at the workers' memory and logs."
            )

    def _follow(self, run: Run, host: WorkerHost) -> Exit | None:
        host.claim(run)
        try:
            return follow(run)
        except RateLimited as limit:
            raise self._wait_elsewhere(run, limit, host.has_progressed) from limit
        finally:
            with run.store.update() as state:
                state.on_worker = False
                state.queued = state.queued and Status(state).standing not in OVER

    def _wait_elsewhere(self, run: Run, limit: RateLimited, progressed: bool) -> Stopped:
        """An agent that does not say when its limit ends is asked less and less often."""
        now = time.time()
        since = now if progressed else pool.label_of(self._flow_run, "limited", now)
        moment = max(limit.until, datetime.fromtimestamp(now + min(now - since, 3600), UTC))
        if limit.until.timestamp() - since > run.config.max_wait:
            return limit
        if run.options.until and moment >= run.options.until:
            return Stopped(f"The agent is rate-limited until {moment:%Y-%m-%d %H:%M} UTC, which is past the deadline.")
        pool.label(self._api, self._id, limited=since)
        self._come_back = (moment, "RateLimited")
        return Stopped(f"The agent is rate-limited. A worker goes on at {moment:%Y-%m-%d %H:%M} UTC.")

    def _note_interruption(self, interrupted: bool) -> None:
        """If nobody cancelled the run, its worker is shutting down, and another is to go on."""
        self._interrupted = interrupted
        with contextlib.suppress(ServiceError):
            if interrupted and (found := self._api.flow_run(self._id)) and found["state_type"] == "RUNNING":
                self._come_back = (datetime.now(UTC) + timedelta(seconds=1), "AwaitingWorker")

    def _propose(self, clone: Clone) -> State[None]:
        """No agent or pre-push hook runs any more, so the git token may now serve as the forge's."""
        if token := os.environ.get("EPCV_GIT_TOKEN"):
            os.environ.update({name: token for name in _FORGE_TOKENS if name not in os.environ})
        try:
            # The run has just verified the tip, and no check is to see the token.
            result = finish_change(clone.change, self._config, pr=True, hooks=False, verify=False, tell=self._log.warn)
        except EpcvError as error:
            message = f"{self._name} has no tasks left, but has no pull request. {mask(str(error))}"
            return Failed(name="NoPullRequest", message=one_line(message, 1000))
        address = result.request.url if result.request else clone.change.branch
        return Completed(message=f"{self._name} is {'done' if result.complete else 'a draft'}: {address}")

    def _announce(self, ending: State[None]) -> None:
        """A night's changes share one digest, unless one ends after a gate, when that has gone out."""
        in_digest = any(tag.startswith(supervisor.night_tag("")) for tag in self._flow_run["tags"])
        if in_digest and not self._flow_run["empirical_policy"].get("pause_keys"):
            return
        url, done = self._api.connection.run_url(self._id), ending.is_completed()
        subject = f"{self._name} {'is done' if done else 'needs a person'}"
        announce(
            self._config.team, "finished" if done else "failure", subject, ending.message or "", url, self._log.warn
        )
