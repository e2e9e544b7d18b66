"""One run of one change, which the flows and tasks act on, and the interface of its host."""

import contextlib
import math
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field

from epcv.change.plan import Plan
from epcv.change.state import Gate, State
from epcv.change.store import Store
from epcv.config.model import Config
from epcv.config.names import RoleName
from epcv.errors import Stopped
from epcv.files import read_text
from epcv.roles.role import Role
from epcv.run import admission
from epcv.run.checkout.checkouts import Checkouts
from epcv.run.checkout.watchdog import Watchdog
from epcv.run.commits import Commits
from epcv.run.display import Display, GateView
from epcv.run.lookup.base import find_base
from epcv.run.lookup.locate import Change, request_file
from epcv.run.options import Options
from epcv.run.pacing import Pacing
from epcv.run.plan.sync import PlanSync
from epcv.run.reporter import Reporter
from epcv.run.result import RunResult
from epcv.run.review.model import Review
from epcv.run.review.reading import make_review
from epcv.workspace.process.runner import Runner

CURRENT_RUN: ContextVar["Run"] = ContextVar("run")
"""The run that `open_run` has opened. Flow parameters are only names, so the flows find it here."""


class Host:
    """The place where a run happens, which decides how it waits, logs, pushes and ends.

    This base class serves a run that starts no flow. `flows/` has the two that do: `LocalHost` and `WorkerHost`.
    """

    longest_wait: float = math.inf
    """The seconds for which a rate limit may keep this process waiting, whatever `max_wait` says."""

    def prepare(self) -> None:
        """Begin whatever is slow to start, because the checks are about to run and can do so meanwhile."""

    def start(self) -> None:
        """Act on the start of the flow run."""

    def log(self, text: str) -> None:
        """Keep a message that the display has shown."""

    def agent_slot(self, run: "Run") -> contextlib.AbstractContextManager[object]:
        """Return what must be held during a model call."""
        return contextlib.nullcontext()

    def after_commit(self) -> None:
        """Act on a new commit on the change's branch."""

    def wait_at_gate(self, run: "Run", gate: Gate, view: GateView) -> None:
        """Return when somebody has answered the gate, or has resumed the run without an answer."""
        raise Stopped(f"Waiting at the {gate.kind} gate. {view.question}")

    def finish(self, run: "Run", result: RunResult) -> None:
        """Act on the end of the flow run."""


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What a run was asked to do, and the parts that do it. `startup.open_run` makes one.

    It never changes. Whatever does change during a run belongs to the store, or to one of these parts.
    """

    change: Change
    options: Options
    config: Config
    roles: Mapping[RoleName, Role]
    """Read once, like the configuration, so that no agent can rewrite its judge."""
    host: Host
    reporter: Reporter
    runner: Runner
    watchdog: Watchdog
    plan_sync: PlanSync
    commits: Commits
    checkouts: Checkouts
    pacing: Pacing
    limited_until: dict[str, float] = field(default_factory=dict)
    """When each agent's rate limit ends. A limit holds back every job that uses the agent."""
    limit_messages: dict[str, str] = field(default_factory=dict)
    """What each of those agents last said of its limit."""

    @property
    def store(self) -> Store:
        return self.plan_sync.store

    @property
    def state(self) -> State:
        return self.store.read()

    @property
    def plan(self) -> Plan:
        return self.plan_sync.plan

    @property
    def display(self) -> Display:
        return self.reporter.display

    @property
    def can_prompt(self) -> bool:
        """Whether a gate would be put to a person at this terminal."""
        return self.options.wait and self.display.can_prompt()

    @property
    def jobs(self) -> int:
        """How many tasks run at once.

        Terminal steps leave things behind, such as installed packages, that later steps need in the same place.
        """
        if any(task.action == "terminal" for task in self.plan.tasks):
            return 1
        return self.options.jobs

    @property
    def request(self) -> str:
        """The request that the change began with. Empty for a plan that was written elsewhere."""
        file = request_file(self.plan_sync.folder)
        if not file:
            return ""
        return read_text(file)

    def say(self, text: str) -> None:
        self.reporter.say(text)

    def warn(self, text: str) -> None:
        self.reporter.warn(text)

    def review(self) -> Review:
        """Return the change's review, from the plan as it was last read."""
        plan_sync = self.plan_sync
        base = find_base(self.change, self.state, self.config)
        return make_review(self.change, base, plan_sync.status(), plan_sync.plan_if_any, plan_sync.git.root)

    def accept_plan(self) -> Plan:
        """Read the plan again and return it, or refuse it if it may not be run."""
        self.plan_sync.require_on_branch()
        self.plan_sync.sync()
        admission.accept_plan(self.store, self.plan, scheduled=self.options.scheduled, say=self.say)
        return self.plan
