"""Reading a Craftsman PROGRESS.md: which of its tables and rows are tasks, and what they say. `rows.py` edits them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from epcv.change.plan import PlanStatus
from epcv.files import Document
from epcv.formats.craftsman.task import PhaseName, phase_of
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Line, words
from epcv.formats.markup.table import TIGHT_BAR, Table, cells, find_column, tables
from epcv.formats.source import id_key, refusal, refuse_conflicts, refuse_duplicates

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
LIST_ITEM = re.compile(
    r"\s*[-*+]\s+(?P<sign>\[[ xX]\]|[✅⬜🔄🔴⛔⏳⏸]\ufe0f?)\s+(?P<task>(?:\**task\s*|\**(?=\d\d\b)).*)", re.IGNORECASE
)
"""A task in a tracker that has a check-list and no table."""

_ID = re.compile(
    r"[\s*_`\[~]*(?:\d\d-tasks?-|task[\s_-]*#?|t(?=\d)|#)?(?P<id>(?:phase\d+-)?\d+(?:\.\d+)?[a-z]?)(?![^\W_])"
    r"[*_`~\]]*(?:\(.*?\))?[\s:.—–-]*(?P<title>.*)",
    re.IGNORECASE,
)
_PHASE_HEADING = re.compile(r"\W*(?:phase|fase)\s", re.IGNORECASE)
_STATUS_AFTER_TITLE = re.compile(r"[\s(—–-]*[✅⬜🔄🔴⛔⏳⏸].*")
_RECORD_HEADING = re.compile(r"\b(?:log|changelog|history|legend|validation|benchmarks?|audit)\b")
_NUMBERED_ROW = re.compile(r"\s*\|\s*\d+[a-z]?\s*\|")

_ID_COLUMNS = (
    "task id",
    "task #",
    "task no",
    "task number",
    "id",
    "#",
    "no",
    "nr",
    "task",
    "taak",
    "tarefa",
    "task file",
)
_TITLE_COLUMNS = ("title", "name", "task name", "task title", "titel", "título", "description")


class UnclearRow(Exception):
    """A table row cannot be read. The message says why, and how to fix it."""


class Columns(NamedTuple):
    """Where a task table has each of its columns."""

    id: int
    status: int
    title: int | None
    notes: int | None
    depends: int | None
    phase: int | None


class Entry(NamedTuple):
    """What PROGRESS.md, or progress.json, says of one task."""

    id: str
    title: str
    status: PlanStatus
    phase: PhaseName | None = None
    depends: str | None = None
    notes: str = ""


class Row(NamedTuple):
    """A task's entry, and the line that it was read from."""

    entry: Entry
    line: Line
    table: Table | None
    """None for an item of a check-list."""


@dataclass(frozen=True)
class Tracker:
    """A parsed PROGRESS.md."""

    document: Document
    lines: list[Line]
    tables: list[Table]
    task_tables: list[Table]
    phase_headings: list[tuple[int, str]]
    """Each one's index in `lines`, and its label."""
    rows: dict[str, Row]
    """By `id_key`."""


class _PhaseSection(NamedTuple):
    """A phase's heading, by its index, and the offsets that its section spans."""

    heading: int
    start: int
    end: int
    phase: PhaseName


def is_copy(document: Document) -> bool:
    """Return whether this PROGRESS.md is only epcv's copy of statuses that are kept elsewhere."""
    return COPY_NOTICE in document.text[:2000]


def parse_tracker(document: Document) -> Tracker:
    """Read the task tables or, with none, the check-list. Raise PlanError for a row that is unclear."""
    refuse_conflicts(document)
    lines = markdown.scan(document.text)
    sections = _phase_sections(lines)
    all_tables = tables(lines)
    task_tables = _task_tables(all_tables)
    rows = []
    for table in task_tables:
        rows += _table_rows(document, table, _phase_at(sections, table.header))
    if not task_tables:
        rows = _list_rows(lines, sections)
    _refuse_stray_rows(document, lines, all_tables)
    refuse_duplicates(document, ((row.entry.id, row.line.start) for row in rows))
    return Tracker(
        document=document,
        lines=lines,
        tables=all_tables,
        task_tables=task_tables,
        phase_headings=[(section.heading, section.phase.label) for section in sections],
        rows={id_key(row.entry.id): row for row in rows},
    )


