"""What each edit to the plan does to the state. `edits.py` finds the edits, and `transitions.py` makes the moves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from epcv.change import transitions
from epcv.change.edits import STATUS_EDITS, Edit, Kind, diff, lacks_status_file
from epcv.change.history import TaskCommit
from epcv.change.plan import Plan, Task, TaskStatus
from epcv.change.state import PhaseRecord, State, TaskRecord

PERSON = "a person"


@dataclass(frozen=True)
class _Subject:
    """The task that an edit is about, with all that a transition needs."""

    state: State
    plan: Plan
    task: Task
    commit: TaskCommit | None

    @property
    def record(self) -> TaskRecord:
        return self.state.tasks[self.task.id]


def _adopt(subject: _Subject) -> None:
    """Take a task's status from the plan, and from its commit if it has one."""
    task = subject.task
    record = subject.record
    commit = subject.commit
    _note_read(record, task)
    record.out_of_turn = subject.plan.capabilities.resumes_first and task.status == "running"
    if commit and (task.status == "done" or lacks_status_file(subject.plan)):
        transitions.adopt_committed(record, commit.run)
        return
    record.run = max(commit.run + 1 if commit else 1, subject.state.renaming.first_run(task.id))
    transitions.adopt(record, task)


def _complete(subject: _Subject) -> None:
    assert subject.commit
    subject.record.run = subject.commit.run
    _mark_again(subject)
    transitions.complete(subject.state, subject.task.id, inspect=subject.task.action != "terminal")


def _start_afresh(subject: _Subject) -> None:
    subject.record.notes = []
    transitions.reopen(subject.state, subject.task.id, actor=PERSON)


def _tick(subject: _Subject) -> None:
    transitions.tick(subject.state, subject.task.id, actor=PERSON)


def _skip(subject: _Subject) -> None:
    transitions.skip(subject.state, subject.task.id, actor=PERSON)


def _mark_stuck(subject: _Subject) -> None:
    transitions.mark_stuck(subject.state, subject.task.id, _as_task_status(subject.task))


def _reopen(subject: _Subject) -> None:
    transitions.reopen(subject.state, subject.task.id, actor=PERSON, note=subject.task.feedback)


def _mark_again(subject: _Subject) -> None:
    """Have the task's status written to the plan again, over whatever that says now."""
    subject.record.exported = None


_ANY: tuple[TaskStatus, ...] = ("pending", "running", "done", "failed", "blocked", "skipped")

_TRANSITIONS: dict[Kind, tuple[tuple[TaskStatus, ...], Callable[[_Subject], None]]] = {
    Kind.ADDED: (_ANY, _adopt),
    Kind.REPLACED: (_ANY, _start_afresh),
    Kind.TICKED: (("pending", "running", "failed", "blocked", "skipped"), _tick),
    Kind.SKIPPED: (_ANY, _skip),
    Kind.MARKED_STUCK: (_ANY, _mark_stuck),
    Kind.REOPENED: (("done", "failed", "blocked", "skipped"), _reopen),
    Kind.STATUS_LOST: (_ANY, _mark_again),
    Kind.COMMITTED: (_ANY, _complete),
}
"""For each kind of edit: the statuses from which it moves a task, and the move.

The other kinds change no status. A removed task loses its record, a deleted file becomes a removal once its row is
dropped, and `held_work.py` has what becomes of the work of a task that is removed, edited or set aside.
"""


def reconcile(state: State, plan: Plan, commits: Mapping[str, TaskCommit], *, trust_statuses: bool = True) -> list[str]:
    """Bring the state into line with the plan and the branch. Return the tasks whose edited status was not trusted."""
    return apply_edits(state, plan, commits, diff(state, plan, commits), trust_statuses=trust_statuses)


def apply_edits(
    state: State, plan: Plan, commits: Mapping[str, TaskCommit], edits: Sequence[Edit], *, trust_statuses: bool
) -> list[str]:
    """Make the transition for each edit. Return the tasks whose edited status was not trusted.

    Without `trust_statuses` an agent may have made the edits, so none of them changes a status.
    """
    _log_removals(state, edits)
    _follow_tasks(state, plan)
    _follow_phases(state, plan)
    tasks = {task.id: task for task in plan.tasks}
    distrusted = []
    for kind, task_id in edits:
        if kind not in _TRANSITIONS or (kind is Kind.REPLACED and not trust_statuses):
            continue
        subject = _Subject(state, plan, tasks[task_id], commits.get(task_id))
        if kind in STATUS_EDITS and not trust_statuses:
            _mark_again(subject)
            distrusted.append(task_id)
            continue
        statuses, transition = _TRANSITIONS[kind]
        if subject.record.status in statuses:
            transition(subject)
        if kind in STATUS_EDITS:
            _note_read(subject.record, subject.task)
    transitions.block_dependants(state)
    return distrusted


def _log_removals(state: State, edits: Sequence[Edit]) -> None:
    """Log the tasks that have left an approved plan. While a planner is at work, they are no person's doing."""
    if not state.approved or (state.planning and state.planning.order):
        return
    for kind, task_id in edits:
        if kind is Kind.REMOVED:
            state.record("Removed", task=task_id, actor=PERSON)


def _follow_tasks(state: State, plan: Plan) -> None:
    """Keep one record for each of the plan's tasks, in the plan's order."""
    state.tasks = {task.id: state.tasks.get(task.id) or TaskRecord() for task in plan.tasks}
    state.carried = [task_id for task_id in state.carried if task_id in state.tasks]
    state.ignored = list(plan.ignored)
    for task in plan.tasks:
        record = state.tasks[task.id]
        # Comparing is much cheaper than assigning, and this runs for every task before every task.
        if (record.title, record.phase, tuple(record.depends_on)) != (task.title, task.phase, task.depends_on):
            record.title = task.title
            record.phase = task.phase
            record.depends_on = list(task.depends_on)


def _follow_phases(state: State, plan: Plan) -> None:
    """Keep one record for each phase that the plan names, or that a task is in."""
    state.phased = bool(plan.phases)
    with_tasks = {task.phase for task in plan.tasks}
    named = {phase.number: phase for phase in plan.all_phases()}
    state.phases = {number: state.phases.get(number) or PhaseRecord() for number in sorted({*named, *with_tasks})}
    for number, phase in named.items():
        state.phases[number].title = phase.title
        state.phases[number].outline = bool(phase.outline) and number not in with_tasks


def _note_read(record: TaskRecord, task: Task) -> None:
    """Note that the plan's status for the task has been taken in, so that it is no edit the next time."""
    record.exported = task.status
    record.marked = _as_task_status(task)


def _as_task_status(task: Task) -> TaskStatus:
    if task.status == "incomplete":
        return "pending"
    return task.status
