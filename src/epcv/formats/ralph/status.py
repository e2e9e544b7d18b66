"""RALPH Runner's STATUS.md. What is written must still match that tool's own strict patterns."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from epcv.change.plan import Plan, PlanStatus, Task, TaskStatus
from epcv.files import Document, Edit, write_text
from epcv.formats.base import Mark
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Line, words
from epcv.formats.markup.table import Cell, Table, cells, replace_cell, tables
from epcv.formats.source import id_key, parsed, refusal, refuse_conflicts, refuse_duplicates
from epcv.text import inline

_WORDS: dict[TaskStatus, str] = {
    "pending": "pending",
    "running": "in-progress",
    "done": "done",
    "failed": "failed",
    "blocked": "pending",
    "skipped": "skipped",
}
_ACTIONS = {"terminal": "run_terminal", "create_file": "create_file", "code": "copilot_task"}
_STEP_TABLE = """## Steps

| Step | Phase | Action | Status | Timestamp | Notes |
|------|-------|--------|--------|-----------|-------|"""
_USUAL_COLUMNS = ("step", "phase", "action", "status", "timestamp", "notes")
_USUAL_STATUS_COLUMN = _USUAL_COLUMNS.index("status")
_ID_COLUMNS = ("step", "step id", "id", "#")
_COUNTS = ("Total Steps", "Completed", "In Progress", "Failed", "Pending")
_SUMMARY = "\n".join(
    [
        "## Quick Status\n\n| Metric | Count |\n|--------|-------|",
        *(f"| {name} | 0 |" for name in _COUNTS),
        "\n**Current Phase:** —\n**Last Completed Step:** —",
    ]
)
_BLOCKED = "Blocked"
"""Begins the note of a blocked step, for which RALPH Runner has no status."""


class _Row(NamedTuple):
    """One step's row, and the cells that marking it changes."""

    step: str
    line: Line
    status: PlanStatus
    status_cell: Cell
    time_cell: Cell | None
    notes_cell: Cell | None


@dataclass(frozen=True)
class _StatusFile:
    """A parsed STATUS.md."""

    document: Document
    lines: list[Line]
    rows: dict[str, _Row]
    """By `id_key`."""
    table_end: int | None
    """The offset where the step table ends, if there is one."""


def read_statuses(path: Path) -> dict[str, PlanStatus]:
    """Return each step's status by `id_key`, or none if there is no such file."""
    if not path.exists():
        return {}
    return {key: row.status for key, row in parsed(path, _parse).rows.items()}


def blank_status_file(title: str) -> str:
    """Return a STATUS.md that has no steps yet."""
    return f"# Status: {inline(title)}\n\n{_SUMMARY}\n\n{_STEP_TABLE}\n"


def mark_steps(path: Path, plan: Plan, marks: Mapping[str, Mark]) -> None:
    """Write these statuses, and update the summary. The file, and a row for each step, are made if they are missing."""
    if not path.exists() or not parsed(path, _parse).document.text.strip():
        write_text(path, blank_status_file(plan.title))
    _add_missing_rows(parsed(path, _parse), plan)
    file = parsed(path, _parse)
    statuses: dict[str, PlanStatus] = {}
    edits: list[Edit] = []
    for task in plan.tasks:
        row = file.rows[id_key(task.id)]
        mark = marks.get(task.id)
        if mark:
            edits += _row_edits(row, mark)
            statuses[task.id] = _status_as_written(mark)
        else:
            statuses[task.id] = row.status
    edits += _summary_edits(file.lines, statuses)
    file.document.save(edits)


def _parse(document: Document) -> _StatusFile:
    refuse_conflicts(document)
    lines = markdown.scan(document.text)
    all_tables = tables(lines)
    table_at = {row.start: table for table in all_tables for row in table.rows}
    rows = []
    for line in lines:
        if line.kind == "text" and "|" in line.text:
            row = _read_row(document, line, table_at.get(line.start))
            if row:
                rows.append(row)
    refuse_duplicates(document, ((row.step, row.line.start) for row in rows))

    step_tables = [table for table in all_tables if _is_step_table(table)]
    table_end = None
    if rows:
        table_end = rows[-1].line.end
    elif step_tables:
        table_end = step_tables[-1].last.end
    return _StatusFile(document, lines, {id_key(row.step): row for row in rows}, table_end)


def _is_step_table(table: Table) -> bool:
    return "status" in table.columns and table.column(*_ID_COLUMNS) is not None


def _read_row(document: Document, line: Line, table: Table | None) -> _Row | None:
    """Return the step on a line, if it has one.

    RALPH Runner reads rows without their header. So a row in no table counts too, and so does one in another table if
    it has a quoted status where that tool expects one.
    """
    row_cells = cells(line.text, len(table.columns if table else _USUAL_COLUMNS))
    if not row_cells:
        return None
    quoted_at = _quoted_status_column(row_cells)
    columns: Sequence[str] = _USUAL_COLUMNS
    in_step_table = False
    if table and _is_step_table(table):
        columns = table.columns
        in_step_table = True
    elif table and quoted_at != _USUAL_STATUS_COLUMN:
        return None

    step = _step_number(row_cells, table)
    if not step:
        if in_step_table and quoted_at:
            raise refusal(document, line.start, "this row has no step number. Add one.")
        return None

    status_at = columns.index("status")
    # A stray `|` in an earlier cell moves the status along.
    shift = 0
    if quoted_at and len(row_cells) > len(columns):
        shift = quoted_at - status_at
    status = _status_in(document, line, step, row_cells[status_at + shift :])
    by_name = dict(zip(columns, row_cells[shift:], strict=False))
    return _Row(step, line, status, row_cells[status_at + shift], by_name.get("timestamp"), by_name.get("notes"))


