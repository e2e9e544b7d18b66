"""What a change's state has for a reviewer to look at."""

from collections.abc import Iterator

from epcv.change.plan import Plan
from epcv.change.state import EDITS_ACCEPTED, RULES_ABOUT_OLD_TESTS, Finding, TaskRecord, edits_since_approval
from epcv.change.status import Status
from epcv.change.transitions import UNVERIFIED
from epcv.run.review.model import Kind, Remark
from epcv.text import counted, one_line, some


def remarks_on(status: Status, plan: Plan | None) -> Iterator[Remark]:
    """Yield the remarks, in no order. Their lines are those of each task's own commit."""
    for task_id, record in status.state.tasks.items():
        if record.status == "done":
            yield from _warnings_on(task_id, record, status.warnings(task_id))
            yield from _mutants_of(task_id, record)
            yield from _rounds_of(task_id, record)
    for warning in status.change_warnings:
        yield Remark(Kind.WARNING, warning)
    yield from _tasks_not_run(status)
    yield from _edits(status, plan)


def _warnings_on(task_id: str, record: TaskRecord, warnings: list[str]) -> Iterator[Remark]:
    """Yield each warning, with the kind and the place of the finding that it came from, if one did."""
    by_warning = {}
    for result in record.evidence:
        for finding in result.findings:
            kind = _kind_of(finding, result.rule)
            message = record.with_acceptance(finding).message
            remark = Remark(kind, message, task_id, finding.path or None, finding.line)
            by_warning[str(record.with_acceptance(finding))] = remark
    for warning in warnings:
        if warning != UNVERIFIED:
            yield by_warning.get(warning) or Remark(Kind.WARNING, warning, task_id)


def _kind_of(finding: Finding, rule: str) -> Kind:
    if finding.level == "concern":
        return Kind.CONCERN
    if rule in RULES_ABOUT_OLD_TESTS:
        return Kind.CHANGED_TEST
    return Kind.WARNING


def _mutants_of(task_id: str, record: TaskRecord) -> Iterator[Remark]:
    for result in record.evidence:
        for finding in result.findings:
            if result.rule == "mutation" and finding.level == "note":
                yield Remark(Kind.MUTANT, finding.message, task_id, finding.path, finding.line)


def _rounds_of(task_id: str, record: TaskRecord) -> Iterator[Remark]:
    if record.attempts < 2:
        return
    reasons = [f"({number}) {reason}" for number, reason in enumerate(record.failed_attempts, 1)]
    yield Remark(Kind.ROUNDS, " ".join([f"It took {record.attempts} attempts.", *reasons]), task_id)


def _tasks_not_run(status: Status) -> Iterator[Remark]:
    """Yield one remark for all the ticked tasks, and one for the skipped ones. A plan may have hundreds."""
    tasks = status.state.tasks
    ticked = [task_id for task_id, record in tasks.items() if UNVERIFIED in record.warnings]
    if ticked:
        yield Remark(Kind.WARNING, f"{counted(len(ticked), 'task')} ({some(ticked)}): {UNVERIFIED}.")
    skipped = [
        f"{task_id} ({one_line(record.title, 60)})" for task_id, record in tasks.items() if record.status == "skipped"
    ]
    if skipped:
        yield Remark(Kind.WARNING, f"Skipped, and so not in the work: task {some(skipped, 5)}.")


def _edits(status: Status, plan: Plan | None) -> Iterator[Remark]:
    state = status.state
    for entry in state.log:
        if entry.action == EDITS_ACCEPTED:
            when = f"{entry.time:%Y-%m-%d %H:%M} UTC"
            message = f"The plan was edited after its approval, and a run went on with it at {when}. {entry.details}"
            yield Remark(Kind.EDIT, message.strip())
    is_being_planned = state.planning is not None and state.planning.order is not None
    if plan and state.approved and plan.digest() != state.approved and not is_being_planned:
        edited = edits_since_approval(state, plan)
        yield Remark(Kind.EDIT, f"The plan has been edited since it was last approved or run. {edited}".strip())
