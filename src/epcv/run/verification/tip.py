"""Running every check and every finished task's proof on the branch's tip. No model is called."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from epcv.change import lock
from epcv.change.plan import Plan, Task
from epcv.change.state import Finding, Place, Verification
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import EpcvError, Interrupted, Refused, explain
from epcv.evidence.checks.cache import CheckCache
from epcv.evidence.checks.runner import CheckRunner
from epcv.run.awake import awake
from epcv.run.checkout.advice import editable_installs
from epcv.run.checkout.held import Checkout, CheckoutContext, checkout_lock, new_records_folder
from epcv.run.checkout.pool import WorktreePool
from epcv.run.checkout.recovery import end_dead_runs, recover
from epcv.run.checkout.setup import install_again
from epcv.run.checkout.watchdog import watchdog
from epcv.run.context import Run
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import files_of, latest_state, plan_at, read_status
from epcv.run.plan.removals import without_forgotten
from epcv.run.plan.sync import PlanSync
from epcv.run.signals import interrupting
from epcv.run.verification.record import add_verification, finished_tasks, new_verification, tip_of
from epcv.text import one_line, some
from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import reconnect_worktrees, remove_worktree
from epcv.workspace.masking import mask, masked
from epcv.workspace.process.runner import Runner
from epcv.workspace.refs import operation_under_way

Tell = Callable[[str], None]

_WORKTREE = "tip"
_MOST_FAILURES = 10


class _Unusable(Exception):
    """A working tree can say nothing about the tip. The message is a sentence that says why."""


@dataclass(frozen=True)
class _Fallback:
    """A working tree that is on the tip already, with the project's dependencies installed."""

    checkout: Checkout
    plan_files: list[str]
    cache: CheckCache


def verify_in_run(run: Run) -> Status:
    """Verify the tip, unless it is verified already. Returns the change's status after that."""
    plan = run.plan_sync.sync()
    status = run.plan_sync.status()
    tip = tip_of(run.change)
    if status.verified or not plan or not tip:
        return status
    # A pass in a job's worktree may rest on files that are only there.
    cache = run.checkouts.context.cache if run.jobs == 1 else CheckCache()
    fallback = _Fallback(run.checkouts.home, run.plan_sync.files(), cache)
    record = new_verification(run.change, run.state, plan, run.plan_sync.git.root, run.config, tip)
    with awake(), run.reporter.step("verify"):
        tasks = finished_tasks(plan, run.state)
        show = partial(run.display.activity, None)
        _TipCheck(run.checkouts.context, run.checkouts.pool, plan, tasks, record, show).run(fallback)
    return run.plan_sync.status()


def verify_at_rest(change: Change, config: Config, say: Tell, warn: Tell) -> Status:
    """Verify the tip outside a run, switching no branch. The caller holds the change's run lock."""
    reconnect_worktrees(change.git, change.name)
    status = replace(read_status(change, config), running=False)
    tip = tip_of(change)
    if status.verified or not tip:
        return status
    place = change.checked_out_in() if change.tip() else change.git.root
    if place:
        change = replace(change, git=Git(place))

    with contextlib.ExitStack() as stack:
        end_dead_runs(change.git, change.name)
        can_use_checkout = place is not None and _hold_checkout(stack, change.git)
        if can_use_checkout:
            recover(change.git.root, warn, shared=True)
        records = new_records_folder(change)
        stack.enter_context(watchdog(records, change.name))
        runner = Runner(records, sandbox=config.sandbox)
        stack.enter_context(interrupting(runner))
        context = CheckoutContext(change, config, runner, records, lambda text: warn(mask(text)))
        worktrees = WorktreePool(context)
        worktrees.clear(keep_home=True)
        stack.callback(worktrees.clear, keep_home=True)

        change.store.replace(latest_state(change, change.home(), warn))
        stack.callback(change.store.fold_updates)
        state = read_status(change, config).state
        root = stack.enter_context(files_of(change))
        if not (plan := plan_at(root / change.plan)):
            raise Refused(f"{change.name} has no tasks yet. Plan it with: epcv plan {change.name}")
        plan = without_forgotten(plan, state)
        record = new_verification(change, state, plan, root, config, tip_of(change) or tip)
        fallback = _checkout_at_rest(context, plan) if can_use_checkout else None
        say(f"Verifying the tip of {change.name}, {record.commit[:10]}")
        tasks = finished_tasks(plan, state)
        _TipCheck(context, worktrees, plan, tasks, record, lambda text: say(f"  {text}")).run(fallback)
    return replace(read_status(change, config), running=False)


def _hold_checkout(stack: contextlib.ExitStack, git: Git) -> bool:
    """Take the checkout's lock. False if another run has it."""
    try:
        stack.enter_context(lock.running(checkout_lock(git), "This checkout"))
    except Refused:
        return False
    return True


def _checkout_at_rest(context: CheckoutContext, plan: Plan) -> _Fallback:
    root = context.change.git.root
    plan_sync = PlanSync(context.change, root, context.warn, plan=plan)
    return _Fallback(Checkout(root, context), plan_sync.files(), context.cache)


