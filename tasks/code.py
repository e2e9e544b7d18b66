"""Code: one attempt at a task, by the coder or, for a terminal step, by its command."""

from epcv.change.plan import digest
from epcv.change.replies import CoderReply
from epcv.change.schedule import may_stay_red
from epcv.change.state import BLOCKED, Failure, people_have_said
from epcv.evidence.checks.commands import all_checks
from epcv.run import briefing
from epcv.run.conversation import Conversation
from epcv.run.job import Job, failure
from epcv.tasks.ask import Asking, NoReply, ask
from epcv.tasks.phase import phase
from epcv.text import clip, one_line
from epcv.workspace.masking import masked
from epcv.workspace.process.sandbox import Access


@phase
def code(job: Job) -> Failure | None:
    """Make one attempt, and hold what it leaves on disk. Return why it failed, if it did."""
    job.step("code")
    with job.run.store.update_task(job.task.id) as record:
        record.attempts = job.round + 1
        record.evidence = []
        record.verdict = None
        record.warnings = []
    if job.task.action == "terminal":
        reply, failed = _run_command(job)
    else:
        reply, failed = _ask_coder(job)
    job.keep(job.workspace.snapshot(), "coding" if failed else "coded", reply=reply, examined="")
    return failed


def _ask_coder(job: Job) -> tuple[CoderReply, Failure | None]:
    run = job.run
    state = run.state
    record = job.record
    earlier = job.reply
    notes = [*people_have_said(state, job.task.phase), *record.notes]
    if record.earlier_failure:
        notes.append(f"An earlier try is in the workspace. It failed: {record.earlier_failure}")
    if job.layout.conflicts:
        notes.append(job.layout.conflict_note())
    protected = briefing.protected_beside_context(run, job.checkout.protected)
    checks = [check.run for check in all_checks(run.config, run.plan.checks) if check.when == "task"]
    try:
        reply = ask(
            Asking(run, "coder", job.checkout, job, _conversation(job, [*notes, *job.checkout.protected, *checks])),
            "code",
            CoderReply,
            words=briefing.persons_words(run),
            context=run.plan.context,
            specification=run.plan.specification_beside_context,
            others=briefing.other_tasks(run.plan, state, job.task),
            warnings=briefing.earlier_warnings(state),
            asked_for=record.asked_for,
            task=job.task,
            shown=briefing.task_text(job.task),
            description=earlier.commit_body,
            reopened=job.reopened,
            protected=protected,
            checks=checks,
            notes=notes,
            failures=record.failures,
            rounds=run.config.fix_rounds,
            resumed=job.has_work,
            carried=state.carried,
            may_stay_red=may_stay_red(state, run.plan, job.task),
            still_red=state.still_red,
        )
    except NoReply as error:
        return job.reply, failure("coder", error.summary, str(error))
    job.forget_conflicts()

    # A test that was declared in an earlier round is still changed, and still for that reason.
    declared_now = {test.path for test in reply.changed_tests}
    reply.changed_tests += [test for test in earlier.changed_tests if test.path not in declared_now]
    # A fix round's summary is of the fix, and the commit is to describe the task.
    reply.description = reply.description or earlier.commit_body
    reply = masked(reply)
    if reply.status == "blocked":
        return reply, failure(BLOCKED, reply.summary or "The coder gave no reason.")
    return reply, None


def _conversation(job: Job, guidance: list[str]) -> Conversation:
    """Return the coder's conversation. It goes on only if nothing but the failure is new to the coder."""
    plan = job.run.plan
    place = f"{job.workspace.root} {job.record.run}"
    told = digest(place, job.task.work_digest(), plan.context, plan.specification, *guidance)
    conversation = Conversation(job.run.store, job.task.id, job.round, told)
    if job.round and job.record.explored_round == job.round:
        # The explorer was called because the coder's own theory keeps failing.
        conversation.forget()
    return conversation


def _run_command(job: Job) -> tuple[CoderReply, Failure | None]:
    root = job.workspace.root
    command = job.task.command
    timeout = job.run.config.check_timeout
    job.activity(command)
    with job.checkout.guarded("the step's command") as undone:
        result = job.run.runner.run(command, cwd=root, timeout=timeout, access=Access(root))
    job.note_tampering(undone.protected)
    reply = masked(CoderReply(status="done", summary=f"Ran: {command}"))
    if result.ok:
        return reply, None
    if result.timed_out:
        ended = f"timed out after {timeout:g} s"
    else:
        ended = f"exited {result.exit_code}"
    last_line = one_line(result.stdout.strip().rpartition("\n")[2], 120)
    return reply, failure("command", f"The command {ended}. {last_line}", clip(result.stdout, 6000))
