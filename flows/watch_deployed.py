"""Following a pull request on a work pool. A process makes one poll, and then the flow run goes back to the pool."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated
from uuid import UUID

from prefect import State, flow, runtime
from pydantic import Field

from epcv.blocks.forges.base import Forge
from epcv.blocks.forges.choose import forge_for
from epcv.change.plan import digest
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import EpcvError, Exit, GitError, Refused, Stopped
from epcv.flows import pool_runs, supervisor
from epcv.flows.client import Server, open_server
from epcv.flows.lifecycle import as_state
from epcv.flows.parameters import Parameters
from epcv.flows.prefect_internals import hide_tracebacks_of_endings
from epcv.flows.watch import POLL_SECONDS, notify, try_poll
from epcv.flows.worker_forge import WATCHING, forge_credentials
from epcv.flows.worker_run import Rescheduling, WorkerRun
from epcv.run.finish.pushing import Upstream
from epcv.run.lookup.locate import Change
from epcv.run.lookup.request import Request
from epcv.run.lookup.status import read_status
from epcv.run.options import Options
from epcv.run.result import RunResult
from epcv.run.verification.record import with_bases_checks
from epcv.tasks.finish import finish_change
from epcv.tasks.watch.host import Standing, WatchHost, ended
from epcv.tasks.watch.request import find_request
from epcv.team.claims import Claimed
from epcv.team.clones import Cache, Clone
from epcv.team.remote import Declined, HoldsSecret

_MOST_FAILED_PUSHES = 3


@flow(name="epcv-watch", persist_result=False)
def watch(
    repository: str,
    change: str,
    yes: bool = False,
    merge: bool = False,
    dollars: Annotated[float, Field(ge=0)] = 0,
    tokens: Annotated[int, Field(ge=0)] = 0,
) -> State[None]:
    """Follow a change's pull request until it is merged: fix red CI, answer reviews and resolve conflicts.

    Args:
        repository: Its name from epcv deploy, a git URL without a password, or a path on the worker.
        change: The change's name or key.
        yes: Approve the plans and replies for review comments.
        merge: Merge the request once it is verified and green, with nothing open.
        dollars: Stop once the change has cost this much in all. 0: only epcv.toml's budget holds.
        tokens: The same, in tokens.
    """
    hide_tracebacks_of_endings()
    options = Options("batch", yes=yes)
    parameters = Parameters(repository, change, options, dollars=dollars, tokens=tokens, pull_request=True, merge=merge)
    with open_server() as server, supervisor.heartbeats(server, UUID(runtime.flow_run.id)):
        return _WatchRun(server, parameters).run()


class _RequestEnded(Exception):
    """The request has been merged or closed, and the change's branch has been deleted."""

    def __init__(self, standing: Standing) -> None:
        self.standing = standing