def _phase_sections(lines: list[Line]) -> list[_PhaseSection]:
    sections = []
    for index, line in enumerate(lines):
        if not line.level or not _PHASE_HEADING.match(line.title):
            continue
        phase = phase_of(line.title)
        if phase:
            # A status after the name changes as work goes on, so it is no part of the title.
            title = _STATUS_AFTER_TITLE.sub("", markdown.unescape(phase.title))
            last_line = lines[markdown.section_end(lines, index) - 1]
            sections.append(_PhaseSection(index, line.start, last_line.end, PhaseName(phase.label, title)))
    return sections


def _phase_at(sections: list[_PhaseSection], line: Line) -> PhaseName | None:
    """Return the innermost phase whose section holds this line."""
    for section in reversed(sections):
        if section.start <= line.start <= section.end:
            return section.phase
    return None


def columns_of(table: Table) -> Columns | None:
    """Return where a table has each column, or None if it cannot be a task table."""
    return _columns(tuple(table.columns))


@lru_cache(maxsize=256)
def _columns(names: tuple[str, ...]) -> Columns | None:
    task_id = find_column(names, *_ID_COLUMNS)
    status = find_column(names, "status", "task status", "state", "estado")
    if task_id is None or status is None or names[0] == "date":
        return None
    title = find_column(names, *_TITLE_COLUMNS)
    # In `# | Task | Status`, the Task column holds the title.
    if title is None and names[task_id] != "task":
        title = find_column(names, "task")
    return Columns(
        id=task_id,
        status=status,
        title=title,
        notes=find_column(names, "inspector notes", "notes", "note", "comments", "remarks"),
        depends=find_column(names, "depends on", "dependencies", "depends", "deps"),
        phase=find_column(names, "phase"),
    )


class _Candidate:
    """A table with ids and statuses, and the signs of whether it lists tasks."""

    def __init__(self, table: Table, columns: Columns) -> None:
        self.table = table
        self.columns = columns
        self.has_titles = columns.title is not None
        self.has_task_column = any(name.startswith("task") for name in table.columns)
        self.is_in_phase = False
        # A heading such as "Change log" says that the table is a record of the work.
        self.may_be_record = False
        if table.heading:
            heading = words(table.heading.title)
            self.is_in_phase = bool(re.match(r"(?:phase|fase) (?:\d|\w\b)", heading))
            if table.heading.level > 1 and not self.is_in_phase:
                self.may_be_record = bool(_RECORD_HEADING.search(heading))

    def ids(self) -> set[str]:
        """Return the `id_key` of each row."""
        matches = (_ID.match(self.table.value(row, self.columns.id)) for row in self.table.rows)
        return {id_key(match["id"]) for match in matches if match}

    def lists_tasks(self, likeliest: list["_Candidate"], ids: set[str], seen: set[str]) -> bool:
        """Return whether the table lists tasks. `ids` are its own, and `seen` are those of the task tables so far."""
        has_usual_columns = bool(likeliest) and self.table.columns == likeliest[0].table.columns
        has_new_ids = not ids <= seen
        if not self.may_be_record:
            if has_usual_columns:
                return True
            return has_new_ids and (self in likeliest or (self.is_in_phase and self.has_titles))
        if self.has_task_column and (has_usual_columns or self.has_titles):
            return has_new_ids
        if not ids or ids & seen:
            return False
        has_dates = self.table.column("date", "time", "timestamp", "when") is not None
        return has_usual_columns or (self.has_task_column and not has_dates)


def _task_tables(all_tables: list[Table]) -> list[Table]:
    """Return the tables that list tasks.

    Other tables can have numbers and statuses too. The real ones are like the first that has a task column.
    """
    candidates = [_Candidate(table, columns) for table in all_tables if (columns := columns_of(table))]
    records = [candidate for candidate in candidates if candidate.may_be_record]
    others = [candidate for candidate in candidates if not candidate.may_be_record]
    if len(others) == 1 and not records:
        return [others[0].table]
    likeliest = [candidate for candidate in others if candidate.has_task_column] or others
    found = []
    seen: set[str] = set()
    # A heading such as "Input validation" may name work or a record of it. A record repeats tasks, so these go last.
    for candidate in others + records:
        ids = candidate.ids()
        if candidate.lists_tasks(likeliest, ids, seen):
            found.append(candidate.table)
            seen |= ids
    return sorted(found, key=lambda table: table.header.start)


