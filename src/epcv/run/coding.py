"""Holding the home checkout while agents code, and running the checks before and after they do."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from epcv.change.schedule import open_phase
from epcv.run import admission
from epcv.run.awake import awake
from epcv.run.checkout.held import Checkout
from epcv.run.checkout.setup import install_again, new_dependencies
from epcv.run.context import Run
from epcv.text import some


@contextlib.contextmanager
def coding(run: Run) -> Iterator[Checkout]:
    """Own the home checkout, on the change's branch. Outside this block, as at a gate, a person may work there."""
    run.checkouts.enter_branch()
    _commit_edited_plan(run)
    with awake(), holding_home(run) as home:
        is_persons = home.is_main and not run.options.on_worker
        if is_persons:
            run.reporter.say_once(
                f"Working on {run.change.branch}. epcv now owns this checkout.\n"
                "Edits made here meanwhile are taken for an agent's. To go on working, use --worktree."
            )
        with run.plan_sync.while_coding(run.jobs):
            try:
                yield home
                if run.state.allow_red and run.options.mode != "sync" and open_phase(run.state) is None:
                    with at_tip(run) as checkout:
                        run_baseline(run, checkout)
            finally:
                home.workspace.list_shelved()
                run.plan_sync.sync()
                if is_persons and run.options.jobs > 1:
                    _warn_of_new_dependencies(run, home)


@contextlib.contextmanager
def holding_home(run: Run) -> Iterator[Checkout]:
    """Claim the home checkout. Refuse it unless it is clean, with checks that are green or allowed to be red."""
    home = run.checkouts.home
    plan = run.plan_sync.sync()
    dirty = home.claim(plan, run.plan_sync.files())
    admission.require_clean(dirty, in_worktree=not home.is_main)
    run.host.prepare()
    try:
        if not home.is_main:
            install_again(home, home.workspace.head_tree, run.checkouts.context)
        # A merge has to be green, whatever the branch was, and may bring other checks.
        if run.options.mode != "sync":
            run_baseline(run, home)
        yield home
    finally:
        home.release()


@contextlib.contextmanager
def at_tip(run: Run) -> Iterator[Checkout]:
    """Lend a checkout that can run the branch's checks: the home, unless jobs have changed the dependencies."""
    home = run.checkouts.home
    files = run.plan_sync.files()
    if run.jobs == 1 or not run.config.setup or not new_dependencies(home, home.workspace.head_tree):
        home.follow(run.plan, files)
        yield home
        return
    with run.checkouts.pool.for_job(home.workspace.head) as checkout:
        checkout.follow(run.plan, files)
        checkout.workspace.move_to(home.workspace.head)
        install_again(checkout, checkout.workspace.head_tree, run.checkouts.context)
        yield checkout


def run_baseline(run: Run, checkout: Checkout) -> None:
    """Run the checks on the committed code, and refuse to go on if they are red and may not be."""
    workspace = checkout.workspace
    with run.reporter.step("checks"), checkout.guarded("the checks"):
        findings = checkout.check_runner(run.reporter.activity).baseline(workspace.head_tree)
    with run.store.update() as state:
        admission.judge_baseline(state, run.plan_sync.plan_if_any, workspace, findings, run.options.allow_red)


def _commit_edited_plan(run: Run) -> None:
    """Commit the plan's files, unless only statuses have changed: those go into the next task's commit."""
    edited = set(run.commits.uncommitted_plan_files()) - run.change.exports
    if any(Path(path).name != "STATUS.md" for path in edited):
        run.commits.checkpoint(f"Add the plan for {run.change.name}")


def _warn_of_new_dependencies(run: Run, home: Checkout) -> None:
    """Warn of the manifests that jobs have changed, since they installed the dependencies only in their worktrees."""
    changed = new_dependencies(home, home.workspace.head_tree)
    if changed:
        run.reporter.warn_once(f"This run has changed {some(changed)}. Install the dependencies here too.")
