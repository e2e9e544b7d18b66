"""The essentials of what each gate shows, as Markdown that fits in its form."""

from collections.abc import Mapping

from epcv.change.plan import Plan, Task
from epcv.change.replies import Requirement
from epcv.change.report import join_blocks, paragraph, verdict
from epcv.change.state import PhaseRecord, Planning, TaskRecord
from epcv.change.status import Status
from epcv.formats.markup.markdown import code_span
from epcv.text import counted, inline, one_line, some, with_code

LONGEST_TEXT = 400
_MOST_ITEMS = 8


def of_direction(planning: Planning, found: str, requirements: Mapping[str, Requirement]) -> str:
    """Return what the explorer found, the requirements and the complexity."""
    items = [f"{inline(name)}: {with_code(item.text)}" for name, item in requirements.items()]
    complexity = f"Complexity: {planning.complexity}."
    return join_blocks([_revision_note(planning), paragraph(found, LONGEST_TEXT), _short_list(items), complexity])


def of_plan(planning: Planning, plan: Plan, kept: list[str]) -> str:
    """Return the tasks that are to be approved, with their files and their proofs."""
    items = [_planned_task(task) for task in plan.tasks if task.id not in kept]
    not_small = paragraph(planning.not_small, LONGEST_TEXT)
    return join_blocks([_revision_note(planning), not_small, _short_list(items)])


def of_phase(status: Status, number: int) -> str:
    """Return what the inspector said, and how each of the phase's tasks ended."""
    phase = status.state.phases.get(number) or PhaseRecord()
    inspection = ""
    if phase.summary and not phase.needs_inspection:
        inspection = f"The inspection {phase.status}: {with_code(phase.summary, LONGEST_TEXT)}"
    items = []
    for task_id, record in status.state.tasks.items():
        if record.phase == number:
            items.append(f"Task {inline(task_id)}, {inline(record.title, 80)}: {verdict(status, task_id)}")
    return join_blocks([inspection, _short_list(items)])


def of_escalation(record: TaskRecord) -> str:
    """Return the task's title, and why each attempt failed."""
    items = []
    for number, failure in enumerate(record.failures, 1):
        items.append(f"Attempt {number}: {with_code(failure.reason)}")
    return join_blocks([paragraph(record.title, 80), _short_list(items) or paragraph(record.reason or "")])


def _revision_note(planning: Planning) -> str:
    if not planning.revision:
        return ""
    return f"It was sent back with: {with_code(planning.revision.note)}"


def _planned_task(task: Task) -> str:
    item = f"Task {inline(task.id)}: {inline(task.title, 80)}."
    if task.files:
        item += f" Files: {inline(some(list(task.files), 3))}."
    if task.proof:
        item += f" Proof: {code_span(one_line(task.proof[0], 120))}"
    if len(task.proof) > 1:
        item += f" and {counted(len(task.proof) - 1, 'more command')}"
    return item


def _short_list(items: list[str]) -> str:
    lines = [f"- {item}" for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        lines.append(f"- and {len(items) - _MOST_ITEMS} more")
    return "\n".join(lines)
