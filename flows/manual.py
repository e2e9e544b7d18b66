"""Manual mode, one step at a time: `epcv explore`, `code`, `verify` and `commit`."""

from epcv.change.report import evidence_report
from epcv.change.state import Failure
from epcv.errors import Exit, Refused
from epcv.flows.gates import open_gate
from epcv.run.coding import coding
from epcv.run.context import Run
from epcv.run.job import Job
from epcv.run.manual import next_manual_task
from epcv.run.outcomes import show_outcome
from epcv.run.result import rejection
from epcv.tasks.code import code
from epcv.tasks.commit import commit
from epcv.tasks.explore import explore
from epcv.tasks.verify import verify


def one_step(run: Run) -> Exit:
    """Run the step that the command names, and say which command comes next."""
    if run.state.rejected:
        raise Refused(rejection(run.state))
    if run.options.mode == "explore":
        _explore(run)
        return Exit.DONE
    return _work(run)


def _explore(run: Run) -> None:
    name = run.change.name
    planning = run.state.planning
    if not planning or planning.direction_approved:
        raise Refused(f"The direction of {name} is settled. Go on with: epcv plan {name}")
    if not planning.explored:
        explore(run)
    assert run.state.planning
    if run.state.planning.questions:
        _, view = open_gate(run, "interview")
        next_command = "explore"
    else:
        _, view = open_gate(run, "direction")
        next_command = "plan"
    run.display.show(view.markdown)
    run.say(f"Answer with `epcv approve {name}` (or revise, or reject). Then: epcv {next_command} {name}")


def _work(run: Run) -> Exit:
    assert run.options.task
    task = run.plan.task(run.options.task)
    with coding(run) as home:
        job = Job(run, task, home)
        try:
            job.claim()
            job.begin()
            failure = _run_step(job)
            if failure:
                _note_failure(job, failure)
        finally:
            job.end()
            if job.record.status == "pending":
                run.display.ended(task)
            else:
                show_outcome(run, task)
    if run.options.mode == "verify":
        run.display.show(evidence_report(run.plan_sync.status(), task.id))
    run.say(_what_follows(job, failure))
    if failure:
        return Exit.FAILED
    return Exit.DONE


def _run_step(job: Job) -> Failure | None:
    mode = job.run.options.mode
    if mode == "code":
        return code(job)
    if mode == "commit":
        return commit(job)
    # The person may have resolved the conflicts. The rules find any markers that are left.
    job.forget_conflicts()
    job.keep(job.tree, "coded", examined="")
    return verify(job)


def _what_follows(job: Job, failure: Failure | None) -> str:
    run = job.run
    name = run.change.name
    task = f"{name} {job.task.id}"
    if job.record.status == "blocked":
        return f"Once that is settled: epcv reset {task}"
    if failure:
        return f"Next: epcv code {task}; or fix it yourself, and then: epcv verify {task}"
    if run.options.mode == "code":
        return f"Next: epcv verify {task}"
    if run.options.mode == "verify":
        return f"Next: epcv commit {task}"
    following = next_manual_task(run)
    if following:
        return f"Next: epcv code {name} {following.id}"
    return f"No task is waiting. For the inspection, and whatever follows it: epcv run {name}"


def _note_failure(job: Job, failure: Failure) -> None:
    """Record a failed step. A person decides when to stop trying, so only a blocked task ends here."""
    job.fail(failure)
    if failure.blocks:
        job.give_up()
        return
    # Only the latest failures are kept, so that the task never runs out of rounds.
    most = max(job.run.config.fix_rounds, 1)
    with job.run.store.update() as state:
        del state.tasks[job.task.id].failures[:-most]
