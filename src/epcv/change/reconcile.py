"""Bringing the state into line with the plan as it reads now, and with the commits on the branch."""

from collections.abc import Mapping

from epcv.change.history import TaskCommit
from epcv.change.plan import Plan, Task, TaskStatus, criteria_as_noted
from epcv.change.state import PhaseRecord, State, TaskRecord, now
from epcv.change.transitions import STUCK, UNVERIFIED, block_dependants, complete, open_again, phase_of, reopen, skip

PERSON = "a person"


def reconcile(state: State, plan: Plan, commits: Mapping[str, TaskCommit], *, trust_statuses: bool = True) -> list[str]:
    """A status that differs from the last export is a person's edit. Returns the tasks whose edit was not trusted."""
    distrusted = []
    # Where the file of statuses is missing, every task reads as pending, and nobody meant that.
    statuses_lost = _status_file_missing(plan)
    replaced = [task.id for task in plan.tasks if trust_statuses and _is_another_task(state, plan, task)]
    _follow_outline(state, plan)
    for task_id in replaced:
        state.tasks[task_id].notes = []
        reopen(state, task_id, actor=PERSON)
    for task in plan.tasks:
        record, commit = state.tasks[task.id], commits.get(task.id)
        if record.marked is None:
            _adopt(state, task, commit, statuses_lost)
            record.out_of_turn = plan.capabilities.resumes_first and task.status == "running"
        elif commit and commit.run >= record.run and not record.landed and record.status != "done":
            record.run, record.exported = commit.run, None
            complete(state, task.id, inspect=task.action != "terminal")
        elif record.exported not in (None, task.status):
            if statuses_lost and (commit or not record.landed):
                record.exported = None
            elif trust_statuses:
                _honour_edit(state, task)
            else:
                record.exported = None
                distrusted.append(task.id)
    block_dependants(state)
    return distrusted


def _is_another_task(state: State, plan: Plan, task: Task) -> bool:
    """Whether its id has been given to other work, which must not inherit a status that is kept apart from its text."""
    record = state.tasks.get(task.id)
    if not record or record.title == task.title or record.blocked_by:
        return False
    if record.landed and task.status == "done" and task.text and plan.capabilities.task_files:
        renumbered = any(other.title == record.title for other in plan.tasks)
        return renumbered or (bool(record.criteria) and set(record.criteria).isdisjoint(criteria_as_noted(task)))
    # A file with only ticks cannot say that a skip or a failure is over.
    return record.status in (*STUCK, "skipped") and record.exported == task.status == "pending"


def _status_file_missing(plan: Plan) -> bool:
    holders = [file for file in plan.files if file.name.lower() in ("progress.md", "progress.json", "status.md")]
    return plan.capabilities.status_file and not any(file.exists() for file in holders)


def _follow_outline(state: State, plan: Plan) -> None:
    """Which tasks and phases there are."""
    for task_id in state.tasks.keys() - {task.id for task in plan.tasks}:
        if state.approved and not (state.planning and state.planning.order):
            state.record("Removed", task=task_id, actor=PERSON)
    state.tasks = {task.id: state.tasks.get(task.id) or TaskRecord() for task in plan.tasks}
    state.carried = [task_id for task_id in state.carried if task_id in state.tasks]
    for task in plan.tasks:
        record = state.tasks[task.id]
        if (record.title, record.phase, tuple(record.depends_on)) != (task.title, task.phase, task.depends_on):
            record.title, record.phase, record.depends_on = task.title, task.phase, list(task.depends_on)
    state.phased = bool(plan.phases)
    planned = {task.phase for task in plan.tasks}
    phases = {phase.number: phase for phase in plan.all_phases()}
    state.phases = {number: state.phases.get(number) or PhaseRecord() for number in sorted({*phases, *planned})}
    for number, phase in phases.items():
        state.phases[number].title = phase.title
        state.phases[number].outline = bool(phase.outline) and number not in planned


def _adopt(state: State, task: Task, commit: TaskCommit | None, statuses_lost: bool) -> None:
    """A task that is seen for the first time, or whose record was lost."""
    record = state.tasks[task.id]
    record.exported, record.marked = task.status, _as_task_status(task)
    if commit and (task.status == "done" or statuses_lost):
        record.status, record.landed, record.run, record.attempts = "done", True, commit.run, 1
        return
    record.run = commit.run + 1 if commit else 1
    if task.status in ("running", "incomplete"):
        record.first, record.notes = True, [task.feedback] if task.feedback else []
    else:
        record.status = task.status
        record.warnings = [UNVERIFIED] if task.status == "done" else []
        record.reason = f"The plan marks it {task.status}" if task.status in STUCK else None


def _honour_edit(state: State, task: Task) -> None:
    record = state.tasks[task.id]
    if task.status == "done" and record.status != "done":
        record.status, record.warnings, record.ended = "done", [UNVERIFIED], now()
        record.reason, record.blocked_by, record.escalate, record.verdict = None, None, False, None
        state.record("Ticked", task=task.id, actor=PERSON)
    elif task.status == "skipped":
        skip(state, task.id, actor=PERSON)
    elif task.status in STUCK:
        record.status, record.reason = _as_task_status(task), f"A person marked it {task.status}"
        record.blocked_by, record.landed, record.run = None, False, record.run + record.landed
        open_again(phase_of(state, task.id))
    elif task.status != "done" and record.status not in ("pending", "running"):
        reopen(state, task.id, actor=PERSON, note=task.feedback)
    state.tasks[task.id].exported, state.tasks[task.id].marked = task.status, _as_task_status(task)


def _as_task_status(task: Task) -> TaskStatus:
    return "pending" if task.status == "incomplete" else task.status
