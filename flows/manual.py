"""One phase at a time: `epcv explore`, `code`, `verify` and `commit`."""

from epcv.change.report import evidence_report
from epcv.change.state import Failure
from epcv.errors import Exit, Refused
from epcv.flows.gates import open_gate
from epcv.run.context import Run
from epcv.run.job import BLOCKED, Job
from epcv.run.manual import next_by_hand
from epcv.run.outcomes import outcome_of
from epcv.run.startup import rejection
from epcv.tasks.code import code
from epcv.tasks.commit import commit
from epcv.tasks.explore import explore
from epcv.tasks.verify import verify


def one_step(run: Run) -> None:
    if run.state.rejected:
        raise Refused(rejection(run.state))
    if run.options.mode == "explore":
        _explore(run)
    else:
        _work(run)


def _explore(run: Run) -> None:
    name, planning = run.change.name, run.state.planning
    if not planning or planning.direction_approved:
        raise Refused(f"The direction of {name} is settled. Go on with: epcv plan {name}")
    if not planning.explored:
        explore(run)
    assert run.state.planning
    asks = bool(run.state.planning.questions)
    run.display.show(open_gate(run, "interview" if asks else "direction")[1].markdown)
    run.say(
        f"Answer with `epcv approve {name}` (or revise, or reject). Then: epcv {'explore' if asks else 'plan'} {name}"
    )


def _work(run: Run) -> None:
    assert run.hand_task
    task, mode = run.hand_task, run.options.mode
    with run.coding():
        job = Job(run, task, run.home)
        try:
            job.claim()
            job.begin()
            if mode == "verify":
                job.layout.conflicts = []  # A person has had the coder's turn, and the rules look for markers.
                job.keep(job.tree, "coded", examined="")
            failure = {"code": code, "verify": verify, "commit": commit}[mode](job)
            if failure:
                _note_failure(job, failure)
        finally:
            job.end()
            run.display.ended(task, outcome_of(run, task) if job.record.status != "pending" else "")
    if mode == "verify":
        run.display.show(evidence_report(run.plan_sync.status(), task.id))
    run.say(_what_follows(job, failure))


def _what_follows(job: Job, failure: Failure | None) -> str:
    run, name, task_id = job.run, job.run.change.name, job.task.id
    if job.record.status == "blocked":
        return f"Once that is settled: epcv reset {name} {task_id}"
    if failure:
        return f"Next: epcv code {name} {task_id}; or mend it yourself, and then: epcv verify {name} {task_id}"
    if run.options.mode != "commit":
        return f"Next: epcv {'verify' if run.options.mode == 'code' else 'commit'} {name} {task_id}"
    if task := next_by_hand(run):
        return f"Next: epcv code {name} {task.id}"
    return f"No task is waiting. For the inspection, and whatever follows it: epcv run {name}"


def _note_failure(job: Job, failure: Failure) -> None:
    """A person decides when to stop trying, so only a blocked task ends here."""
    job.fail(failure)
    job.run.exit_code = Exit.FAILED
    if failure.source == BLOCKED:
        job.give_up()
        return
    with job.run.store.update() as state:
        record = state.tasks[job.task.id]
        del record.failures[: max(job.round - max(job.run.config.fix_rounds, 1), 0)]
