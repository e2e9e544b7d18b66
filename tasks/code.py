"""Code: one attempt at a task, by the coder or, for a terminal step, by its command."""

from epcv.change.replies import CoderReply
from epcv.change.schedule import may_stay_red
from epcv.change.state import BLOCKED, Failure, people_have_said
from epcv.evidence.checks.commands import all_checks
from epcv.run.job import Job, failure
from epcv.tasks.ask import Asking, TimedOut, Unusable, ask
from epcv.tasks.phase import phase
from epcv.text import clip, one_line
from epcv.workspace.masking import masked
from epcv.workspace.process.sandbox import Access


@phase
def code(job: Job) -> Failure | None:
    job.step("code")
    with job.run.store.update_task(job.task.id) as record:
        record.attempts, record.evidence, record.verdict, record.warnings = job.round + 1, [], None, []
    reply, failed = _run_command(job) if job.task.action == "terminal" else _ask_coder(job)
    job.keep(job.workspace.snapshot(), "coding" if failed else "coded", reply=reply, examined="")
    return failed


def _ask_coder(job: Job) -> tuple[CoderReply | None, Failure | None]:
    run, record, state = job.run, job.record, job.run.state
    declared = job.reply.changed_tests
    try:
        reply = ask(
            Asking(run, "coder", job.checkout, job),
            "code",
            CoderReply,
            None,
            task=job.task,
            context=run.plan.context,
            specification=run.plan.specification_beside_context,
            reopened=job.reopened,
            protected=job.checkout.protected,
            checks=[check.run for check in all_checks(run.config, run.plan.checks) if check.when == "task"],
            notes=[
                *people_have_said(state, job.task.phase),
                *record.notes,
                *([job.layout.conflict_note()] * bool(job.layout.conflicts)),
            ],
            failures=record.failures,
            rounds=run.config.fix_rounds,
            resumed=job.tree != job.layout.before,
            carried=state.carried,
            may_stay_red=may_stay_red(state, run.plan, job.task),
            still_red=state.still_red,
        )
    except (TimedOut, Unusable) as error:
        return job.reply, failure("coder", str(error).splitlines()[0].rstrip(":"), str(error))
    job.forget_conflicts()
    # A test that was declared in an earlier round is still changed, and still for that reason.
    reply.changed_tests += [test for test in declared if test.path not in {new.path for new in reply.changed_tests}]
    reply = masked(reply)
    return reply, failure(BLOCKED, reply.summary or "The coder gave no reason.") if reply.status == "blocked" else None


def _run_command(job: Job) -> tuple[CoderReply, Failure | None]:
    run, root, command = job.run, job.workspace.root, job.task.command
    job.activity(command)
    with job.checkout.guarded("the step's command") as aftermath:
        result = run.runner.run(command, cwd=root, timeout=run.config.check_timeout, access=Access(root))
    job.tampered += aftermath.touched
    reply = masked(CoderReply(status="done", summary=f"Ran: {command}"))
    if result.ok:
        return reply, None
    ended = f"timed out after {run.config.check_timeout:g} s" if result.timed_out else f"exited {result.exit_code}"
    last_words = one_line(result.stdout.strip().rpartition("\n")[2], 120)
    return reply, failure("command", f"The command {ended}. {last_words}", clip(result.stdout, 6000))
