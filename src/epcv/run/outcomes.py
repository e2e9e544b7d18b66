"""The ways in which a task ends other than by its rounds."""

import contextlib

from epcv.change.plan import Task
from epcv.change.state import now
from epcv.errors import PlanError, Stopped, explain
from epcv.formats.ralph.skip import already_complete
from epcv.run.context import Run
from epcv.run.job import Job
from epcv.run.plan.removals import vanished
from epcv.run.plan.stashing import edited_since_carried
from epcv.text import some

ALREADY_COMPLETE = "Verified already complete"


class Superseded(Stopped):
    """The plan no longer asks for this work. That ends the job, costs no round, and does not stop the run."""


def require_still_planned(job: Job) -> None:
    """Beside jobs, nothing keeps a person from editing the plan."""
    run, task = job.run, job.task
    with run.plan_sync.lock:
        current = run.accept_plan().task(task.id)
        run.checkouts.home.follow(run.plan, run.plan_sync.files())
        gone = [i for i in run.state.carried if not run.plan.task(i).text]
        edited = [i for i in run.state.carried if edited_since_carried(run.plan, run.state, i)]
    if gone:
        raise Superseded(f"Task {task.id} would be committed with task {some(gone)}, which has left the plan.")
    if edited:
        raise Superseded(f"Task {task.id} would be committed with task {some(edited)}, which has been edited.")
    if not current.text:
        raise Superseded(f"Task {task.id} was removed while it ran, so it is not committed.")
    if current.edited_since(task.work_digest()):
        raise Superseded(f"Task {task.id} was edited while it ran, so it goes back to the coder.")


def wait_in_task(job: Job, until: float) -> None:
    """No agent runs in the job's site meanwhile, so an edit to the plan there is a person's, and stands."""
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


def require_none_vanished(run: Run, also: BaseException | None) -> None:
    """Once the jobs have ended, the next reading of the plan takes a missing task file for a person's doing."""
    if not run.plan_sync.trust_statuses:
        with contextlib.suppress(PlanError):
            run.plan_sync.sync()
    if gone := vanished(run.plan, run.state):
        raise Stopped(
            f"The file of task {some(gone)} was deleted while agents were running, and one of them may have done it. "
            f"Bring it back from git, or go on without it. {explain(also) if also else ''}".strip()
        ) from also


def skip_if_complete(run: Run, task: Task) -> bool:
    """RALPH's smart skip. A step that a person has reset, or that has been begun, is run."""
    record = run.state.tasks[task.id]
    if (
        task.action == "code"
        or record.run > 1
        or record.attempts
        or not already_complete(task, run.checkouts.home.workspace.root)
    ):
        return False
    with run.store.update() as state:
        record = state.tasks[task.id]
        record.status, record.reason, record.ended = "done", ALREADY_COMPLETE, now()
        state.record("Completed", task=task.id, details=ALREADY_COMPLETE)
    run.display.ended(task, outcome_of(run, task))
    return True


def require_sound_environment(job: Job) -> None:
    """Before a task is failed for a red check, see that the check still passes without the task's work."""
    state, workspace = job.run.state, job.workspace
    findings = [finding for failure in job.record.failures for finding in failure.findings]
    if state.allow_red:
        return
    red = {finding.check_key or finding.check: finding.check for finding in findings if finding.check}
    for key, check in red.items():
        with job.checkout.guarded("the checks"):
            sound = job.check_runner.recheck(key, workspace.head_tree)
        if not sound:
            job.refund_rounds()
            raise Stopped(
                f"`{check}` is now red on the last good commit too, so the environment has broken, and not the "
                f"work. Task {job.task.id} has its rounds back. Mend the check."
            )


def outcome_of(run: Run, task: Task) -> str:
    if not (record := run.state.tasks.get(task.id)):
        return ""
    if record.landed and (found := run.plan_sync.commits.get(task.id)):
        return f"done, commit {found.commit[:10]}" + "".join(f"\n  Warning: {text}" for text in record.warnings)
    return f"{record.status}: {record.reason}" if record.reason else "stopped, with its work kept"
