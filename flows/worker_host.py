"""The host of a run on a worker."""

import contextlib
from collections.abc import Iterator

from prefect.client.schemas.objects import FlowRun

from epcv.change.spend import Spend
from epcv.change.state import Gate
from epcv.errors import ServiceError, Stopped
from epcv.flows import pool_runs
from epcv.flows.client import FEW_RETRIES, Server
from epcv.flows.night_budget import NightBudget
from epcv.flows.pausing import suspend_at_gate
from epcv.flows.prefect_link import link
from epcv.flows.slots import agent_slot
from epcv.run.context import Host, Run
from epcv.run.display import GateView
from epcv.run.result import RunResult
from epcv.team.clones import Clone
from epcv.team.remote import HoldsSecret, Overtaken, loose_work

LONGEST_WAIT = 120
"""Seconds that a rate limit may keep a worker."""


class WorkerHost(Host):
    """Pushes every commit, shares the pool's agent slots, and gives its worker back at a gate."""

    longest_wait = LONGEST_WAIT

    def __init__(self, server: Server, flow_run: FlowRun, clone: Clone) -> None:
        self.push_failure: Stopped | None = None
        self.review_url = ""
        self._night_budget = NightBudget(server, flow_run)
        self._server = server
        self._flow_run = flow_run
        self._clone = clone
        self._run: Run | None = None
        self._has_claim = False
        self._earlier_calls = 0

    @property
    def lost_claim(self) -> bool:
        """Whether the claim's push was rejected, because another run or a person had pushed first."""
        return isinstance(self.push_failure, Overtaken) and not self._has_claim

    @property
    def has_progressed(self) -> bool:
        """A model has been called since the claim."""
        return self._run is not None and len(self._run.state.calls) > self._earlier_calls

    def claim(self, run: Run) -> None:
        """Claim the change by pushing a commit that names this flow run. Every later commit is pushed too."""
        self._run = run
        self._earlier_calls = len(run.state.calls)
        run.checkouts.enter_branch()
        run.commits.checkpoint(f"Claim {run.change.name} for a worker", even_if_unchanged=True)
        self._has_claim = True

    @contextlib.contextmanager
    def agent_slot(self, run: Run) -> Iterator[None]:
        pool = str(self._flow_run.work_pool_name)
        budget = self._night_budget
        with agent_slot(self._server, pool, run.pacing.require_time, run.runner, run.say):
            for unit in budget.unreported(self._spend(run)):
                run.reporter.warn_once(f"The agent does not report its {unit}, so the night's budget cannot hold it.")
            budget.require_some_left(self._spend(run))
            try:
                yield
            finally:
                budget.share(self._spend(run))

    def after_commit(self) -> None:
        if not self._run:
            return
        if self.push_failure:
            self._push_beside_branch(self._run)
        else:
            self._push(self._run)

    def wait_at_gate(self, run: Run, gate: Gate, view: GateView) -> None:
        suspend_at_gate(run, gate, view)

    def finish(self, run: Run, result: RunResult) -> None:
        self.review_url = link().review_url

    def _spend(self, run: Run) -> Spend:
        """Return what this process has spent."""
        return Spend.of(run.state.calls[self._earlier_calls :])

    def _push(self, run: Run) -> None:
        try:
            self._clone.push()
        except Stopped as error:
            if isinstance(error, Overtaken) and self._may_merge_later(run):
                self._push_beside_branch(run)
                return
            self.push_failure = error
            run.runner.interrupt(str(error))
            if isinstance(error, HoldsSecret):
                self._clone.give_up_branch()
            elif run.pacing.steps:
                run.warn(f"The unpushed commits go to refs/epcv/{run.change.name}/kept/, if the remote takes them.")
                self._push_beside_branch(run)
            raise
        if pool_runs.label_of(self._flow_run, "crashes") and self.has_progressed:
            with contextlib.suppress(ServiceError):
                pool_runs.label(self._server.with_retries(FEW_RETRIES), self._flow_run.id, crashes=0)

    def _may_merge_later(self, run: Run) -> bool:
        """Return whether to go on without pushing, because a watch merges what people have pushed once this run ends.

        A gate has to be pushed, since any worker may take its answer.
        """
        if not run.options.watching or run.state.gate:
            return False
        return self._clone.is_only_behind(str(self._flow_run.id))

    def _push_beside_branch(self, run: Run) -> None:
        """Push the work to refs of its own, because the branch cannot be pushed."""
        commits = list(loose_work(run.state))
        tip = run.change.tip()
        if tip and run.pacing.steps:
            commits.append(tip)
        self._clone.push_work(commits)
