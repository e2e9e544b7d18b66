"""Editing the task rows and phase sections of a PROGRESS.md, in the file's own layout: marking, adding and removing."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from epcv.change.plan import Phase, Plan, PlanStatus, Task
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.craftsman.depends import depends_text
from epcv.formats.craftsman.tracker import LIST_ITEM, STATUS_WORDS, Row, Tracker, UnclearRow, columns_of, read_row
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import RULE, Line
from epcv.formats.markup.table import Table, append_rows, replace_cell, table_row
from epcv.formats.source import id_key
from epcv.text import inline

TABLE_HEAD = "| Task | Title | Status | Inspector Notes |\n|------|-------|--------|-----------------|"
NOTE_PREFIX = "epcv: "
"""Sets epcv's note apart from what others wrote in the same cell, which stays."""


def mark_rows(tracker: Tracker, marks: Mapping[str, Mark]) -> list[Edit]:
    """Return the edits that write these statuses and notes. A task with no row is skipped."""
    edits = []
    for task_id, mark in marks.items():
        row = tracker.rows.get(id_key(task_id))
        if row:
            edits += _mark_row(tracker.document, row, mark)
    return edits


def read_as_marked(tracker: Tracker, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
    """Return the statuses that `mark_rows` leaves, for the rows that can be read without parsing the file again."""
    statuses = {}
    for task_id, mark in marks.items():
        row = tracker.rows.get(id_key(task_id))
        if not row or not row.table:
            continue
        try:
            entry, _ = read_row(_marked_text(tracker.document, row, mark), tuple(row.table.columns), None)
        except UnclearRow:
            continue
        if entry:
            statuses[task_id] = entry.status
    return statuses


def note_text(note: str) -> str:
    """Return a note of epcv's as it stands in a cell."""
    if not note.strip():
        return ""
    return NOTE_PREFIX + inline(note)


def _marked_text(document: Document, row: Row, mark: Mark) -> str:
    text = row.line.text
    for edit in sorted(_mark_row(document, row, mark), reverse=True):
        before = text[: edit.start - row.line.start]
        after = text[edit.end - row.line.start :]
        text = before + document.writable(edit.text) + after
    return text


def _mark_row(document: Document, row: Row, mark: Mark) -> list[Edit]:
    word = STATUS_WORDS[mark.status]
    status_changes = row.entry.status not in (mark.status, status_of(word))
    if row.table is None:
        return [_mark_list_item(row.line, mark)] if status_changes else []
    columns = columns_of(row.table)
    assert columns
    edits = []
    status_cell = row.table.cell(row.line, columns.status)
    if status_cell and status_changes:
        edits.append(replace_cell(row.line, status_cell, document.writable(word).strip()))
    notes_cell = row.table.cell(row.line, columns.notes)
    if notes_cell:
        by_others = re.split(rf"(?:^| ){NOTE_PREFIX}", notes_cell.text, maxsplit=1)[0]
        notes = f"{by_others} {note_text(mark.note)}".strip()
        if notes != notes_cell.text:
            edits.append(replace_cell(row.line, notes_cell, notes))
    return edits


def _mark_list_item(line: Line, mark: Mark) -> Edit:
    """Return the edit that changes an item's check box, or its emoji."""
    item = LIST_ITEM.match(line.text)
    assert item
    if item["sign"].startswith("["):
        sign = _box(mark.status)
    else:
        sign, _, _ = STATUS_WORDS[mark.status].partition(" ")
    return markdown.replace_group(line, item, "sign", sign)


def _box(status: PlanStatus) -> str:
    return "[x]" if status == "done" else "[ ]"


def phase_heading(phase: Phase, level: int = 3) -> str:
    name = f"Phase {phase.number}"
    if phase.title != name:
        name += f": {inline(phase.title)}"
    return f"{'#' * level} {name}"


def phase_numbers(tracker: Tracker, plan: Plan) -> dict[str, int]:
    """Return the plan's number for each of the tracker's phase labels."""
    labels = [label for _, label in tracker.phase_headings]
    numbers = {label: int(label) for label in labels if label.isdigit()}
    if all(label.isdigit() and label != "0" for label in labels):
        return numbers
    # The plan has numbered such phases afresh, so a label takes the number of its first task's phase.
    for task in reversed(plan.tasks):
        row = tracker.rows.get(id_key(task.id))
        if row and row.entry.phase:
            numbers[row.entry.phase.label] = task.phase
    return numbers


def add_rows(tracker: Tracker, plan: Plan) -> None:
    """Give each task a row, and each phase a section. A tracker that lists its tasks without sections gets none."""
    missing = [task for task in plan.tasks if id_key(task.id) not in tracker.rows]
    numbers = phase_numbers(tracker, plan)
    headings = {numbers[label]: index for index, label in reversed(tracker.phase_headings) if label in numbers}
    is_blank = not tracker.task_tables and not tracker.rows
    edits = []
    if plan.phases and (headings or is_blank):
        edits = _add_by_phase(tracker, plan, missing, headings)
    elif missing:
        edits = [_add_within(tracker, tracker.lines, missing, new_list_at=_tasks_end(tracker))]
    if edits:
        tracker.document.save(edits)


def _add_by_phase(tracker: Tracker, plan: Plan, missing: list[Task], headings: dict[int, int]) -> list[Edit]:
    """Return the edits that add tasks to their phases. `headings` has the index of each phase's heading, by number."""
    by_phase = {number: list(tasks) for number, tasks in groupby(missing, lambda task: task.phase)}
    edits = []
    for phase in plan.phases:
        tasks = by_phase.get(phase.number, [])
        if phase.number not in headings:
            edits.append(_new_section(tracker, phase, tasks, headings))
        elif tasks:
            section = _section(tracker.lines, headings[phase.number])
            edits.append(_add_within(tracker, section, tasks, new_list_at=section[0].end))
    return edits


def _add_within(tracker: Tracker, lines: Sequence[Line], tasks: list[Task], *, new_list_at: int) -> Edit:
    """Return the edit that adds tasks to the last table or check-list in `lines`, or else begins one."""
    start = lines[0].start
    end = lines[-1].end
    for table in reversed(tracker.task_tables):
        if start <= table.header.start <= end:
            return append_rows(table, [_new_row(tracker, table, task) for task in tasks])
    for row in reversed(tracker.rows.values()):
        if start <= row.line.start <= end:
            return Edit(row.line.end, row.line.end, "\n" + _new_list(tracker, tasks))
    return Edit(new_list_at, new_list_at, "\n\n" + _new_list(tracker, tasks))


def _new_list(tracker: Tracker, tasks: list[Task]) -> str:
    """Return a table or check-list like the tracker's others or, with none, Craftsman's usual table."""
    if tracker.task_tables:
        model = tracker.task_tables[0]
        rows = [model.header.text, "|" + "---|" * len(model.columns)]
        rows += [_new_row(tracker, model, task) for task in tasks]
    elif tracker.rows:
        rows = [f"- {_box(task.status)} Task {task.id}: {inline(task.title)}" for task in tasks]
    else:
        rows = [TABLE_HEAD]
        rows += [table_row(task.id, inline(task.title), STATUS_WORDS[task.status], "") for task in tasks]
    return "\n".join(rows)


def _new_row(tracker: Tracker, table: Table, task: Task) -> str:
    columns = columns_of(table)
    assert columns
    values = {
        columns.id: task.id,
        columns.title: inline(task.title),
        columns.status: tracker.document.writable(STATUS_WORDS[task.status]).strip(),
        columns.depends: depends_text(list(task.depends_on)).replace("|", "\\|"),
    }
    if columns.phase is not None and any(row.entry.phase for row in tracker.rows.values()):
        values[columns.phase] = str(task.phase)
    return table_row(*(values.get(column, "") for column in range(len(table.columns))))


def _new_section(tracker: Tracker, phase: Phase, tasks: list[Task], headings: dict[int, int]) -> Edit:
    """Return the edit that adds a phase's section before the next phase's, or else after the last."""
    lines = tracker.lines
    level = next((lines[index].level for index in headings.values()), 3)
    status = STATUS_WORDS["pending"]
    text = f"{phase_heading(phase, level)}\n\n{_new_list(tracker, tasks)}\n\n**Phase Status**: {status}"
    later = [index for number, index in headings.items() if number > phase.number]
    if later:
        start = lines[min(later)].start
        return Edit(start, start, f"{text}\n\n")
    end = _content_end(lines, max(headings.values())) if headings else _tasks_end(tracker)
    return Edit(end, end, f"\n\n{text}")


def _section(lines: Sequence[Line], index: int) -> Sequence[Line]:
    """Return the heading at `index`, and the lines under it."""
    return lines[index : markdown.section_end(lines, index)]


def _content_end(lines: Sequence[Line], index: int) -> int:
    """Return the offset where a section's text ends, before any rule that closes it."""
    section = _section(lines, index)
    return next(line.end for line in reversed(section) if line.text.strip() and not RULE.match(line.text))


def _tasks_end(tracker: Tracker) -> int:
    """Return the offset where the Task Progress section ends or, without one, where the file's text does."""
    for index, line in enumerate(tracker.lines):
        if line.level and markdown.words(line.title).startswith("task progress"):
            return _content_end(tracker.lines, index)
    return len(tracker.document.text.rstrip())


def drop_rows(tracker: Tracker, kept: Collection[str]) -> None:
    """Remove the row of each task whose `id_key` is not in `kept`, and each phase section that is then empty."""
    dropped = {row.line for key, row in tracker.rows.items() if key not in kept}
    table_headers = {table.header for table in tracker.task_tables}
    for index, _ in tracker.phase_headings:
        end = _content_end(tracker.lines, index)
        # The blank line after the section's text goes with it.
        section = [line for line in _section(tracker.lines, index) if line.start <= end + 1]
        remaining = [line for line in section[1:] if line not in dropped and line not in table_headers]
        if not any(map(_has_content, remaining)):
            dropped.update(line for line in section if not RULE.match(line.text))
    size = len(tracker.document.text)
    tracker.document.save(Edit(line.start, min(line.end + 1, size), "") for line in dropped)


def _has_content(line: Line) -> bool:
    """Return whether a line is more than a blank, a rule, the line under a table's header or a phase's status."""
    return bool(line.text.strip("|-: ")) and markdown.label_of(line) != "phase status"