def _list_rows(lines: list[Line], sections: list[_PhaseSection]) -> list[Row]:
    rows = []
    for index, item in markdown.matching_lines(lines, LIST_ITEM):
        line = lines[index]
        task = _ID.match(item["task"])
        if task:
            status = status_of(item["sign"]) or "pending"
            entry = Entry(task["id"], task["title"].strip("* "), status, _phase_at(sections, line))
            rows.append(Row(entry, line, None))
    return rows


def _table_rows(document: Document, table: Table, phase: PhaseName | None) -> list[Row]:
    names = tuple(table.columns)
    rows = []
    for line in table.rows:
        try:
            entry, phase = read_row(line.text, names, phase)
        except UnclearRow as error:
            raise refusal(document, line.start, str(error)) from None
        if entry:
            rows.append(Row(entry, line, table))
    return rows


@lru_cache(maxsize=32_768)
def read_row(row: str, names: tuple[str, ...], phase: PhaseName | None) -> tuple[Entry | None, PhaseName | None]:
    """Return the task in a row of a table with these columns, if it has one, and the phase of the rows that follow."""
    columns = _columns(names)
    assert columns
    values = [cell.text for cell in cells(row, len(names))]
    cell_count = len(values)
    values += [""] * (len(names) - cell_count)
    status_text = values[columns.status]

    task = _ID.match(values[columns.id])
    if not task:
        label = next((value for value in values if value), "")
        if _PHASE_HEADING.match(label):
            return None, phase_of(label.replace("**", "")) or phase
        if status_text and status_of(status_text) and words(label) not in ("total", ""):
            raise UnclearRow(f"this row has no task number in its {names[columns.id]} column. Add one.")
        return None, phase

    task_id = task["id"]
    if _status_may_have_moved(row, values[columns.status :], extra_cells=cell_count - len(names)):
        raise UnclearRow(f"a | in this row's text hides which cell is the status of task {task_id}. Write it as \\|.")
    status = status_of(status_text)
    if status is None or cell_count <= columns.status:
        known = ", ".join(dict.fromkeys(STATUS_WORDS.values()))
        raise UnclearRow(f"cannot tell the status of task {task_id} from {status_text!r}. Use one of: {known}.")

    if columns.phase is not None:
        phase = phase_of(values[columns.phase]) or phase
    entry = Entry(
        id=task_id,
        title=task["title"] if columns.title is None else values[columns.title],
        status=status,
        phase=phase,
        depends=None if columns.depends is None else values[columns.depends],
        notes="" if columns.notes is None else values[columns.notes],
    )
    return entry, phase


def _status_may_have_moved(row: str, values: list[str], extra_cells: int) -> bool:
    """Return whether a stray `|` may have pushed the real status on. `values` begin at the status column."""
    in_column, *later = values
    if in_column in _OWN_WORDS or not later:
        return False
    if extra_cells > 0:
        return any(value and status_of(value) for value in later[:extra_cells])
    # A row may leave out its last cells, so a stray `|` need not make it too long.
    following = later[0]
    if following in _OWN_WORDS:
        return in_column[:1].isalnum() and status_of(following) != status_of(in_column)
    if not following or not status_of(following) or " | " not in row:
        return False
    return any(row.startswith(in_column, bar.end()) for bar in TIGHT_BAR.finditer(row))


def _refuse_stray_rows(document: Document, lines: list[Line], all_tables: list[Table]) -> None:
    """Raise PlanError for a numbered row that is in no table, because its task would be missed."""
    in_tables = {row.start for table in all_tables for row in table.rows}
    for line in lines:
        if line.kind == "text" and line.start not in in_tables and _NUMBERED_ROW.match(line.text):
            cause = "this row is in no table. Put a header above it: | Task | Title | Status |, then |---|---|---|."
            raise refusal(document, line.start, cause)
