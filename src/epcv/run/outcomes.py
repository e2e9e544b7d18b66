"""The ways in which a task ends other than by its rounds."""

import contextlib
from dataclasses import replace

from epcv.change import transitions
from epcv.change.edits import Edit, Kind, superseding_edit
from epcv.change.plan import Task
from epcv.errors import PlanError, Stopped, explain
from epcv.formats.ralph.skip import already_complete
from epcv.run.context import Run
from epcv.run.job import Job
from epcv.run.plan.removals import vanished
from epcv.text import some


class Superseded(Stopped):
    """The plan no longer asks for this work. That ends the job, costs no round, and does not stop the run."""


def require_still_planned(job: Job) -> None:
    """Raise `Superseded` if a person has edited or removed the job's task, as they can while jobs run."""
    run = job.run
    with run.plan_sync.lock:
        plan = run.accept_plan()
        run.checkouts.home.follow(plan, run.plan_sync.files())
        edit = superseding_edit(run.state, plan, job.task)
    if edit:
        raise Superseded(_why_superseded(job.task.id, edit))


def _why_superseded(task_id: str, edit: Edit) -> str:
    is_own = edit.task_id == task_id
    if is_own and edit.kind is Kind.REMOVED:
        return f"Task {task_id} was removed while it ran, so it is not committed."
    if is_own:
        return f"Task {task_id} was edited while it ran, so its work must meet the new text."
    what = "has left the plan" if edit.kind is Kind.REMOVED else "has been edited"
    return f"Task {task_id} would be committed with task {edit.task_id}, which {what}."


def wait_in_task(job: Job, until: float) -> None:
    """Wait out a rate limit. No agent runs in the checkout meanwhile, so an edit to the plan there is a person's."""
    run = job.run
    if job.workspace.for_a_job:
        run.runner.wait_until(until)
        return
    before = run.plan_sync.files_tree()
    try:
        run.runner.wait_until(until)
    finally:
        edited = run.plan_sync.files_tree() != before
        job.checkout.follow(run.plan, run.plan_sync.files(), job.task)
    if edited:
        raise Superseded(f"The plan was edited while task {job.task.id} waited, so it is read again.")
    job.checkout.guard.pin_plan()


def require_none_vanished(run: Run, other_error: BaseException | None) -> None:
    """Stop if a task's file was deleted while jobs ran, as an agent may have done it. The next run accepts that."""
    if not run.plan_sync.trust_statuses:
        with contextlib.suppress(PlanError):
            run.plan_sync.sync()
    gone = vanished(run.plan, run.state)
    if not gone:
        return
    message = (
        f"The file of task {some(gone)} was deleted while agents were running, and one of them may have done it. "
        "Bring it back from git, or go on without it."
    )
    if other_error:
        message += f" {explain(other_error)}"
    raise Stopped(message) from other_error


def skip_if_complete(run: Run, task: Task) -> bool:
    """Mark a step as done if its outcome exists already, as RALPH Runner does. Return whether it was.

    A step that has been begun, or that a person has reset, is run.
    """
    record = run.state.tasks[task.id]
    if task.action == "code" or record.run > 1 or record.attempts:
        return False
    if not already_complete(task, run.checkouts.home.workspace.root):
        return False
    with run.store.update() as state:
        transitions.complete_without_work(state, task.id)
    show_outcome(run, task)
    return True


def require_sound_environment(job: Job) -> None:
    """Stop, and refund the task's rounds, if a check that failed it is now red without its work too."""
    if job.run.state.allow_red or job.run.options.mode == "sync":
        return
    red = {}
    for failure in job.record.failures:
        for finding in failure.findings:
            if finding.check:
                red[finding.check_key or finding.check] = finding.check
    for key, check in red.items():
        with job.checkout.guarded("the checks"):
            is_green = job.check_runner.recheck(key, job.workspace.head_tree)
        if not is_green:
            job.refund_rounds()
            raise Stopped(
                f"`{check}` is now red on the last good commit too, so the environment has broken, and not the "
                f"work. Task {job.task.id} has its rounds back. Fix the check."
            )


def show_outcome(run: Run, task: Task) -> None:
    """Show how a task has ended. The display gets the task with the status that it has now."""
    record = run.state.tasks.get(task.id)
    if record:
        task = replace(task, status=record.status)
    run.display.ended(task, outcome_of(run, task))


def outcome_of(run: Run, task: Task) -> str:
    """Return how a task has ended, in words. It is empty for a task that has left the plan."""
    record = run.state.tasks.get(task.id)
    if not record:
        return ""
    found = run.plan_sync.commits.get(task.id)
    if record.landed and found:
        warnings = "".join(f"\n  Warning: {text}" for text in record.warnings)
        return f"done, commit {found.commit[:10]}{warnings}"
    if record.reason:
        return f"{record.status}: {record.reason}"
    return "stopped, with its work kept"
