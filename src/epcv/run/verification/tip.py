"""Verifying the tip of a change's branch, within a run or outside one. No model is called."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from epcv.change import lock
from epcv.change.plan import Plan
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import Refused
from epcv.evidence.checks.cache import CheckCache
from epcv.run.awake import awake
from epcv.run.checkout.held import Checkout, CheckoutContext, checkout_lock, new_records_folder
from epcv.run.checkout.pool import WorktreePool
from epcv.run.checkout.recovery import end_dead_runs, recover
from epcv.run.checkout.watchdog import watchdog
from epcv.run.context import Run
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import files_of, latest_state, plan_at, read_status
from epcv.run.plan.removals import without_forgotten
from epcv.run.plan.sync import PlanSync
from epcv.run.signals import interrupting
from epcv.run.verification.check import OnTip, TipCheck
from epcv.run.verification.record import finished_tasks, new_verification, tip_of, with_branchs_checks
from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import reconnect_worktrees
from epcv.workspace.masking import mask
from epcv.workspace.process.runner import Runner

Tell = Callable[[str], None]


def verify_in_run(run: Run) -> Status:
    """Verify the tip, unless it is verified already. Return the change's status after that."""
    plan = run.plan_sync.sync()
    status = run.plan_sync.status()
    tip = tip_of(run.change)
    if status.verified or not plan or not tip:
        return status
    cache = run.checkouts.context.cache
    if run.jobs > 1:
        # A pass in a job's worktree may rest on files that are only there.
        cache = CheckCache()
    on_tip = OnTip(run.checkouts.home, run.plan_sync.files(), cache)
    record = new_verification(run.change, run.state, plan, run.plan_sync.git.root, run.config, tip)
    with awake(), run.reporter.step("verify"):
        TipCheck(run.checkouts.pool, plan, finished_tasks(plan, run.state), record, run.reporter.activity).run(on_tip)
    return run.plan_sync.status()


def verify_at_rest(change: Change, config: Config, say: Tell, warn: Tell) -> Status:
    """Verify the tip outside a run, switching no branch. The caller holds the change's run lock."""
    reconnect_worktrees(change.git, change.name)
    status = replace(read_status(change, config, holds_lock=True), running=False)
    tip = tip_of(change)
    if status.verified or not tip:
        return status
    config = with_branchs_checks(change, config)
    place = change.checked_out_in() if change.tip() else change.git.root
    if place:
        change = replace(change, git=Git(place))

    with contextlib.ExitStack() as stack:
        lock.wait_until_free(change.store.question_lock)
        end_dead_runs(change.git, change.name)
        can_use_checkout = place is not None and _hold_checkout(stack, change.git)
        if can_use_checkout:
            recover(change.git.root, warn, shared=True)
        pool = stack.enter_context(_worktree_pool(change, config, warn))

        change.store.replace(latest_state(change, change.home(), warn))
        stack.callback(change.store.fold_updates)
        state = read_status(change, config, holds_lock=True).state
        root = stack.enter_context(files_of(change))
        plan = plan_at(root / change.plan)
        if not plan:
            raise Refused(f"{change.name} has no tasks yet. Plan it with: epcv plan {change.name}")
        plan = without_forgotten(plan, state)

        record = new_verification(change, state, plan, root, config, tip_of(change) or tip)
        on_tip = _main_checkout(pool.context, plan) if can_use_checkout else None
        say(f"Verifying the tip of {change.name}, {record.commit[:10]}")
        TipCheck(pool, plan, finished_tasks(plan, state), record, lambda text: say(f"  {text}")).run(on_tip)
    return replace(read_status(change, config, holds_lock=True), running=False)


@contextlib.contextmanager
def _worktree_pool(change: Change, config: Config, warn: Tell) -> Iterator[WorktreePool]:
    """Provide what a run would: a runner that signals stop, a watchdog, and worktrees that are removed afterwards."""
    records = new_records_folder(change)
    runner = Runner(records, sandbox=config.sandbox)
    with watchdog(records, change.name), interrupting(runner):
        pool = WorktreePool(CheckoutContext(change, config, runner, records, lambda text: warn(mask(text))))
        pool.clear(keep_home=True)
        try:
            yield pool
        finally:
            pool.clear(keep_home=True)


def _hold_checkout(stack: contextlib.ExitStack, git: Git) -> bool:
    """Take the checkout's lock. Return False if another run has it."""
    try:
        stack.enter_context(lock.running(checkout_lock(git), "This checkout"))
    except Refused:
        return False
    return True


def _main_checkout(context: CheckoutContext, plan: Plan) -> OnTip:
    root = context.change.git.root
    plan_files = PlanSync(context.change, root, context.warn, plan=plan).files()
    return OnTip(Checkout(root, context), plan_files, context.cache)