def _quoted_status_column(row_cells: Sequence[Cell]) -> int | None:
    """Return the index of the first status in backticks, from the usual column on."""
    for index in range(_USUAL_STATUS_COLUMN, len(row_cells)):
        text = row_cells[index].text
        if re.fullmatch(r"`[\w-]+`", text) and status_of(text):
            return index
    return None


def _step_number(row_cells: Sequence[Cell], table: Table | None) -> str | None:
    column = 0
    if table:
        column = table.column(*_ID_COLUMNS) or 0
    cell = row_cells[min(column, len(row_cells) - 1)]
    number = re.fullmatch(r"(?:step )?(?:# )?([0-9]+)", words(cell.text))
    return number[1] if number else None


def _status_in(document: Document, line: Line, step: str, row_cells: Sequence[Cell]) -> PlanStatus:
    """Return the status in the first of `row_cells`. Raise PlanError if there is none."""
    text = row_cells[0].text if row_cells else "nothing"
    status = status_of(text)
    if status is None:
        known = ", ".join(dict.fromkeys(_WORDS.values()))
        raise refusal(
            document, line.start, f"cannot tell the status of step {step} from {text!r}. Use one of: {known}."
        )
    return status


def _add_missing_rows(file: _StatusFile, plan: Plan) -> None:
    rows = "".join(f"\n{_new_row(plan, task)}" for task in plan.tasks if id_key(task.id) not in file.rows)
    if not rows:
        return
    if file.table_end is None:
        end = len(file.document.text.rstrip())
        file.document.save([Edit(end, end, f"\n\n{_STEP_TABLE}{rows}")])
    else:
        file.document.save([Edit(file.table_end, file.table_end, rows)])


def _new_row(plan: Plan, task: Task) -> str:
    phase = _cell_text(plan.phases[task.phase - 1].title) if plan.phases else "-"
    return f"| {task.id} | {phase} | `{_ACTIONS[task.action]}` — {_cell_text(task.title)} | `pending` |  |  |"


def _cell_text(text: str) -> str:
    # Even an escaped bar hides the row from RALPH Runner.
    return inline(text.replace("|", "¦"))


def _status_as_written(mark: Mark) -> TaskStatus:
    return "pending" if mark.status == "blocked" else mark.status


def _row_edits(row: _Row, mark: Mark) -> Iterator[Edit]:
    """Yield the edits to a row's status, time and note."""
    status_changes = row.status != _status_as_written(mark)
    if status_changes:
        yield replace_cell(row.line, row.status_cell, f"`{_WORDS[mark.status]}`")
        time = mark.timestamp() if mark.status in ("done", "failed") else ""
        if row.time_cell and time != row.time_cell.text:
            yield replace_cell(row.line, row.time_cell, time)
    if not row.notes_cell:
        return
    old_note = row.notes_cell.text
    note = _note(mark)
    # Without a new note the old one stays, unless it was about an outcome that no longer holds.
    outcome_changes = status_changes and row.status in ("done", "failed", "skipped")
    is_stale = outcome_changes or old_note.startswith(_BLOCKED)
    if (note or is_stale) and note != old_note:
        yield replace_cell(row.line, row.notes_cell, note)


def _note(mark: Mark) -> str:
    if mark.status == "blocked":
        return _cell_text(f"{_BLOCKED}: {mark.note}".rstrip(": "))
    return _cell_text(mark.note)


def _summary_edits(lines: list[Line], statuses: Mapping[str, PlanStatus]) -> Iterator[Edit]:
    """Yield the edits to the Quick Status table and to the two fields under it."""
    counts = _summary_counts(statuses)
    fields = _summary_fields(statuses)
    for line in lines:
        if "|" not in line.text:
            label, value = markdown.field_of(line)
            if value and label in fields:
                yield markdown.replace_value(line, value, fields[label])
        elif line.kind == "text" and line.text.count("|") <= 3:
            match cells(line.text):
                case (name, count) if words(name.text) in counts and count.text.isdigit():
                    yield replace_cell(line, count, str(counts[words(name.text)]))


def _summary_counts(statuses: Mapping[str, PlanStatus]) -> dict[str, int]:
    """Return each count by the `words` of its name. As in RALPH Runner, a skipped step counts as pending."""
    counts = Counter(statuses.values())
    return {
        "total steps": len(statuses),
        "completed": counts["done"],
        "in progress": counts["running"],
        "failed": counts["failed"],
        "pending": len(statuses) - counts["done"] - counts["running"] - counts["failed"],
    }


def _summary_fields(statuses: Mapping[str, PlanStatus]) -> dict[str, str]:
    open_steps = [f"Step {step}" for step, status in statuses.items() if status in ("running", "pending")]
    done_steps = [f"Step {step}" for step, status in statuses.items() if status == "done"]
    return {
        "current phase": open_steps[0] if open_steps else "All Complete",
        "last completed step": done_steps[-1] if done_steps else "—",
    }
