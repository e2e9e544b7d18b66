"""Adding and removing the rows and phases of a PROGRESS.md, in its own layout."""

from collections.abc import Collection, Sequence
from itertools import groupby

from epcv.change.plan import Phase, Plan, Task
from epcv.files import Edit
from epcv.formats.craftsman.depends import written
from epcv.formats.craftsman.tracker import STATUS_WORDS, Tracker, columns_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import RULE, Line, Table, table_row
from epcv.formats.source import id_key
from epcv.text import inline

TABLE_HEAD = "| Task | Title | Status | Inspector Notes |\n|------|-------|--------|-----------------|"


def phase_heading(phase: Phase, level: int = 3) -> str:
    name = f"Phase {phase.number}"
    return f"{'#' * level} {name}" + ("" if phase.title == name else f": {inline(phase.title)}")


def phase_numbers(tracker: Tracker, plan: Plan) -> dict[str, int]:
    """The plan's number for each of the tracker's phase labels."""
    numbers = {label: int(label) for _, label in tracker.phase_headings if label.isdigit()}
    if all(label in numbers and label != "0" for _, label in tracker.phase_headings):
        return numbers
    rows = [(tracker.rows.get(id_key(task.id)), task) for task in reversed(plan.tasks)]
    return numbers | {row.entry.phase[0]: task.phase for row, task in rows if row and row.entry.phase}


def add_rows(tracker: Tracker, plan: Plan) -> None:
    """Give each task a row, and each phase a section. A tracker that has no phase sections gets none."""
    missing = [task for task in plan.tasks if id_key(task.id) not in tracker.rows]
    numbers = phase_numbers(tracker, plan)
    headings = {numbers[label]: index for index, label in reversed(tracker.phase_headings) if label in numbers}
    by_phase = {number: list(tasks) for number, tasks in groupby(missing, lambda task: task.phase)}
    edits = []
    if plan.phases and (headings or not (tracker.task_tables or tracker.rows)):
        for phase in plan.phases:
            tasks = by_phase.get(phase.number, [])
            if phase.number not in headings:
                edits.append(_new_section(tracker, phase, tasks, headings))
            elif tasks:
                index = headings[phase.number]
                edits.append(
                    _rows_within(tracker, tracker.lines[index : markdown.section_end(tracker.lines, index)], tasks)
                )
    elif missing:
        edits.append(_rows_within(tracker, tracker.lines, missing))
    if edits:
        tracker.document.save(edits)


def _rows_within(tracker: Tracker, lines: Sequence[Line], tasks: list[Task]) -> Edit:
    start, end = lines[0].start, lines[-1].end
    if tables := [table for table in tracker.task_tables if start <= table.header.start <= end]:
        return Edit(
            tables[-1].last.end, tables[-1].last.end, "".join(f"\n{_row(tracker, tables[-1], task)}" for task in tasks)
        )
    listed = [row.line.end for row in tracker.rows.values() if start <= row.line.start <= end]
    at = listed[-1] if listed else _tasks_end(tracker) if lines is tracker.lines else lines[0].end
    return Edit(at, at, ("\n" if listed else "\n\n") + _new_list(tracker, tasks))


def _new_list(tracker: Tracker, tasks: list[Task]) -> str:
    if tracker.rows and not tracker.task_tables:
        return "\n".join(
            f"- [{'x' if task.status == 'done' else ' '}] Task {task.id}: {inline(task.title)}" for task in tasks
        )
    if not tracker.task_tables:
        return "\n".join(
            [TABLE_HEAD, *(table_row(task.id, inline(task.title), STATUS_WORDS[task.status], "") for task in tasks)]
        )
    model = tracker.task_tables[0]
    head = [model.header.text, "|" + "---|" * len(model.columns)]
    return "\n".join([*head, *(_row(tracker, model, task) for task in tasks)])


def _row(tracker: Tracker, table: Table, task: Task) -> str:
    columns = columns_of(table)
    assert columns
    has_phases = any(row.entry.phase for row in tracker.rows.values()) if columns.phase is not None else False
    values = {
        columns.id: task.id,
        columns.title: inline(task.title),
        columns.status: tracker.document.writable(STATUS_WORDS[task.status]).strip(),
        columns.depends: written(list(task.depends_on)).replace("|", "\\|"),
        columns.phase: str(task.phase) if has_phases else "",
    }
    return table_row(*(values.get(column, "") for column in range(len(table.columns))))


def _new_section(tracker: Tracker, phase: Phase, tasks: list[Task], headings: dict[int, int]) -> Edit:
    lines = tracker.lines
    level = lines[next(iter(headings.values()))].level if headings else 3
    text = (
        f"{phase_heading(phase, level)}\n\n{_new_list(tracker, tasks)}\n\n**Phase Status**: {STATUS_WORDS['pending']}"
    )
    if later := [index for number, index in headings.items() if number > phase.number]:
        return Edit(lines[min(later)].start, lines[min(later)].start, f"{text}\n\n")
    at = _content_end(lines, max(headings.values())) if headings else _tasks_end(tracker)
    return Edit(at, at, f"\n\n{text}")


def _content_end(lines: Sequence[Line], index: int) -> int:
    """Where a section's text ends, before any rule that closes it."""
    section = lines[index : markdown.section_end(lines, index)]
    return next(line.end for line in reversed(section) if line.text.strip() and not RULE.match(line.text))


def _tasks_end(tracker: Tracker) -> int:
    for index, line in enumerate(tracker.lines):
        if line.level and markdown.words(line.title).startswith("task progress"):
            return _content_end(tracker.lines, index)
    return len(tracker.document.text.rstrip())


def drop_rows(tracker: Tracker, kept: Collection[str]) -> None:
    """Remove the row of each task whose `id_key` is not in `kept`, and each phase section that is then bare."""
    dropped = {row.line.start: row.line for key, row in tracker.rows.items() if key not in kept}
    furniture = {table.header.start for table in tracker.task_tables}
    for index, _ in tracker.phase_headings:
        section = tracker.lines[index : markdown.section_end(tracker.lines, index)]
        end = _content_end(tracker.lines, index)
        section = [line for line in section if line.start <= end + 1]
        own = [line for line in section[1:] if line.start not in dropped and line.start not in furniture]
        if not any(line.text.strip("|-: ") and markdown.field_of(line)[0] != "phase status" for line in own):
            dropped |= {line.start: line for line in section if not RULE.match(line.text)}
    size = len(tracker.document.text)
    tracker.document.save(Edit(line.start, min(line.end + 1, size), "") for line in dropped.values())
