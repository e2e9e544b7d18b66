"""Following a pull request on a work pool. A process makes one poll, and then the flow run goes back to the pool."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect import State, flow, runtime

from epcv.blocks.forges.base import Forge
from epcv.blocks.forges.choose import forge_for
from epcv.change.plan import digest
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import Exit, GitError
from epcv.flows import pool_runs, supervisor
from epcv.flows.client import open_server
from epcv.flows.lifecycle import as_state
from epcv.flows.parameters import Parameters
from epcv.flows.prefect_internals import hide_tracebacks_of_endings
from epcv.flows.watch import POLL_SECONDS, notify, try_poll
from epcv.flows.worker_forge import WATCHING, forge_credentials
from epcv.flows.worker_run import Rescheduling, WorkerRun
from epcv.run.finish.pushing import Upstream
from epcv.run.lookup.status import read_status
from epcv.run.options import Options
from epcv.run.result import RunResult
from epcv.tasks.finish import finish_change
from epcv.tasks.watch.host import Standing, WatchHost
from epcv.team.claims import Claimed
from epcv.team.clones import Clone
from epcv.team.remote import HoldsSecret


@flow(name="epcv-watch", persist_result=False)
def watch(repository: str, change: str, yes: bool = False, merge: bool = False) -> State[None]:
    """Follow a change's pull request until it is merged: fix red CI, answer reviews and resolve conflicts.

    Args:
        repository: Its name from epcv deploy, a git URL without a password, or a path on the worker.
        change: The change's name or key.
        yes: Approve the plans and replies for review comments.
        merge: Merge the request once it is verified and green, with nothing open.
    """
    hide_tracebacks_of_endings()
    parameters = Parameters(repository, change, Options("batch", yes=yes), pull_request=True, merge=merge)
    with open_server() as server, supervisor.heartbeats(server, UUID(runtime.flow_run.id)):
        return _WatchRun(server, parameters).run()


class _WatchRun(WorkerRun):
    """One poll."""

    def _try_once(self) -> State[None]:
        try:
            with self._locked_clone(self._cache()) as (clone, _):
                host = _Worker(clone, self._config, lambda options: self._work(clone, options), self._log.say)
                standing = try_poll(host, merge=self._parameters.merge)
                if not standing.final and self._is_news(standing):
                    notify(host, standing)
        except (Claimed, GitError) as error:
            # The run that opened the request may not have ended yet.
            standing = Standing(Exit.STOPPED, str(error))
        if not standing.final and not self._rescheduling:
            self._plan_next_poll(standing)
        return as_state(RunResult(standing.exit_code, standing.message))

    def _work(self, clone: Clone, options: Options) -> RunResult:
        self._set_up(clone)
        options = replace(options, yes=self._parameters.options.yes, on_worker=True, watching=True)
        _, result, host = self._run_change(clone, options)
        if host.push_failure:
            # The next poll starts from the remote, and so has what somebody pushed meanwhile.
            self._push_failed = False
            if isinstance(host.push_failure, HoldsSecret):
                raise host.push_failure
            raise GitError(str(host.push_failure))
        return result

    def _is_news(self, standing: Standing) -> bool:
        return bool(pool_runs.label_of(self._flow_run, "standing") != digest(standing.message))

    def _plan_next_poll(self, standing: Standing) -> None:
        unchanged = 0
        if not self._is_news(standing):
            unchanged = min(pool_runs.label_of(self._flow_run, "unchanged", 0) + 1, len(POLL_SECONDS) - 1)
        # A poll that ends well shows that earlier crashes were not this change's doing.
        pool_runs.label(
            self._server, self._flow_run.id, standing=digest(standing.message), unchanged=unchanged, crashes=0
        )
        self._rescheduling = Rescheduling(datetime.now(UTC) + timedelta(seconds=POLL_SECONDS[unchanged]), WATCHING)


class _Worker(WatchHost):
    """Runs the work in a worker's clone, with the base branch's settings."""

    def __init__(
        self, clone: Clone, config: Config, run: Callable[[Options], RunResult], say: Callable[[str], None]
    ) -> None:
        self.change = clone.change
        self._config = config
        self._run = run
        self._say = say

    def config(self) -> Config:
        return self._config

    def status(self) -> Status:
        return replace(read_status(self.change, self._config, on_worker=True), running=False)

    def forge(self) -> Forge:
        with forge_credentials():
            return forge_for(self.change.git.root, self._config)

    def fetch(self, *branches: str) -> dict[str, str]:
        return Upstream(self.change.git, self._config.forge.remote).fetch(*branches)

    def run(self, options: Options) -> RunResult:
        self.has_stale_description = True
        return self._run(options)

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
