"""Editing a PROGRESS.md in place, so that what people and other tools wrote in it stays."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache

from epcv.change.state import LogEntry, PhaseRecord, State
from epcv.files import Edit
from epcv.formats.craftsman.rows import phase_numbers
from epcv.formats.craftsman.task import phase_of
from epcv.formats.craftsman.tracker import STATUS_WORDS, Tracker
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Line
from epcv.formats.markup.table import Table, append_rows, replace_cell, table_row
from epcv.formats.progress.content import (
    LOG_COLUMNS,
    LOG_TITLE,
    PENDING,
    VALIDATION_COLUMNS,
    VALIDATION_TITLE,
    Progress,
    log_values,
)
from epcv.formats.progress.whole import table_text, validation_table


def progress_edits(tracker: Tracker, progress: Progress) -> Iterator[Edit]:
    """Yield the edits that update the fields, the Change Log and the Phase Validation table."""
    yield from _field_edits(tracker, progress)
    # The log's rows come first: a table that is added may begin where they end.
    yield from _log_edits(tracker, progress.state)
    yield from _validation_edits(tracker, progress)


def _field_edits(tracker: Tracker, progress: Progress) -> Iterator[Edit]:
    """Yield the edits that update lines such as `**Current Phase**: Phase 1`."""
    numbers = phase_numbers(tracker, progress.plan)
    heading_labels = dict(tracker.phase_headings)
    counts = {name.lower(): count for name, count in progress.summary().items()}
    phase = None
    in_summary = False
    for index, line in enumerate(tracker.lines):
        if line.level:
            phase = numbers.get(heading_labels.get(index, ""))
            in_summary = "summary" in line.title.lower()
        if line.text.startswith("|"):
            continue
        label, value = markdown.field_of(line)
        if not value:
            continue
        new_value = value
        if label == "last updated":
            new_value = _later_date(value, progress.last_updated)
        elif label == "hitl mode" and value.lower() in ("true", "false"):
            new_value = str(progress.state.hitl).lower()
        elif label == "current phase":
            new_value = _naming_phase(value, progress.current_phase(), numbers)
        elif label == "phase status" and phase in progress.tasks_by_phase:
            status = progress.phase_status(phase)
            if status_of(value) != status:
                new_value = STATUS_WORDS[status]
        elif in_summary and label in counts:
            new_value = re.sub(r"^\d+", str(counts[label]), value)
        if new_value != value:
            yield markdown.replace_value(line, value, new_value)


def _later_date(value: str, day: str) -> str:
    """Return `day` if `value` is an earlier date, or else `value`."""
    if re.match(r"\d{4}-\d\d-\d\d", value) and value[:10] < day:
        return day
    return value


def _naming_phase(value: str, number: int, numbers: Mapping[str, int]) -> str:
    """Return the name of phase `number` if `value` names another phase, or else `value`."""
    label = next((label for label in numbers if numbers[label] == number), str(number))
    named = phase_of(value)
    if named and named.label != label:
        return f"Phase {label.upper()}"
    return value


def _validation_edits(tracker: Tracker, progress: Progress) -> Iterator[Edit]:
    """Yield the edits that update the Phase Validation table, or that add it once a phase has been inspected."""
    table = next((table for table in _tables_opening_with(tracker, "phase") if "validated by" in table.columns), None)
    if not table:
        if any(map(_is_inspected, progress.state.phases.values())):
            yield _append_section(tracker, VALIDATION_TITLE, validation_table(progress))
        return
    rows = _validation_rows(table, phase_numbers(tracker, progress.plan))
    for number in progress.tasks_by_phase:
        values = dict(zip(map(markdown.words, VALIDATION_COLUMNS), progress.validation(number), strict=True))
        values["report"] = values["phase inspector report"]
        values["date"] = values["validation date"]
        if number in rows:
            yield from _validation_row_edits(table, rows[number], values, progress.phase_record(number))
        else:
            row_text = table_row(*(values.get(name, "") for name in table.columns))
            yield append_rows(table, [row_text])
    # The row of a phase that has left the plan goes too, unless it records a validation.
    for number, row in rows.items():
        if number not in progress.tasks_by_phase and table.value(row, table.column("validated by")) == PENDING:
            yield Edit(row.start - 1, row.end, "")


def _validation_rows(table: Table, numbers: Mapping[str, int]) -> dict[int, Line]:
    """Return the table's rows by the number of their phase."""
    rows = {}
    for row in table.rows:
        phase = phase_of(table.value(row, 0))
        if phase and (phase.label in numbers or phase.label.isdigit()):
            rows[numbers.get(phase.label) or int(phase.label)] = row
    return rows


def _validation_row_edits(table: Table, row: Line, values: Mapping[str, str], record: PhaseRecord) -> Iterator[Edit]:
    # Another tool's validation stands until epcv has inspected the phase itself.
    validated_by = markdown.words(table.value(row, table.column("validated by")))
    if validated_by not in ("", "pending") and not _is_inspected(record):
        return
    for column, name in enumerate(table.columns[1:], 1):
        cell = table.cell(row, column)
        value = values.get(name)
        if value == PENDING and not record.report:
            continue
        if cell and value and value != cell.text:
            yield replace_cell(row, cell, value)


def _is_inspected(record: PhaseRecord) -> bool:
    return bool(record.report or record.validated)


def _log_edits(tracker: Tracker, state: State) -> Iterator[Edit]:
    """Yield the edit that adds the entries which the Change Log lacks, or that adds the log itself."""
    table = next(_tables_opening_with(tracker, "date"), None)
    if not table:
        if state.log:
            rows = [log_values(entry) for entry in state.log]
            yield _append_section(tracker, LOG_TITLE, table_text(LOG_COLUMNS, rows))
        return
    columns = tuple(table.columns)
    present = Counter(_row_key(row.text) for row in table.rows)
    missing = []
    for entry in state.log:
        row = tracker.document.writable(_log_row(entry, columns))
        key = _row_key(row)
        if present[key]:
            present[key] -= 1
        else:
            missing.append(row)
    if missing:
        yield append_rows(table, missing)


@lru_cache(maxsize=32_768)
def _log_row(entry: LogEntry, columns: tuple[str, ...]) -> str:
    """Return an entry as a row of a log with these columns. What has no column of its own goes in the last."""
    by_name = dict(zip(map(str.lower, LOG_COLUMNS), log_values(entry), strict=True))
    values = [by_name.get(name, "") for name in columns]
    rest = " ".join(value for name, value in by_name.items() if name not in columns and value != "-")
    values[-1] = f"{values[-1]} {rest}".strip()
    return table_row(*values)


@lru_cache(maxsize=32_768)
def _row_key(row: str) -> str:
    """Return a form of a row that stays the same when a formatter pads or escapes it afresh."""
    return re.sub(r"[\s\\]", "", row)


def _tables_opening_with(tracker: Tracker, column: str) -> Iterator[Table]:
    """Yield each table that has this first column and lists no tasks."""
    for table in tracker.tables:
        if table.columns[:1] == [column] and table not in tracker.task_tables:
            yield table


def _append_section(tracker: Tracker, title: str, text: str) -> Edit:
    end = len(tracker.document.text.rstrip())
    return Edit(end, end, f"\n\n## {title}\n\n{text}")
