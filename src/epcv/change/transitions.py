"""How a task's record moves between statuses."""

from epcv.change.state import PhaseRecord, State, TaskRecord, Work, now
from epcv.errors import Refused
from epcv.text import one_line, some

SETTLED = ("done", "skipped")
STUCK = ("failed", "blocked")
UNVERIFIED = "unverified: ticked outside epcv, so no check or verifier has judged it"


def task_named(state: State, text: str) -> str:
    """A task's id as the plan spells it, so that `1` finds `01`."""
    alike = [task_id for task_id in state.tasks if task_id.lstrip("0").casefold() == text.lstrip("0").casefold()]
    if text in state.tasks or len(alike) == 1:
        return text if text in state.tasks else alike[0]
    raise Refused(f"{state.change} has no task {text}. Its tasks: {some(list(state.tasks), 30) or 'none yet'}.")


def people_have_said(state: State, before_phase: int | None = None) -> list[str]:
    """The notes given at phase gates, which steer the phases after them."""
    noted = [(number, phase.note) for number, phase in state.phases.items() if phase.note.strip()]
    return [f"After phase {number}: {note}" for number, note in noted if before_phase is None or number < before_phase]


def phase_of(state: State, task_id: str) -> PhaseRecord:
    return state.phases.setdefault(state.tasks[task_id].phase, PhaseRecord())


def reopen(state: State, task_id: str, *, actor: str, note: str = "", from_stash: bool = False) -> None:
    """Pending again, with fresh rounds."""
    old = state.tasks[task_id]
    notes = [*(old.notes if old.status != "done" else []), *([note] if note else [])]
    if from_stash and old.stash and old.reason:
        notes.append(f"An earlier try is in the workspace. It failed: {old.reason}")
    state.tasks[task_id] = TaskRecord(
        title=old.title,
        phase=old.phase,
        depends_on=old.depends_on,
        marked=old.marked,
        exported=old.exported,
        had_text=old.had_text,
        run=old.run + 1,
        first=True,
        notes=notes,
        standing_warnings=old.rule_warnings() if old.landed else old.standing_warnings,
        work=Work(commit=old.stash) if from_stash and old.stash else None,
    )
    uncarry(state, task_id)
    phase = phase_of(state, task_id)
    open_again(phase)
    if actor != "inspector":
        phase.inspections = 0
    state.record("Reopened", task=task_id, actor=actor, details=one_line(note))


def open_again(phase: PhaseRecord) -> None:
    """Only another inspection clears a failed one, whatever becomes of the tasks."""
    if phase.status == "failed":
        phase.needs_inspection = True
    phase.status = "open"


def uncarry(state: State, task_id: str) -> dict[str, Work]:
    """Work that was made on top of this task's holds that too, so its tasks start again. Returns that work."""
    if task_id not in state.carried:
        return {}
    dropped = {other: work for other, work in work_built_on(state, task_id).items() if not work.in_checkout}
    state.carried = state.carried[: state.carried.index(task_id)]
    for other in dropped:
        record = state.tasks[other]
        record.work, record.failures, record.attempts = None, [], 0
    for other in (task_id, *dropped):
        if (record := state.tasks[other]).status == "pending":
            record.reason, record.first = None, other == task_id  # The tests come first again.
    return dropped


def work_built_on(state: State, task_id: str) -> dict[str, Work]:
    """Of other tasks, if this one is carried."""
    chain = state.carried[state.carried.index(task_id) :] if task_id in state.carried else []
    commits = {work.commit for carried in chain if (work := state.tasks[carried].work)}
    return {
        other: record.work
        for other, record in (state.tasks.items() if chain else ())
        if record.work and (other in chain[1:] or record.work.includes in commits)
    }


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


def inspect_again(phase: PhaseRecord) -> None:
    """Give a failed phase fresh inspections."""
    phase.status = "open"
    phase.needs_inspection = True
    phase.inspections = 0


def skip(state: State, task_id: str, *, actor: str, note: str = "") -> None:
    record = state.tasks[task_id]
    record.status, record.escalate, record.blocked_by, record.ended = "skipped", False, None, now()
    record.reason = one_line(note) or f"Skipped by {actor}"
    state.record("Skipped", task=task_id, actor=actor, details=one_line(note))


def complete(state: State, task_id: str, *, inspect: bool) -> None:
    """Its commit is on the branch."""
    record = state.tasks[task_id]
    record.status, record.landed, record.first, record.ended = "done", True, False, now()
    record.work, record.reason, record.stash, record.failures = None, None, None, []
    record.attempts = max(record.attempts, 1)
    state.carried = [carried for carried in state.carried if carried != task_id]
    phase = phase_of(state, task_id)
    if phase.status != "open":
        phase.inspections = 0
    phase.status, phase.needs_inspection = "open", phase.needs_inspection or inspect
    phase.needs_approval = state.hitl
    verdict = record.verdict.verdict if record.verdict else "Exit 0"
    state.record("Completed", task=task_id, details=f"{verdict}, attempt {record.attempts}")


def give_up(state: State, task_id: str, reason: str, stash: str | None, *, blocked: bool = False) -> None:
    record = state.tasks[task_id]
    record.status, record.first, record.ended = "blocked" if blocked else "failed", False, now()
    record.reason, record.stash, record.work = reason, stash, None
    state.carried = [carried for carried in state.carried if carried != task_id]
    state.record("Blocked" if blocked else "Failed", task=task_id, details=one_line(reason))


def block_dependants(state: State) -> None:
    """Block what waits on a stuck task, and free what no longer does."""
    for record in state.tasks.values():
        if record.blocked_by:
            record.status, record.blocked_by, record.reason = "pending", None, None
    stuck = [task_id for task_id, record in state.tasks.items() if record.status in STUCK]
    dependants: dict[str, list[str]] = {}
    for task_id, record in state.tasks.items() if stuck else ():
        for needed in record.depends_on:
            dependants.setdefault(needed, []).append(task_id)
    for cause in stuck:
        for task_id in dependants.get(cause, ()):
            if (record := state.tasks[task_id]).status == "pending":
                record.status, record.blocked_by = "blocked", cause
                record.reason = f"Needs task {cause}, which is {state.tasks[cause].status}"
                stuck.append(task_id)
