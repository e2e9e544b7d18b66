"""Commit: add verified work to the branch, one task at a time and with no merge commit."""

from epcv.change.schedule import may_stay_red
from epcv.change.state import Failure
from epcv.run.job import Job, failure
from epcv.run.outcomes import require_still_planned
from epcv.tasks.phase import phase
from epcv.tasks.verify import gather_evidence, judge_new_concerns


@phase
def commit(job: Job) -> Failure | None:
    """Commit the job's work on the tip, or defer it. Return why it goes back to the coder, if it does."""
    run = job.run
    job.step("commit")
    with run.commits.queue:
        run.runner.raise_if_interrupted()
        if job.workspace.for_a_job:
            require_still_planned(job)
        job.catch_up()
        if job.layout.conflicts:
            return failure("merge", job.layout.conflict_note())
        # Where the tip has moved, the combined code is new and must pass the rules again.
        failed = gather_evidence(job) or judge_new_concerns(job)
        if failed:
            return failed
        if job.workspace.for_a_job:
            require_still_planned(job)  # The checks may have taken minutes.
        work = job.record.work
        if work and not work.green and may_stay_red(run.state, run.plan, job.task):
            job.defer()
            return None
        job.land()
    return None