class _WatchRun(WorkerRun):
    """One poll."""

    def __init__(self, server: Server, parameters: Parameters) -> None:
        super().__init__(server, parameters)
        self._failed_pushes = 0
        """How many polls in a row, up to this one, could not push."""

    def _try_once(self) -> State[None]:
        cache = self._cache()
        try:
            with self._locked_clone(cache) as (clone, _):
                host = _Worker(clone, self._config, cache.base, partial(self._work, clone), self._log.say)
                standing = try_poll(host, merge=self._parameters.merge)
                if not standing.final and self._is_news(standing):
                    notify(host, standing)
        except _RequestEnded as ending:
            standing = ending.standing
        except (Claimed, GitError) as error:
            # The run that opened the request may not have ended yet.
            standing = Standing(Exit.STOPPED, str(error))
        if not standing.final and not self._rescheduling:
            self._plan_next_poll(standing)
        return as_state(RunResult(standing.exit_code, standing.message))

    def _find_change(self, cache: Cache) -> tuple[Change, Request | None]:
        try:
            return super()._find_change(cache)
        except Refused as missing:
            if standing := self._ending_on_forge(cache):
                raise _RequestEnded(standing) from missing
            raise

    def _ending_on_forge(self, cache: Cache) -> Standing | None:
        """Return how the change's request has ended, if the forge can tell. The first poll gave this run its name."""
        try:
            with forge_credentials():
                forge = forge_for(cache.git.root, self._config)
            request = find_request(forge, self._name).request
        except EpcvError:
            return None
        return ended(request.state, request.url)

    def _work(self, clone: Clone, config: Config, options: Options) -> RunResult:
        self._config = config
        self._set_up(clone)
        options = replace(options, yes=self._parameters.options.yes, on_worker=True, watching=True)
        _, result, host = self._run_change(clone, options)
        if host.push_failure:
            self._push_failed = False
            raise self._after_failed_push(host.push_failure)
        return result

    def _after_failed_push(self, failure: Stopped) -> Stopped:
        """Return the error to raise. A GitError only ends this poll, and any other ends the watch.

        The next poll starts from the remote and may pay for the same work again, so it is not tried for long.
        """
        self._failed_pushes = pool_runs.label_of(self._flow_run, "failed_pushes", 0) + 1
        if isinstance(failure, Declined | HoldsSecret) or self._failed_pushes >= _MOST_FAILED_PUSHES:
            return Stopped(f"{failure}\nPut that right, and then: epcv watch {self._name} --detach")
        return GitError(str(failure))

    def _is_news(self, standing: Standing) -> bool:
        return bool(pool_runs.label_of(self._flow_run, "standing") != digest(standing.message))

    def _plan_next_poll(self, standing: Standing) -> None:
        unchanged = 0
        if not self._is_news(standing):
            unchanged = min(pool_runs.label_of(self._flow_run, "unchanged", 0) + 1, len(POLL_SECONDS) - 1)
        pool_runs.label(
            self._server,
            self._flow_run.id,
            standing=digest(standing.message),
            unchanged=unchanged,
            failed_pushes=self._failed_pushes,
            # A poll that gets this far ends a row of crashes, and a rate limit.
            crashes=0,
            limited=0,
        )
        self._rescheduling = Rescheduling(datetime.now(UTC) + timedelta(seconds=POLL_SECONDS[unchanged]), WATCHING)


class _Worker(WatchHost):
    """Runs the work in a worker's clone, with the settings of the usual base and the checks of the request's."""

    def __init__(
        self,
        clone: Clone,
        config: Config,
        usual_base: str,
        run: Callable[[Config, Options], RunResult],
        say: Callable[[str], None],
    ) -> None:
        self.change = clone.change
        self._usual_config = config
        self._usual_base = usual_base
        self._config = config
        self._run = run
        self._say = say

    def config(self) -> Config:
        return self._config

    def use_base(self, branch: str) -> None:
        # Workers push to epcv's own branches, so those cannot be trusted with the settings.
        if branch.startswith("epcv/"):
            branch = self._usual_base
        usual = f"refs/remotes/origin/{self._usual_base}"
        self._config = with_bases_checks(self.change.git, self._usual_config, usual, f"refs/remotes/origin/{branch}")

    def status(self) -> Status:
        return replace(read_status(self.change, self._config, on_worker=True), running=False)

    def forge(self) -> Forge:
        with forge_credentials():
            return forge_for(self.change.git.root, self._config)

    def fetch(self, *branches: str) -> dict[str, str]:
        return Upstream(self.change.git, self._config.forge.remote).fetch(*branches)

    def run(self, options: Options) -> RunResult:
        self.has_stale_description = True
        return self._run(self._config, options)

    def verify(self) -> Status:
        self.run(Options("sync"))  # With nothing to merge, that only verifies the tip.
        return self.status()

    def publish(self, *, squashed: bool) -> None:
        with forge_credentials():
            finish_change(
                self.change,
                self._config,
                squash=squashed,
                pr=True,
                keep_draft=True,
                hooks=False,
                verify=False,
                tell=self._say,
            )
        self.has_stale_description = False

    def say(self, text: str) -> None:
        self._say(text)
