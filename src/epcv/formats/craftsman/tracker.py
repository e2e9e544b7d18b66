"""The task rows of a Craftsman PROGRESS.md: reading them, and changing a status."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from epcv.change.plan import PlanStatus
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.craftsman.task import phase_of
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Line, Table, replace_cell, words
from epcv.formats.source import id_key, refusal, refuse_conflicts, refuse_duplicates
from epcv.text import inline

PROGRESS_FILE = "PROGRESS.md"
COPY_NOTICE = "<!-- A copy kept by epcv, which overwrites edits. The statuses are read from"
STATUS_WORDS: dict[PlanStatus, str] = {
    "pending": "⬜ Not Started",
    "running": "🔄 In Progress",
    "done": "✅ Completed",
    "incomplete": "🔴 Incomplete",
    "failed": "🔴 Incomplete",
    "blocked": "⛔ Blocked",
    "skipped": "⏸️ Skipped",
}
_OWN_WORDS = frozenset(STATUS_WORDS.values())
NOTE_PREFIX = "epcv: "
"""Sets epcv's note apart from what others wrote in the same cell, which stays."""

_ID = re.compile(
    r"[\s*_`\[~]*(?:\d\d-tasks?-|task[\s_-]*#?|t(?=\d)|#)?((?:phase\d+-)?\d+(?:\.\d+)?[a-z]?)(?![^\W_])[*_`~\]]*(?:\(.*?\))?[\s:.—–-]*(.*)",
    re.IGNORECASE,
)
_LISTED = re.compile(r"\s*[-*+]\s+(\[[ xX]\]|[✅⬜🔄🔴⛔⏳⏸]\ufe0f?)\s+((?:\**task\s*|\**(?=\d\d\b)).*)", re.IGNORECASE)
_PHASE_HEADING = re.compile(r"\W*(?:phase|fase)\s", re.IGNORECASE)
_Phase = tuple[str, str] | None
"""Its label and title."""
_OTHER_SECTION = re.compile(r"\b(?:log|changelog|history|legend|validation|benchmarks?|audit)\b")


class _Unclear(Exception):
    pass


class Columns(NamedTuple):
    id: int
    status: int
    title: int | None
    notes: int | None
    depends: int | None
    phase: int | None


class Entry(NamedTuple):
    """What a tracker, in either layout, says of one task."""

    id: str
    title: str
    status: PlanStatus
    phase: _Phase = None
    depends: str | None = None
    notes: str = ""


class Row(NamedTuple):
    entry: Entry
    line: Line
    table: Table | None
    """None for an item of a check-list."""


@dataclass(frozen=True)
class Tracker:
    document: Document
    lines: list[Line]
    tables: list[Table]
    task_tables: list[Table]
    phase_headings: list[tuple[int, str]]
    """Each one's index in `lines`, and its label."""
    rows: dict[str, Row]
    """By `id_key`."""


def is_copy(document: Document) -> bool:
    return COPY_NOTICE in document.text[:2000]


def columns_of(table: Table) -> Columns | None:
    return _columns(tuple(table.columns))


@lru_cache(maxsize=256)
def _columns(names: tuple[str, ...]) -> Columns | None:
    def column(*wanted: str) -> int | None:
        return next((names.index(name) for name in wanted if name in names), None)

    number = column(
        "task id", "task #", "task no", "task number", "id", "#", "no", "nr", "task", "taak", "tarefa", "task file"
    )
    status = column("status", "task status", "state", "estado")
    if number is None or status is None or names[0] == "date":
        return None
    title = column("title", "name", "task name", "task title", "titel", "título", "description")
    if title is None and column("task") != number:
        title = column("task")
    notes = column("inspector notes", "notes", "note", "comments", "remarks")
    return Columns(
        number, status, title, notes, column("depends on", "dependencies", "depends", "deps"), column("phase")
    )


