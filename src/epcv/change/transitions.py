"""Every change to the status of a task or a phase. No other module assigns one."""

from epcv.change.plan import Plan, Task, TaskStatus
from epcv.change.state import PhaseRecord, State, TaskRecord, Work, now
from epcv.text import one_line

SETTLED = ("done", "skipped")
STUCK = ("failed", "blocked")
UNVERIFIED = "unverified: ticked outside epcv, so no check or verifier has judged it"
ALREADY_COMPLETE = "Verified already complete"


def adopt(record: TaskRecord, task: Task) -> None:
    """Give a new record the status that the plan shows. A task that another tool had begun goes first."""
    if task.status == "running" or task.status == "incomplete":
        record.first = True
        record.notes = [task.feedback] if task.feedback else []
        return
    record.status = task.status
    record.warnings = []
    record.reason = None
    if task.status == "done":
        record.warnings.append(UNVERIFIED)
    if task.status in STUCK:
        record.reason = f"The plan marks it {task.status}"
    if task.status == "skipped" and task.optional:
        record.reason = "Optional: `epcv batch --optional` runs it"


def include_optional(state: State, plan: Plan) -> None:
    """Make the optional tasks pending, as a person has asked."""
    for task in plan.tasks:
        record = state.tasks[task.id]
        if task.optional and record.status == "skipped":
            record.status = "pending"
            record.reason = None
            open_again(phase_of(state, task.id))


def adopt_committed(record: TaskRecord, run: int) -> None:
    """Mark a new record as done, because the branch has the task's commit."""
    record.status = "done"
    record.landed = True
    record.run = run
    record.attempts = 1


def start(record: TaskRecord) -> bool:
    """Mark a pending task as running. Return False for a task that is not to be run."""
    if record.status == "pending":
        record.status = "running"
    return record.status == "running"


def interrupt(record: TaskRecord) -> None:
    """Make a running task pending again, ahead of the others."""
    record.status = "pending"
    record.first = True


def defer(state: State, task_id: str) -> None:
    """Let a verified task wait for the task that turns its tests green."""
    record = state.tasks[task_id]
    record.status = "pending"
    record.reason = "Verified; it is committed once its tests pass"
    state.carried.append(task_id)


def undefer(state: State, task_id: str) -> dict[str, Work]:
    """Stop deferring a task, and start again the tasks whose work was made on top of it. Return that work."""
    if task_id not in state.carried:
        return {}
    dropped = {other: work for other, work in work_built_on(state, task_id).items() if not work.in_checkout}
    state.carried = state.carried[: state.carried.index(task_id)]
    for other in dropped:
        record = state.tasks[other]
        record.work = None
        record.failures = []
        record.attempts = 0
    for other in (task_id, *dropped):
        record = state.tasks[other]
        if record.status == "pending":
            record.reason = None
            record.first = other == task_id  # The tests come first again.
    return dropped


def complete(state: State, task_id: str, *, inspect: bool) -> None:
    """Mark a task as done, because its commit is on the branch."""
    record = state.tasks[task_id]
    record.status = "done"
    record.landed = True
    record.first = False
    record.ended = now()
    record.work = None
    record.reason = None
    record.stash = None
    record.stashed_work = None
    record.failed_attempts = [one_line(failure.reason, 300) for failure in record.failures]
    record.failures = []
    record.attempts = max(record.attempts, 1)
    _forget_deferred(state, task_id)

    follow_up = state.follow_ups.get(task_id)
    # A merge or a fix adds nothing to the phase, so its inspection and its approval stand.
    if not follow_up or follow_up.kind == "review":
        phase = phase_of(state, task_id)
        if phase.status != "open":
            reset_inspections(phase)
        if inspect:
            phase.needs_inspection = True
        phase.needs_approval = state.hitl
    verdict = record.verdict.verdict if record.verdict else "Exit 0"
    state.record("Completed", task=task_id, details=f"{verdict}, attempt {record.attempts}")


def complete_without_work(state: State, task_id: str) -> None:
    """Mark a step as done, because its whole outcome exists already."""
    record = state.tasks[task_id]
    record.status = "done"
    record.reason = ALREADY_COMPLETE
    record.ended = now()
    state.record("Completed", task=task_id, details=ALREADY_COMPLETE)


def tick(state: State, task_id: str, *, actor: str) -> None:
    """Mark a task as done on a person's word, with a warning that nothing has verified it."""
    record = state.tasks[task_id]
    record.status = "done"
    record.warnings = [UNVERIFIED]
    record.ended = now()
    record.reason = None
    record.blocked_by = None
    record.escalate = False
    record.verdict = None
    state.record("Ticked", task=task_id, actor=actor)


def skip(state: State, task_id: str, *, actor: str, note: str = "") -> None:
    """Leave a task out. Its dependants go ahead."""
    record = state.tasks[task_id]
    record.status = "skipped"
    record.escalate = False
    record.blocked_by = None
    record.ended = now()
    record.reason = one_line(note) or f"Skipped by {actor}"
    state.record("Skipped", task=task_id, actor=actor, details=one_line(note))