class _TipCheck:
    """One verification, which ends in a record in the store."""

    def __init__(
        self,
        context: CheckoutContext,
        worktrees: WorktreePool,
        plan: Plan,
        tasks: list[Task],
        record: Verification,
        on_activity: Tell,
    ) -> None:
        self._context = context
        self._worktrees = worktrees
        self._plan = plan
        self._tasks = tasks
        self._record = record
        self._on_activity: Tell = lambda text: on_activity(mask(text))

    def run(self, fallback: _Fallback | None) -> None:
        """Use the first working tree that can judge the tip. With `setup`, a fresh one comes first."""
        config = self._context.config
        ways = [lambda: self._in_checkout(fallback), self._in_fresh_worktree]
        if config.setup:
            ways.reverse()
        obstacles = []
        if not (config.checks or self._plan.checks or config.allow_no_checks):
            obstacles.append("There are no checks in epcv.toml.")
            ways = []
        for way in ways:
            try:
                way()
                break
            except _Unusable as obstacle:
                obstacles.append(str(obstacle))

        record = self._record
        if record.outcome == "not run":
            record.warnings.append(f"The tip could not be checked here. {' '.join(obstacles)}")
        elif config.setup and record.place == "checkout":
            record.warnings.append(
                f"The tip was checked in the checkout, so files that are in no commit may have helped. {obstacles[0]}"
            )
        with self._context.change.store.update() as state:
            add_verification(state, masked(record))

    def _in_checkout(self, fallback: _Fallback | None) -> None:
        if not fallback or fallback.checkout.workspace.git.commit_id("HEAD") != self._record.commit:
            raise _Unusable(f"No checkout that is free has {self._context.change.branch}.")
        checkout = fallback.checkout
        if operation := operation_under_way(checkout.workspace.git):
            raise _Unusable(f"A {operation} is under way in the checkout.")
        if dirty := checkout.claim(self._plan, fallback.plan_files):
            raise _Unusable(f"The checkout has uncommitted edits to {some(dirty)}.")
        try:
            if not checkout.is_main:
                install_again(checkout, checkout.workspace.head_tree, self._context)
            with checkout.guarded("the checks"):
                findings = self._judge(checkout.check_runner(self._on_activity, fallback.cache))
        finally:
            checkout.release()
        self._conclude(findings, "checkout")

    def _in_fresh_worktree(self) -> None:
        with self._fresh_worktree() as checkout, checkout.guarded("the checks"):
            check_runner = checkout.check_runner(self._on_activity, CheckCache())
            findings = self._judge(check_runner)
            red = [finding for finding in findings if finding.level == "fail" and finding.check_key]
            if red and not any(self._is_green_at_base(check_runner, finding) for finding in red):
                raise _Unusable(
                    f"In a fresh worktree `{one_line(red[0].check)}` is red without the change too. Give worktrees "
                    "what it needs with `setup` or `copy` in epcv.toml."
                )
        self._conclude(findings, "worktree")

    @contextlib.contextmanager
    def _fresh_worktree(self) -> Iterator[Checkout]:
        git = self._context.change.git
        root = self._worktrees.folder / _WORKTREE
        self._on_activity("Setting up a fresh worktree")
        try:
            checkout = self._set_up()
            if pointers := editable_installs(git.root, root, self._context.config):
                raise _Unusable(f"In a fresh worktree, {pointers[0].name} makes the checks import the checkout's code.")
            checkout.claim(self._plan, ())
            checkout.follow(self._plan, ())
            yield checkout
        finally:
            self._warn_of_shared_install(root)
            remove_worktree(git, root)

    def _set_up(self) -> Checkout:
        try:
            return self._worktrees.make(_WORKTREE, self._record.commit, advise=False)
        except Interrupted:
            raise
        except (EpcvError, OSError) as error:
            raise _Unusable(f"A fresh worktree could not be set up. {one_line(explain(error), 500)}") from error

    def _warn_of_shared_install(self, root: Path) -> None:
        for pointer in editable_installs(root, root, self._context.config):
            if not pointer.is_relative_to(root):
                self._context.warn(
                    f"`setup` has pointed {pointer} at a worktree that is now removed. Install your project there "
                    "again, and have `setup` make an environment inside the worktree."
                )

    def _judge(self, check_runner: CheckRunner) -> list[Finding]:
        results = check_runner.phase_end(check_runner.workspace.head_tree, self._tasks, allow_red=False)
        return [finding for result in results for finding in result.findings]

    def _is_green_at_base(self, check_runner: CheckRunner, red: Finding) -> bool:
        """Whether this worktree can run the check at all, as shown by the commit at which the branch began."""
        git = check_runner.workspace.git
        base = self._context.change.store.read().base
        if not base or not git.commit_id(base):
            return False
        return check_runner.recheck(red.check_key, git.tree_id(base))

    def _conclude(self, findings: list[Finding], place: Place) -> None:
        record = self._record
        record.place = place
        record.failures = [finding for finding in findings if finding.level == "fail"][:_MOST_FAILURES]
        record.warnings = [finding.message for finding in findings if finding.level == "warning"]
        record.outcome = "failed" if record.failures else "passed"
