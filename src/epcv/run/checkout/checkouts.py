"""The owner of a run's working trees: which one has the change's branch, and how it gets there."""

import contextlib
from collections.abc import Iterator
from functools import cached_property

from epcv.errors import PlanError, Refused
from epcv.run import admission
from epcv.run.awake import awake
from epcv.run.checkout import branch
from epcv.run.checkout.held import Checkout, CheckoutContext
from epcv.run.checkout.pool import WorktreePool
from epcv.run.commits import Commits
from epcv.run.lookup.status import plan_at
from epcv.run.options import Options
from epcv.run.plan import local_plan
from epcv.run.plan.sync import PlanSync
from epcv.run.reporter import Reporter
from epcv.workspace.git.commands import Git
from epcv.workspace.writer import Writer


class Checkouts:
    """The working trees of one run.

    The *main* checkout is the one in which the command was typed. The *home* has the change's branch: it is the main
    checkout, or with --worktree a worktree of epcv's. Jobs and planners get other worktrees from `pool`.
    """

    def __init__(
        self, pool: WorktreePool, options: Options, plan_sync: PlanSync, commits: Commits, reporter: Reporter
    ) -> None:
        self.pool = pool
        self._change = pool.context.change
        self._main = self._change.git
        self._main_writer = Writer(self._main, self._change.name, reporter.warn)
        self._options = options
        self._plan_sync = plan_sync
        self._commits = commits
        self._reporter = reporter

    @property
    def context(self) -> CheckoutContext:
        return self.pool.context

    @cached_property
    def home(self) -> Checkout:
        """The checkout for the change's branch. A worktree for it is made when it is first needed."""
        left_by_earlier_run = self.pool.left_home()
        if left_by_earlier_run:
            return Checkout(left_by_earlier_run, self.context)
        if self._options.worktree:
            return self.pool.make("home", branch.starting_commit(self._change, self._options.base))
        return Checkout(self._main.root, self.context)

    @contextlib.contextmanager
    def for_task(self, jobs: int) -> Iterator[Checkout]:
        """Lend the checkout in which one task is worked on: the home, or with several `jobs` a worktree."""
        if jobs == 1:
            yield self.home
            return
        with self.pool.for_job(self.home.workspace.head) as checkout:
            yield checkout

    @contextlib.contextmanager
    def for_reading(self, step: str) -> Iterator[Checkout]:
        """Lend a scratch copy of the code to an explorer or planner, so that a person can go on working meanwhile."""
        self.return_to_branch()
        commit = self._chosen_start()
        with awake(), self._reporter.step(step), self.pool.copy_of(self._plan_sync.git, commit) as checkout:
            yield checkout
        self.return_to_branch()

    @contextlib.contextmanager
    def for_a_question(self) -> Iterator[Checkout]:
        """Lend a scratch copy of the change's code, and leave the person on whichever branch they are."""
        commit = self._change.tip() or self._chosen_start()
        with self._reporter.step("explore"), self.pool.copy_of(self._main, commit) as checkout:
            yield checkout

    def _chosen_start(self) -> str | None:
        """Return the commit that --base names, while the branch has yet to begin."""
        state = self._plan_sync.store.read()
        base = self._options.base or state.base_branch
        if not base or state.base:
            return None
        return branch.starting_commit(self._change, base)

    def enter_branch(self, *, keeping_edits: bool = False) -> None:
        """Put the home on the change's branch. From here on, the plan's files are those on that branch."""
        home = self.home.workspace.git
        drafted = []
        if self._plan_sync.git.root == self._main.root:
            drafted = self._plan_sync.files()
        if not home.is_on(self._change.branch):
            self._switch(home, drafted, keeping_edits)
        moved = []
        if not self.home.is_main:
            moved = self._copy_draft(home, drafted)
        self._plan_sync.enter(home)
        if not self._plan_sync.store.read().base:
            start = admission.first_commit_parent(home, self._change.name)
            with self._plan_sync.store.update() as state:
                state.base = start
        if moved:
            self._commit_draft(moved)

    def return_to_branch(self) -> None:
        """Enter the branch again, after a wait in which a person was free to check out another."""
        if self._plan_sync.off_branch():
            self.enter_branch()
            self._reporter.say(f"{self._plan_sync.git.root} is on {self._change.branch} again.")

    def remove_worktrees(self) -> None:
        """Remove the run's worktrees. The home stays only while it has plan files that could not be committed."""
        home = self.pool.left_home()
        if not home:
            self.pool.clear()
        elif self._plan_sync.git.root != home:
            self.pool.clear(keep_home=True)
        else:
            local_files = self._plan_sync.local_files(self._plan_sync.files())
            local_plan.give_back(self._main_writer, self._plan_sync.git, local_files)
            self.pool.clear(keep_home=bool(self._commits.uncommitted_plan_files()))

    def _switch(self, home: Git, drafted: list[str], keeping_edits: bool) -> None:
        """Check the branch out in the home. A new branch gets the `drafted` files of the plan."""
        change = self._change
        elsewhere = change.checked_out_in()
        if elsewhere:
            raise Refused(f"{change.branch} is checked out in {elsewhere}. Run epcv there, without --worktree.")
        tip = change.tip()
        if tip and self._plan_sync.entered:
            # A branch that a person made from it during this run holds its commits too, but has not merged it.
            start = tip
        else:
            start = branch.starting_commit(change, self._options.base)
        if self.home.is_main and not keeping_edits:
            admission.require_clean(self.home.claim(None, drafted))
            self.home.release()
        if tip:
            branch.switch(home, change.branch, start)
        else:
            self._begin_branch(home, start, drafted)

    def _begin_branch(self, home: Git, start: str, drafted: list[str]) -> None:
        store = self._plan_sync.store
        files = branch.read_files(self._main.root, drafted)
        came_from = self._main.branch()
        # Before the switch: after it and a kill, nothing would tell where the checkout came from.
        with store.update() as state:
            state.base_branch = self._options.base or came_from
        branch.switch(home, self._change.branch, start)
        local_files = self._plan_sync.local_files(drafted)
        branch.add_missing(home.root, {path: data for path, data in files.items() if path not in local_files})
        with store.update() as state:
            state.first_base = state.first_base or state.base
            state.base = start

    def _copy_draft(self, home: Git, drafted: list[str]) -> list[str]:
        """Copy the main checkout's uncommitted plan files into the home. Return those that are to be committed."""
        plan = None
        with contextlib.suppress(PlanError):
            plan = plan_at(self._main.root / self._change.plan)
        in_main = PlanSync(self._change, self._main.root, self._reporter.warn, plan=plan)
        local_files = in_main.local_files(in_main.files())
        local_plan.lend(self._main_writer, home, local_files)
        drafted = [path for path in drafted if path not in local_files]
        for path, data in branch.read_files(self._main.root, drafted).items():
            self._main_writer.note_seen(path, data)
        return branch.copy_draft(self._main, home, drafted, self._reporter.warn)

    def _commit_draft(self, moved: list[str]) -> None:
        """Commit the plan files that were `moved` into the home, and take them out of the main checkout."""
        self._commits.checkpoint(f"Add the plan for {self._change.name}")
        ignored = local_plan.ignored_by_person(self._change, self._plan_sync.store.read(), moved)
        branch.give_up_draft(self._main, [path for path in moved if path not in ignored], self._main_writer)
