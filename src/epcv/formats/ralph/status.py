"""RALPH Runner's STATUS.md. What is written must still match that tool's own strict patterns."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from epcv.change.plan import Plan, PlanStatus, Task, TaskStatus
from epcv.files import Document, Edit, write_text
from epcv.formats.base import Mark
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Cell, Line, replace_cell, words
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
_COUNTS = ("Total Steps", "Completed", "In Progress", "Failed", "Pending")
_SUMMARY = "\n".join(
    [
        "## Quick Status\n\n| Metric | Count |\n|--------|-------|",
        *(f"| {name} | 0 |" for name in _COUNTS),
        "\n**Current Phase:** —\n**Last Completed Step:** —",
    ]
)
_BLOCKED = "Blocked"


class _Row(NamedTuple):
    line: Line
    status: PlanStatus
    cell: Cell
    time: Cell | None
    notes: Cell | None


@dataclass(frozen=True)
class _Sheet:
    document: Document
    lines: list[Line]
    rows: dict[str, _Row]
    end: int | None
    """Of the step table, if there is one."""


def read_statuses(path: Path) -> dict[str, PlanStatus]:
    return {key: row.status for key, row in parsed(path, _parse).rows.items()} if path.exists() else {}


def blank_sheet(title: str) -> str:
    return f"# Status: {inline(title)}\n\n{_SUMMARY}\n\n{_STEP_TABLE}\n"


def mark_steps(path: Path, plan: Plan, marks: Mapping[str, Mark]) -> None:
    """The file, and a row for each step, are made where they are missing."""
    if not path.exists() or not parsed(path, _parse).document.text.strip():
        write_text(path, blank_sheet(plan.title))
    sheet = parsed(path, _parse)
    if missing := [task for task in plan.tasks if id_key(task.id) not in sheet.rows]:
        rows = "".join(f"\n{_new_row(plan, task)}" for task in missing)
        end = len(sheet.document.text.rstrip()) if sheet.end is None else sheet.end
        sheet.document.save([Edit(end, end, f"\n\n{_STEP_TABLE}{rows}" if sheet.end is None else rows)])
        sheet = parsed(path, _parse)
    statuses = {task.id: sheet.rows[id_key(task.id)].status for task in plan.tasks}
    edits: list[Edit] = []
    for task_id in marks.keys() & statuses.keys():
        edits += _row_edits(sheet.rows[id_key(task_id)], marks[task_id])
        statuses[task_id] = "pending" if marks[task_id].status == "blocked" else marks[task_id].status
    sheet.document.save([*edits, *_summary_edits(sheet.lines, statuses)])


def _parse(document: Document) -> _Sheet:
    refuse_conflicts(document)
    lines = markdown.scan(document.text)
    tables = markdown.tables(lines)
    table_of = {row.start: table for table in tables for row in table.rows}
    steps = [
        table
        for table in tables
        if "status" in table.columns and table.column("step", "step id", "id", "#") is not None
    ]
    rows: list[tuple[str, _Row]] = []
    for line in lines:
        if line.kind != "text" or "|" not in line.text:
            continue
        table = table_of.get(line.start)
        cells = markdown.cells(line.text, len(table.columns) if table else 6)
        quoted = [
            at
            for at, cell in enumerate(cells)
            if at >= 3 and re.fullmatch(r"`[\w-]+`", cell.text) and status_of(cell.text)
        ]
        listed = any(table is other for other in steps)
        if not cells or (table and not listed and quoted[:1] != [3]):
            continue
        names = table.columns if table and listed else ["step", "phase", "action", "status", "timestamp", "notes"]
        id_column = (table.column("step", "step id", "id", "#") if table else 0) or 0
        number = re.fullmatch(r"(?:step )?(?:# )?([0-9]+)", words(cells[min(id_column, len(cells) - 1)].text))
        if not number:
            if listed and quoted:
                raise refusal(document, line.start, "this row has no step number. Add one.")
            continue
        # A stray `|` in an earlier cell moves the status along.
        at = quoted[0] if quoted and len(cells) > len(names) else names.index("status")
        said = cells[at].text if at < len(cells) else "nothing"
        if (status := status_of(said)) is None:
            known = ", ".join(dict.fromkeys(_WORDS.values()))
            raise refusal(
                document, line.start, f"cannot tell the status of step {number[1]} from {said!r}. Use one of: {known}."
            )
        by_name = dict(zip(names, cells[at - names.index("status") :], strict=False))
        rows.append((number[1], _Row(line, status, cells[at], by_name.get("timestamp"), by_name.get("notes"))))
    refuse_duplicates(document, ((number, row.line.start) for number, row in rows))
    end = rows[-1][1].line.end if rows else steps[-1].last.end if steps else None
    return _Sheet(document, lines, {id_key(number): row for number, row in rows}, end)


def _cell_text(text: str) -> str:
    # Even an escaped bar hides the row from RALPH Runner.
    return inline(text.replace("|", "¦"))


def _new_row(plan: Plan, task: Task) -> str:
    phase = _cell_text(plan.phases[task.phase - 1].title) if plan.phases else "-"
    return f"| {task.id} | {phase} | `{_ACTIONS[task.action]}` — {_cell_text(task.title)} | `pending` |  |  |"


def _row_edits(row: _Row, mark: Mark) -> Iterator[Edit]:
    word = _WORDS[mark.status]
    changes = row.status != status_of(word)
    if changes:
        yield replace_cell(row.line, row.cell, f"`{word}`")
    if changes and row.time:
        time = (mark.time or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S")
        if (time := time if mark.status in ("done", "failed") else "") != row.time.text:
            yield replace_cell(row.line, row.time, time)
    if row.notes:
        note = _cell_text(f"{_BLOCKED}: {mark.note}".rstrip(": ") if mark.status == "blocked" else mark.note)
        stale = (changes and row.status in ("done", "failed", "skipped")) or row.notes.text.startswith(_BLOCKED)
        if (note or stale) and note != row.notes.text:
            yield replace_cell(row.line, row.notes, note)


def _summary_edits(lines: list[Line], statuses: Mapping[str, PlanStatus]) -> Iterator[Edit]:
    tally = Counter(statuses.values())
    counted = (tally["done"], tally["running"], tally["failed"])
    counts = dict(zip(map(words, _COUNTS), (len(statuses), *counted, len(statuses) - sum(counted)), strict=True))
    current = next(
        (f"Step {name}" for name, status in statuses.items() if status in ("running", "pending")), "All Complete"
    )
    last = next((f"Step {name}" for name in reversed(list(statuses)) if statuses[name] == "done"), "—")
    fields = {"current phase": current, "last completed step": last}
    for line in lines:
        if line.kind == "text" and 0 < line.text.count("|") <= 3:
            cells = markdown.cells(line.text)
            if len(cells) == 2 and (name := words(cells[0].text)) in counts and cells[1].text.isdigit():
                yield replace_cell(line, cells[1], str(counts[name]))
        elif "|" not in line.text and (field := markdown.field_of(line))[0] in fields and field[1]:
            yield markdown.replace_value(line, field[1], fields[field[0]])
