"""One phase at a time: `epcv explore`, `code`, `verify` and `commit`."""

from epcv.change.report import evidence_report
from epcv.change.state import Failure
from epcv.errors import Exit, Refused
from epcv.flows.gates import open_gate
from epcv.run.job import BLOCKED, Job
from epcv.run.outcomes import outcome_of
from epcv.run.session import Run
from epcv.tasks.code import code
from epcv.tasks.commit import commit
from epcv.tasks.explore import explore
from epcv.tasks.verify import verify


def one_step(run: Run) -> None:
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
    task, mode, name = run.hand_task, run.options.mode, run.change.name
    with run.coding():
        job = Job(run, task, run.home)
        try:
            job.begin()
            if mode == "verify":
                job.keep(job.tree, "coded", examined="")
            failure = {"code": code, "verify": verify, "commit": commit}[mode](job)
            if failure:
                _note_failure(job, failure)
        finally:
            job.end()
            run.display.ended(task, outcome_of(run, task) if job.record.status != "pending" else "")
    if mode == "verify":
        run.display.show(evidence_report(run.ledger.status(), task.id))
    following = "code" if failure else {"code": "verify", "verify": "commit", "commit": "status"}[mode]
    run.say(f"Next: epcv {following} {name}{'' if following == 'status' else f' {task.id}'}")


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