def parse_tracker(document: Document) -> Tracker:
    refuse_conflicts(document)
    lines = markdown.scan(document.text)
    headings, spans = [], []
    for index, line in enumerate(lines):
        if line.level and _PHASE_HEADING.match(line.title) and (phase := phase_of(line.title)):
            headings.append((index, phase[0]))
            # A status after the name changes as work goes on, so it is no part of the title.
            title = re.sub(r"[\s(—–-]*[✅⬜🔄🔴⛔⏳⏸].*", "", markdown.unescape(phase[1]))
            spans.append((line.start, lines[markdown.section_end(lines, index) - 1].end, (phase[0], title)))

    def phase_at(line: Line) -> _Phase:
        return next((phase for start, end, phase in reversed(spans) if start <= line.start <= end), None)

    tables = markdown.tables(lines)
    task_tables = _task_tables(tables)
    rows = [row for table in task_tables for row in _rows(document, table, phase_at(table.header))]
    if not task_tables:
        rows = [
            Row(Entry(named[1], named[2].strip("* "), status_of(item[1]) or "pending", phase_at(line)), line, None)
            for line in lines
            if line.kind == "text" and (item := _LISTED.match(line.text)) and (named := _ID.match(item[2]))
        ]
    _refuse_stray_rows(document, lines, tables)
    refuse_duplicates(document, ((row.entry.id, row.line.start) for row in rows))
    return Tracker(document, lines, tables, task_tables, headings, {id_key(row.entry.id): row for row in rows})


def _task_tables(tables: list[Table]) -> list[Table]:
    """Other tables can have numbers and statuses too. Those like the first that speaks of tasks are the real ones."""

    def heading(table: Table) -> str:
        return words(table.heading.title) if table.heading else ""

    def in_phase(table: Table) -> bool:
        return bool(re.match(r"(?:phase|fase) (?:\d|\w\b)", heading(table)))

    def is_aside(table: Table) -> bool:
        return bool(
            table.heading and table.heading.level > 1 and not in_phase(table) and _OTHER_SECTION.search(heading(table))
        )

    def speaks_of_tasks(table: Table) -> bool:
        return any(name.startswith("task") for name in table.columns)

    shaped = [(table, columns) for table in tables if (columns := columns_of(table))]
    if len(shaped) == 1 and not is_aside(shaped[0][0]):
        return [shaped[0][0]]
    fitting = [table for table, _ in shaped if not is_aside(table)]
    sure = list(filter(speaks_of_tasks, fitting)) or fitting
    found, seen = [], set[str]()
    # A heading such as "Input validation" may name work or a record of it. A record repeats tasks, so these go last.
    for table, columns in sorted(shaped, key=lambda pair: is_aside(pair[0])):
        ids = {id_key(named[1]) for row in table.rows if (named := _ID.match(table.value(row, columns.id)))}
        alike, titled = bool(sure) and table.columns == sure[0].columns, columns.title is not None
        if not is_aside(table):
            taken = alike or bool(ids - seen and (table in sure or (in_phase(table) and titled)))
        elif speaks_of_tasks(table) and (alike or titled):
            taken = bool(ids - seen)
        else:
            dated = table.column("date", "time", "timestamp", "when") is not None
            taken = bool(ids) and not ids & seen and (alike or (speaks_of_tasks(table) and not dated))
        if taken:
            found.append(table)
            seen |= ids
    return sorted(found, key=lambda table: table.header.start)


def _rows(document: Document, table: Table, phase: _Phase) -> list[Row]:
    rows, names = [], tuple(table.columns)
    for line in table.rows:
        try:
            entry, phase = _read_row(line.text, names, phase)
        except _Unclear as error:
            raise refusal(document, line.start, str(error)) from None
        if entry:
            rows.append(Row(entry, line, table))
    return rows


