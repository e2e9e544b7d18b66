"""One run of one change: what the flows and tasks act on."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

from epcv.change.plan import Plan, Task
from epcv.change.schedule import open_phase
from epcv.change.state import State
from epcv.config.model import Config
from epcv.config.names import ROLE_NAMES
from epcv.errors import Exit, PlanError, Refused, Stopped
from epcv.files import read_text
from epcv.roles.role import load_role
from epcv.run import admission
from epcv.run.awake import awake
from epcv.run.checkout import branch
from epcv.run.checkout.held import Checkout, CheckoutContext
from epcv.run.checkout.pool import WorktreePool
from epcv.run.checkout.setup import install_again, new_dependencies
from epcv.run.checkout.watchdog import Watchdog
from epcv.run.commits import Commits
from epcv.run.display import Display
from epcv.run.lookup.locate import Change, request_file
from epcv.run.lookup.status import plan_at
from epcv.run.options import Options
from epcv.run.plan import local_plan
from epcv.run.plan.sync import PlanSync
from epcv.text import some
from epcv.workspace.git.commands import Git
from epcv.workspace.masking import mask
from epcv.workspace.process.runner import Runner
from epcv.workspace.writer import Writer

CURRENT_RUN: ContextVar["Run"] = ContextVar("run")
"""Flow parameters are only names; the run itself reaches the flows through this."""


class Run:
    def __init__(
        self, change: Change, options: Options, config: Config, display: Display, records: Path, watchdog: Watchdog
    ) -> None:
        self.change, self.options, self.config, self.display = change, options, config, display
        self.watchdog, self.store = watchdog, change.store
        self.runner = Runner(records, sandbox=config.sandbox)
        self.context = CheckoutContext(change, config, self.runner, records, self.warn)
        self.worktrees = WorktreePool(self.context)
        self.writer = Writer(change.git, change.name, self.warn)
        """For the checkout in which the command was typed."""
        self.plan_sync = PlanSync(change, change.git.root, self.warn, config)
        self.commits = Commits(self.plan_sync, config, Runner(records, sandbox=config.sandbox))
        self.landing = threading.RLock()
        """The one queue in which finished tasks reach the branch."""
        self.limited_until: dict[str, float] = {}
        """By agent: when its rate limit ends. It holds back every job."""
        self.longest_wait = config.max_wait
        self.roles = {
            name: load_role(name, change.git.root, config.agent.for_role(name).role_file) for name in ROLE_NAMES
        }
        """Read once, like the configuration, so that no agent can rewrite its judge."""
        self.agent_slot: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext
        """Held during each model call."""
        self.log: Callable[[str], None] = lambda _: None
        self.steps = 0
        self.superseded: set[str] = set()
        """Tasks that an edit to the plan has cut short. Their next start is the same step."""
        self.hand_task: Task | None = None
        """The task of a by-hand command."""
        self.stop_reason: str | None = None
        self.exit_code: Exit | None = None
        self.last_words = ""
        self._home: Checkout | None = None
        self._said: set[str] = set()
        self._last_start = 0.0

    @property
    def state(self) -> State:
        return self.store.read()

    @property
    def plan(self) -> Plan:
        return self.plan_sync.plan

    @property
    def jobs(self) -> int:
        """Terminal steps leave things behind, such as installed packages, that later steps need in the same place."""
        return 1 if any(task.action == "terminal" for task in self.plan.tasks) else self.options.jobs

    def say(self, text: str) -> None:
        self.display.say(mask(text))
        self.log(mask(text))

    def warn(self, text: str) -> None:
        self.display.warn(mask(text))
        self.log(mask(text))

    def warn_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.warn(text)

    @contextlib.contextmanager
    def stepping(self, step: str) -> Iterator[None]:
        """A step of the change itself, and not of a task."""
        self.display.step(None, step)
        try:
            yield
        finally:
            self.display.ended(None)

    @contextlib.contextmanager
    def reading(self, step: str) -> Iterator[Checkout]:
        """A scratch copy of the code for an explorer or planner, so that a person can go on working meanwhile."""
        self.return_to_branch()
        base = (
            None if self.state.base or not self.options.base else branch.starting_commit(self.change, self.options.base)
        )
        with awake(), self.stepping(step), self.worktrees.copy_of(self.plan_sync.git, base) as checkout:
            yield checkout
        self.return_to_branch()

    @property
    def request(self) -> str:
        file = request_file(self.plan_sync.folder)
        return read_text(file) if file else ""

    @property
    def home(self) -> Checkout:
        """Where the branch is checked out: the user's checkout, or with --worktree a worktree of epcv's."""
        if not self._home:
            if left := self.worktrees.left_home():
                self._home = Checkout(left, self.context)
            elif self.options.worktree:
                self._home = self.worktrees.make("home", branch.starting_commit(self.change, self.options.base))
            else:
                self._home = Checkout(self.change.git.root, self.context)
        return self._home

    def enter_branch(self, *, keeping_edits: bool = False) -> None:
        """From here on the plan's files are those on the change's branch."""
        change, git, main = self.change, self.home.workspace.git, self.change.git
        drafted = self.plan_sync.files() if self.plan_sync.git.root == main.root else []
        if not git.is_on(change.branch):
            if elsewhere := change.checked_out_in():
                raise Refused(f"{change.branch} is checked out in {elsewhere}. Run epcv there, without --worktree.")
            # A branch that a person made from it during this run holds its commits too, but has not merged it.
            tip = change.tip()
            left_at, is_new = tip if self.plan_sync.entered else None, not tip
            start = left_at or branch.starting_commit(change, self.options.base)
            files, came_from = branch.read_files(main.root, drafted if is_new else ()), main.branch()
            if git.root == main.root and not keeping_edits:
                admission.require_clean(self.home.claim(None, drafted))
                self.home.release()
            if is_new:
                # Before the switch: after it and a kill, nothing would tell where the checkout came from.
                with self.store.update() as state:
                    state.base_branch = self.options.base or came_from
            branch.switch(git, change.branch, start)
            local = self.plan_sync.local_files(drafted)
            branch.add_missing(git.root, {path: data for path, data in files.items() if path not in local})
            if is_new:
                with self.store.update() as state:
                    state.first_base, state.base = state.first_base or state.base, start
        moved = self._bring_draft(git, drafted) if git.root != main.root else []
        self.plan_sync.git, self.plan_sync.entered = git, True
        self.plan_sync.read_commits()
        self.plan_sync.sync()
        if not self.state.base:
            with self.store.update() as state:
                state.base = admission.first_commit_parent(git, change.name)
        if moved:
            self.commits.checkpoint(f"Add the plan for {change.name}")
            ignored = local_plan.ignored_by_person(change, self.state, moved)
            branch.give_up_draft(main, [path for path in moved if path not in ignored], self.writer)

    def _bring_draft(self, home: Git, drafted: list[str]) -> list[str]:
        """Copy the checkout's uncommitted plan files into the change's worktree. Returns those to be committed."""
        in_checkout = PlanSync(self.change, self.change.git.root, self.warn)
        with contextlib.suppress(PlanError):
            in_checkout.plan_if_any = plan_at(self.change.git.root / self.change.plan)
        local = in_checkout.local_files(in_checkout.files())
        local_plan.lend(self.writer, home, local)
        drafted = [path for path in drafted if path not in local]
        for path, data in branch.read_files(self.change.git.root, drafted).items():
            self.writer.note_seen(path, data)
        return branch.copy_draft(self.change.git, home, drafted, self.warn)

    def return_to_branch(self) -> None:
        """After a wait in which a person was free to check out another."""
        if self.plan_sync.off_branch():
            self.enter_branch()
            self.say(f"{self.plan_sync.git.root} is on {self.change.branch} again.")

    @contextlib.contextmanager
    def at_tip(self) -> Iterator[Checkout]:
        """A site that can run the branch's checks: the home, unless jobs have changed the dependencies elsewhere."""
        home, files = self.home, self.plan_sync.files()
        if self.jobs == 1 or not self.config.setup or not new_dependencies(home, home.workspace.head_tree):
            home.follow(self.plan, files)
            yield home
            return
        with self.worktrees.for_job(home.workspace.head) as checkout:
            checkout.follow(self.plan, files)
            checkout.workspace.move_to(home.workspace.head)
            install_again(checkout, checkout.workspace.head_tree, self.context)
            yield checkout

    @contextlib.contextmanager
    def holding_home(self) -> Iterator[Checkout]:
        """The home site, clean, with checks that are green or allowed to be red."""
        home, plan = self.home, self.plan_sync.sync()
        admission.require_clean(home.claim(plan, self.plan_sync.files()), in_worktree=not home.is_main)
        try:
            if not home.is_main:
                install_again(home, home.workspace.head_tree, self.context)
            self.run_baseline(home)
            yield home
        finally:
            home.release()

    def run_baseline(self, checkout: Checkout) -> None:
        workspace = checkout.workspace
        with self.stepping("checks"), checkout.guarded("the checks"):
            red = checkout.check_runner(lambda text: self.display.activity(None, text)).baseline(workspace.head_tree)
        with self.store.update() as state:
            admission.judge_baseline(state, self.plan_sync.plan_if_any, workspace, red, self.options.allow_red)

    @contextlib.contextmanager
    def coding(self) -> Iterator[Checkout]:
        """While this lasts epcv owns the home site. Between such spells, at gates, a person may work there."""
        self.enter_branch()
        edited = set(self.commits.uncommitted_plan_files()) - self.change.exports
        if any(Path(path).name != "STATUS.md" for path in edited):
            self.commits.checkpoint(f"Add the plan for {self.change.name}")
        with awake(), self.holding_home() as home:
            persons = home.is_main and not self.options.on_worker
            if persons and "owner" not in self._said:
                self._said.add("owner")
                self.say(
                    f"Working on {self.change.branch}. epcv now owns this checkout.\n"
                    "Edits made here meanwhile are taken for an agent's. To go on working, use --worktree."
                )
            self.plan_sync.trust_statuses = self.jobs == 1
            try:
                yield home
                if self.state.allow_red and open_phase(self.state) is None:
                    with self.at_tip() as checkout:
                        self.run_baseline(checkout)
            finally:
                home.workspace.list_shelved()
                self.plan_sync.sync()
                self.plan_sync.trust_statuses = True
                if persons and self.options.jobs > 1 and (changed := new_dependencies(home, home.workspace.head_tree)):
                    self.warn_once(f"This run has changed {some(changed)}. Install the dependencies here too.")

    def accept_plan(self) -> Plan:
        """The plan as it reads now, fit to be run."""
        self.plan_sync.require_on_branch()
        self.plan_sync.sync()
        admission.accept_plan(self.store, self.plan, scheduled=self.options.scheduled, say=self.say)
        return self.plan

    def require_time(self) -> None:
        self.runner.raise_if_interrupted()
        if self.options.until and datetime.now(UTC) >= self.options.until:
            raise Stopped(f"The deadline, {self.options.until.astimezone():%H:%M}, has passed.")

    def require_unpaused(self) -> None:
        self.require_time()
        if pause := self.plan_sync.paused_by():
            raise Stopped(f"Paused by {pause}. Remove it, or run: epcv resume {self.change.name}")

    def take_step(self, task_id: str) -> None:
        """Another task may begin."""
        self.require_unpaused()
        if task_id in self.superseded:
            self.superseded.remove(task_id)
            return
        if self.options.max_steps is not None and self.steps >= self.options.max_steps:
            raise Stopped(f"Reached the limit of {self.options.max_steps} steps.")
        if self.steps and self.config.delay:
            self.runner.wait_until((self._last_start if self.jobs > 1 else time.time()) + self.config.delay)
            self.require_unpaused()
        self.steps, self._last_start = self.steps + 1, time.time()
