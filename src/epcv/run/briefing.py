"""What the roles are told about the change and a task. Each thing is told once, and within a bound."""

from dataclasses import dataclass

from epcv.change.plan import Plan, Task, criteria_of
from epcv.change.state import State
from epcv.formats.commands import commands_in
from epcv.formats.markup import markdown
from epcv.paths import normal_pattern
from epcv.run.context import Run
from epcv.text import clip, one_line

LONGEST_REQUEST = 8000
LONGEST_ANSWERS = 4000
MOST_NEIGHBOURS = 20
"""The tasks that are named before a task, and likewise after it."""
MOST_WARNINGS = 12


@dataclass(frozen=True)
class PersonsWords:
    """What a person wrote before there was a plan. A judge compares the work with this, and not only with the plan."""

    request: str
    answers: str
    """The interview's questions and answers, and what was said at the direction gate."""


@dataclass(frozen=True)
class TaskText:
    """A task's text, in which the acceptance criteria are numbered where they stand."""

    text: str
    other_criteria: dict[int, str]
    """By number, the criteria that the text does not hold."""
    is_one_criterion: bool
    """The task lists no criteria, so its whole text is the first and only one."""


def persons_words(run: Run) -> PersonsWords:
    """Return the request and the answers. A request that the plan's own documents quote in full is left out."""
    request = run.request.strip()
    if request in run.plan.context or request in run.plan.specification:
        request = ""
    answers = []
    planning = run.state.planning
    if planning:
        answers += [f"Question: {pair.question}\nAnswer: {pair.answer}" for pair in planning.answered]
        answers += [f"Said later, and outranks the request: {note}" for note in planning.notes]
    share = LONGEST_ANSWERS // max(len(answers), 1)
    return PersonsWords(clip(request, LONGEST_REQUEST), "\n\n".join(clip(answer, share) for answer in answers))


def task_text(task: Task, *, with_proof: bool = True) -> TaskText:
    """Return the task as a prompt shows it. Without `with_proof`, the blocks that hold its proof are left out."""
    lines = markdown.scan(task.text)
    if not with_proof:
        lines = _without_proof(lines, task)
    unplaced = dict(enumerate(criteria_of(task), 1))
    rows = []
    for index, line in enumerate(lines):
        number = _criterion_at(lines, index, unplaced)
        bullet = markdown.BULLET.match(line.text)
        if number and bullet:
            del unplaced[number]
            rows.append(f"{bullet[1]}- Criterion {number}. {bullet[2]}")
        else:
            rows.append(line.text)
    is_one_criterion = len(criteria_of(task)) == 1 and 1 in unplaced and unplaced[1] in task.text
    if is_one_criterion:
        unplaced = {}
    return TaskText("\n".join(rows), unplaced, is_one_criterion)


def _criterion_at(lines: list[markdown.Line], index: int, criteria: dict[int, str]) -> int | None:
    """Return the number of the criterion whose list item begins at this line, if one does."""
    line = lines[index]
    bullet = markdown.BULLET.match(line.text)
    if line.kind != "text" or not bullet:
        return None
    for number, criterion in criteria.items():
        if criterion.startswith(bullet[2].strip()) and markdown.items(lines[index:])[:1] == [criterion]:
            return number
    return None


def _without_proof(lines: list[markdown.Line], task: Task) -> list[markdown.Line]:
    """Return the lines with a pointer in place of each code block that holds only commands of the proof."""
    fences = [index for index, line in enumerate(lines) if line.kind == "fence"]
    blocks = list(zip(fences[::2], fences[1::2], strict=False))
    kept = list(lines)
    for opening, closing in reversed(blocks):
        commands = commands_in(lines[opening : closing + 1])
        if commands and set(commands) <= set(task.proof):
            kept[opening : closing + 1] = [markdown.Line(lines[opening].start, "(In the automatic results.)")]
    return kept


def other_tasks(plan: Plan, state: State, task: Task) -> list[str]:
    """Return a line for each of the tasks that stand nearest to this one in the plan."""
    position = [other.id for other in plan.tasks].index(task.id)
    nearest = plan.tasks[max(position - MOST_NEIGHBOURS, 0) : position + MOST_NEIGHBOURS + 1]
    lines = []
    for other in nearest:
        if other.id != task.id:
            lines.append(f"{other.id} ({state.tasks[other.id].status}): {one_line(other.title, 120)}")
    left_out = len(plan.tasks) - len(nearest)
    if left_out:
        lines.append(f"and {left_out} more")
    return lines


def earlier_warnings(state: State) -> list[str]:
    """Return the latest warnings on the work that epcv has committed, and those of the inspectors."""
    warnings = []
    for task_id, record in state.tasks.items():
        if record.landed:
            warnings += [f"Task {task_id}: {warning}" for warning in record.warnings]
    warnings += state.warnings
    lines = [one_line(warning, 500) for warning in warnings[-MOST_WARNINGS:]]
    left_out = len(warnings) - len(lines)
    if left_out:
        lines.insert(0, f"{left_out} earlier ones are left out.")
    return lines


def open_findings(state: State) -> list[str]:
    """Return why each failed task and each failed phase failed."""
    findings = []
    for task_id, record in state.tasks.items():
        if record.status in ("failed", "blocked") and not record.blocked_by:
            findings.append(f"Task {task_id} is {record.status}: {one_line(record.reason or '', 600)}")
    for number, phase in state.phases.items():
        if phase.status == "failed":
            findings.append(f"Phase {number} failed its inspection: {one_line(phase.summary, 1000)}")
    return findings


def protected_beside_context(run: Run, protected: list[str]) -> list[str]:
    """Return those of the `protected` patterns that the plan's shared instructions do not already name."""
    plan = run.plan
    root = run.change.git.root
    named = {normal_pattern(pattern, root) for pattern in plan.do_not_touch if pattern in plan.context}
    return [pattern for pattern in dict.fromkeys(protected) if pattern not in named]