@lru_cache(maxsize=32_768)
def _read_row(row: str, names: tuple[str, ...], phase: _Phase) -> tuple[Entry | None, _Phase]:
    """Its task, if it has one, and the phase of the rows that follow."""
    columns = _columns(names)
    assert columns
    values = [cell.text for cell in markdown.cells(row, len(names))]
    count = len(values)
    values += [""] * (len(names) - count)
    named, said = _ID.match(values[columns.id]), values[columns.status]
    if not named:
        if _PHASE_HEADING.match(label := next(filter(None, values), "")):
            return None, phase_of(label.replace("**", "")) or phase
        if said and status_of(said) and words(label) not in ("total", ""):
            raise _Unclear(f"this row has no task number in its {names[columns.id]} column. Add one.")
        return None, phase
    if said not in _OWN_WORDS and _is_shifted(row, values[columns.status :], count - len(names)):
        raise _Unclear(f"a | in this row's text hides which cell is the status of task {named[1]}. Write it as \\|.")
    if count <= columns.status or (status := status_of(said)) is None:
        known = ", ".join(dict.fromkeys(STATUS_WORDS.values()))
        raise _Unclear(f"cannot tell the status of task {named[1]} from {said!r}. Use one of: {known}.")
    if columns.phase is not None:
        phase = phase_of(values[columns.phase]) or phase
    title = named[2] if columns.title is None else values[columns.title]
    depends = None if columns.depends is None else values[columns.depends]
    notes = "" if columns.notes is None else values[columns.notes]
    return Entry(named[1], title, status, phase, depends, notes), phase


def _is_shifted(row: str, values: list[str], extra: int) -> bool:
    """Whether the real status may be further on than the first of `values`, which is in the status column."""
    if extra > 0:
        return any(value and status_of(value) for value in values[1 : extra + 1])
    # A row may leave out its last cells, so a stray `|` need not make it too long.
    following = values[1] if len(values) > 1 else ""
    if following in _OWN_WORDS:
        return values[0][:1].isalnum() and status_of(following) != status_of(values[0])
    tight = " | " in row and any(row.startswith(values[0], bar.end()) for bar in markdown.TIGHT_BAR.finditer(row))
    return bool(following and tight and status_of(following))


def _refuse_stray_rows(document: Document, lines: list[Line], tables: list[Table]) -> None:
    placed = {row.start for table in tables for row in table.rows}
    for line in lines:
        if line.kind == "text" and line.start not in placed and re.match(r"\s*\|\s*\d+[a-z]?\s*\|", line.text):
            cause = "this row is in no table. Put a header above it: | Task | Title | Status |, then |---|---|---|."
            raise refusal(document, line.start, cause)


def own_note(note: str) -> str:
    return NOTE_PREFIX + inline(note) if note.strip() else ""


def mark_rows(tracker: Tracker, marks: Mapping[str, Mark]) -> list[Edit]:
    rows = [(row, mark) for task_id, mark in marks.items() if (row := tracker.rows.get(id_key(task_id)))]
    return [edit for row, mark in rows for edit in _mark_row(tracker.document, row, mark)]


def read_as_marked(tracker: Tracker, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
    """How `mark_rows` leaves those tasks whose rows can be read alone."""
    found = {}
    for task_id, mark in marks.items():
        if (row := tracker.rows.get(id_key(task_id))) and row.table:
            text, offset = row.line.text, row.line.start
            for start, end, new in sorted(_mark_row(tracker.document, row, mark), reverse=True):
                text = text[: start - offset] + tracker.document.writable(new) + text[end - offset :]
            with contextlib.suppress(_Unclear):
                if entry := _read_row(text, tuple(row.table.columns), None)[0]:
                    found[task_id] = entry.status
    return found


def _mark_row(document: Document, row: Row, mark: Mark) -> list[Edit]:
    word = STATUS_WORDS[mark.status]
    changes = row.entry.status not in (mark.status, status_of(word))
    if row.table is None:
        item = _LISTED.match(row.line.text)
        assert item
        sign = word.split()[0] if item[1][0] != "[" else "[x]" if mark.status == "done" else "[ ]"
        return [Edit(row.line.start + item.start(1), row.line.start + item.end(1), sign)] if changes else []
    columns = columns_of(row.table)
    assert columns
    edits = []
    if changes and (cell := row.table.cell(row.line, columns.status)):
        edits.append(replace_cell(row.line, cell, document.writable(word).strip()))
    if cell := row.table.cell(row.line, columns.notes):
        others = re.split(rf"(?:^| ){NOTE_PREFIX}", cell.text, maxsplit=1)[0]
        if (notes := f"{others} {own_note(mark.note)}".strip()) != cell.text:
            edits.append(replace_cell(row.line, cell, notes))
    return edits