def give_up(state: State, task_id: str, reason: str, stash: str | None, *, blocked: bool = False) -> None:
    """Mark a task as failed, or as `blocked`, with its work in `stash`."""
    record = state.tasks[task_id]
    record.status = "blocked" if blocked else "failed"
    record.first = False
    record.ended = now()
    record.reason = reason
    record.stash = stash
    record.stashed_work = None
    if stash and record.work and not record.work.includes and task_id not in state.carried:
        record.stashed_work = record.work.model_copy(update={"commit": stash, "in_checkout": False})
    record.work = None
    _forget_deferred(state, task_id)
    state.record(record.status.capitalize(), task=task_id, details=one_line(reason))


def mark_stuck(state: State, task_id: str, status: TaskStatus) -> None:
    """Mark a task as failed or blocked on a person's word."""
    record = state.tasks[task_id]
    record.status = status
    record.reason = f"A person marked it {status}"
    record.blocked_by = None
    if record.landed:
        # A new run number keeps the old commit from being taken for this task's.
        record.run += 1
        record.landed = False
    open_again(phase_of(state, task_id))


def reopen(state: State, task_id: str, *, actor: str, note: str = "", from_stash: bool = False) -> None:
    """Make a task pending again, with fresh rounds."""
    old = state.tasks[task_id]
    new = TaskRecord(
        title=old.title,
        phase=old.phase,
        depends_on=old.depends_on,
        marked=old.marked,
        exported=old.exported,
        had_text=old.had_text,
        approved=old.approved,
        run=old.run + 1,
        first=True,
        standing_warnings=old.standing_warnings,
        asked_for=old.asked_for,
        changed_tests=old.changed_tests if old.landed else [],
    )
    if old.landed:
        new.standing_warnings = old.rule_warnings()
    if old.status != "done":
        new.notes = list(old.notes)
    if note:
        new.notes.append(note)
    if from_stash and old.stash:
        new.work = Work(commit=old.stash)
        # With this record, the job can see that a person has only corrected the task. A note is for a coder.
        if old.stashed_work and old.stashed_work.commit == old.stash and not note:
            new.work = old.stashed_work
        new.earlier_failure = old.reason or ""
    state.tasks[task_id] = new

    undefer(state, task_id)
    phase = phase_of(state, task_id)
    open_again(phase)
    if actor != "inspector":
        phase.inspections = 0
    state.record("Reopened", task=task_id, actor=actor, details=one_line(note))


def block_dependants(state: State) -> None:
    """Block the tasks that wait on a stuck one, and free those that no longer do."""
    for record in state.tasks.values():
        if record.blocked_by:
            record.status = "pending"
            record.blocked_by = None
            record.reason = None
    stuck = [task_id for task_id, record in state.tasks.items() if record.status in STUCK]
    if not stuck:
        return
    dependants: dict[str, list[str]] = {}
    for task_id, record in state.tasks.items():
        for needed in record.depends_on:
            dependants.setdefault(needed, []).append(task_id)
    # The list grows as it is read, so that a block reaches the dependants of dependants.
    for cause in stuck:
        for task_id in dependants.get(cause, ()):
            record = state.tasks[task_id]
            if record.status == "pending":
                record.status = "blocked"
                record.blocked_by = cause
                record.reason = f"Needs task {cause}, which is {state.tasks[cause].status}"
                stuck.append(task_id)


def end_inspection(phase: PhaseRecord, *, passed: bool, by: str = "inspector") -> None:
    """Record an inspection's verdict."""
    phase.inspections += 1
    phase.needs_inspection = False
    if passed:
        phase.status = "passed"
        phase.validated_by = by
        phase.validated = now()
    else:
        phase.status = "failed"
        phase.validated_by = ""
        phase.validated = None


def open_again(phase: PhaseRecord) -> None:
    """Open a phase for more work. Only another inspection clears a failed one, whatever becomes of its tasks."""
    if phase.status == "failed":
        phase.needs_inspection = True
    phase.status = "open"


def reset_inspections(phase: PhaseRecord) -> None:
    """Open a phase, and count its inspections from zero."""
    phase.status = "open"
    phase.inspections = 0


def inspect_again(phase: PhaseRecord) -> None:
    """Give a failed phase fresh inspections, of which the first is due."""
    reset_inspections(phase)
    phase.needs_inspection = True


def phase_of(state: State, task_id: str) -> PhaseRecord:
    return state.phases.setdefault(state.tasks[task_id].phase, PhaseRecord())


def work_built_on(state: State, task_id: str) -> dict[str, Work]:
    """Return the held work of other tasks that was made on top of this one's. Only a deferred task has any."""
    if task_id not in state.carried:
        return {}
    chain = state.carried[state.carried.index(task_id) :]
    commits = {work.commit for deferred in chain if (work := state.tasks[deferred].work)}
    found = {}
    for other, record in state.tasks.items():
        if record.work and (other in chain[1:] or record.work.includes in commits):
            found[other] = record.work
    return found


def _forget_deferred(state: State, task_id: str) -> None:
    state.carried = [deferred for deferred in state.carried if deferred != task_id]
