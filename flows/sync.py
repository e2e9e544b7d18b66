"""Merging another commit into a change's branch: its base, or what people have pushed.

    merge ── clean and green → commit
      └── a conflict, or red → a task: code → evidence → verify → commit

The branch moves only when the merge has passed.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from epcv.change.follow_ups import add_follow_up, unfinished_merge
from epcv.change.report import tip_verdict
from epcv.change.state import Finding, MergeSource
from epcv.errors import Exit, Refused
from epcv.flows.rounds import run_rounds
from epcv.run.checkout.held import Checkout
from epcv.run.coding import coding
from epcv.run.context import Run
from epcv.run.follow_up.abandoning import abandon_merge
from epcv.run.follow_up.merge import PlannedMerge, plan_merge
from epcv.run.follow_up.merge_job import MergeJob, broken_by_the_base, merge_if_green
from epcv.run.follow_up.texts import merge_task
from epcv.run.scheduler import run_job
from epcv.tasks.verify_tip import verify_tip


def sync(run: Run) -> Exit:
    """Finish the merge that an earlier run began, if any, and then make the one that is asked for."""
    if run.state.carried:
        raise Refused(f"{run.change.name} has tests that wait for their code. First: epcv batch {run.change.name}")
    run.pacing.require_unpaused()
    with coding(run) as home:
        if not _finish_earlier_merge(run, home):
            return Exit.FAILED
        source = run.options.merge
        is_due = source and not home.workspace.git.is_ancestor(source.commit, home.workspace.head)
        if source and is_due and not _merge(run, home, source):
            return Exit.FAILED
    verify_tip(run)
    status = run.plan_sync.status()
    if not status.verified:
        run.warn(tip_verdict(status))
        return Exit.FAILED
    return Exit.DONE


def _finish_earlier_merge(run: Run, home: Checkout) -> bool:
    task_id = unfinished_merge(run.state)
    if not task_id:
        return True
    source = run.state.follow_ups[task_id].merges
    assert source
    git = home.workspace.git
    is_wanted = run.state.tasks[task_id].status == "pending" and git.commit_id(source.commit)
    if not is_wanted or git.is_ancestor(source.commit, home.workspace.head):
        abandon_merge(run)
        return True
    return _run_task(run, task_id, plan_merge(run.change, home, source))


def _merge(run: Run, home: Checkout, source: MergeSource) -> bool:
    """Merge a commit, with a coder if that takes one. Return whether it is on the branch now."""
    workspace = home.workspace
    merge = plan_merge(run.change, home, source)
    red: list[Finding] = []
    if not merge.conflicts:
        red = merge_if_green(run, home, merge)
        if not red:
            run.say(f"Merged {source.name}, with no conflict. Every check and proof passes.")
            return True
    broken = broken_by_the_base(run, home, merge) if source.is_base else None
    if broken:
        run.warn(
            f"`{broken}` is red on {source.name} by itself, so it was not merged. If {source.name} needs new "
            "dependencies, install them. Otherwise it has to be fixed first."
        )
        return False
    own = [file.path for file in run.review().work.files]
    with run.store.update() as state:
        task_id = add_follow_up(state, merge_task(workspace.git, merge, workspace.head, red, own))
    run.plan_sync.sync()
    return _run_task(run, task_id, merge)


def _run_task(run: Run, task_id: str, merge: PlannedMerge) -> bool:
    run.pacing.take_step(task_id)
    with ThreadPoolExecutor(1, thread_name_prefix="subflow") as subflows:
        run_job(run, run.plan.task(task_id), partial(run_rounds, subflows=subflows), partial(MergeJob, merge=merge))
    if run.state.tasks[task_id].landed:
        return True
    abandon_merge(run)
    return False
