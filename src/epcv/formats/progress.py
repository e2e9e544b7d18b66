"""PROGRESS.md: written whole where epcv owns it, and kept current where people and other tools write in it too."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from epcv.change.plan import Phase, Plan, PlanStatus, Task
from epcv.change.state import LogEntry, PhaseRecord, State
from epcv.files import Edit, write_text
from epcv.formats.base import Mark
from epcv.formats.craftsman.folder import read_folder
from epcv.formats.craftsman.rows import (
    TABLE_HEAD,
    add_rows,
    mark_rows,
    note_text,
    phase_heading,
    phase_numbers,
    read_as_marked,
)
from epcv.formats.craftsman.task import phase_of
from epcv.formats.craftsman.tracker import COPY_NOTICE, PROGRESS_FILE, STATUS_WORDS, Tracker, is_copy, parse_tracker
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Line
from epcv.formats.markup.table import Table, append_rows, replace_cell, table_row
from epcv.formats.source import load, parsed
from epcv.text import inline

_VALIDATION_TITLE = "Phase Validation (HITL & Audit Trail)"
_VALIDATION_COLUMNS = ("Phase", "Completed", "Phase Inspector Report", "Validated By", "Validation Date", "Status")
_LOG_TITLE = "Change Log"
_LOG_COLUMNS = ("Date", "Task", "Action", "Agent", "Details")
_PENDING = "(pending)"
_inline = lru_cache(maxsize=32_768)(inline)


def write_progress(
    folder: Path,
    plan: Plan,
    state: State,
    marks: Mapping[str, Mark] | None = None,
    write_whole: Callable[[Path, str], None] = write_text,
) -> dict[str, PlanStatus]:
    """Bring the folder's PROGRESS.md up to date. Where it holds the plan's statuses, `marks` go in with the same write.

    Return how the tasks that were marked in this way now read. They need no `mark_plan` afterwards.
    """
    progress = _Progress(plan, state)
    if plan.format != "craftsman":
        path = folder / PROGRESS_FILE
        if not path.exists() or is_copy(load(path)):
            write_whole(path, _render(progress, copy_of=state.plan))
        return {}

    files = read_folder(folder)
    tracker = files.tracker()
    if not tracker:
        json_tracker = files.json_tracker()
        copy_of = json_tracker.document.path.name if json_tracker else ""
        write_whole(files.progress, _render(progress, copy_of))
        return {}

    add_rows(tracker, plan)
    tracker = parsed(files.progress, parse_tracker)
    edits = mark_rows(tracker, marks or {})
    edits += _field_edits(tracker, progress)
    # The log's rows come first: a table that is added may begin where they end.
    edits += _log_edits(tracker, state)
    edits += _validation_edits(tracker, progress)
    tracker.document.save(edits)
    if marks and folder == plan.path and not files.json_tracker():
        return read_as_marked(tracker, marks)
    return {}


class _Progress:
    """What PROGRESS.md is to say of a plan and its state."""

    def __init__(self, plan: Plan, state: State) -> None:
        self.plan = plan
        self.state = state
        self.tasks_by_phase: dict[int, list[Task]] = {phase.number: [] for phase in plan.all_phases()}
        for task in plan.tasks:
            self.tasks_by_phase.setdefault(task.phase, []).append(task)
        self._counts = {number: Counter(map(self.status, tasks)) for number, tasks in self.tasks_by_phase.items()}
        self.last_updated = _day(state.log[-1].time if state.log else state.started)

    def status(self, task: Task) -> PlanStatus:
        """Return the status to show: the stored one, or the plan's for a task that is new or has been sent back."""
        record = self.state.tasks.get(task.id)
        if not record:
            return task.status
        # The state keeps a task that an inspector sent back as pending, and the file goes on calling it incomplete.
        was_sent_back = record.first and task.status == "incomplete" and record.exported == "incomplete"
        if was_sent_back and record.status == "pending":
            return task.status
        return record.status

    def note(self, task: Task) -> str:
        record = self.state.tasks.get(task.id)
        if not record:
            return ""
        return note_text(record.reason or "; ".join(record.warnings))

    def phase_record(self, number: int) -> PhaseRecord:
        return self.state.phases.get(number) or PhaseRecord()

    def phase_status(self, number: int) -> PlanStatus:
        statuses = set(self._counts.get(number, ()))
        if self.phase_record(number).status == "failed" or statuses & {"failed", "blocked"}:
            return "incomplete"
        if statuses <= {"pending"}:
            return "pending"
        if statuses <= {"done", "skipped"}:
            return "done"
        return "running"

    def current_phase(self) -> int:
        """Return the first phase that is unfinished or waits for approval, or else the last."""
        for number in self.tasks_by_phase:
            if self.phase_status(number) != "done" or self.phase_record(number).needs_approval:
                return number
        return max(self.tasks_by_phase)

    def summary(self) -> dict[str, int]:
        """Return the counts of the Completion Summary."""
        counts = sum(self._counts.values(), Counter[PlanStatus]())
        return {
            "Total Tasks": len(self.plan.tasks),
            "Completed": counts["done"],
            "Incomplete": counts["failed"] + counts["incomplete"],
            "In Progress": counts["running"],
            "Remaining": counts["pending"] + counts["blocked"],
        }

    def validation(self, number: int) -> tuple[str, ...]:
        """Return a phase's values for `_VALIDATION_COLUMNS`."""
        record = self.phase_record(number)
        status = self.phase_status(number)
        sign, _, word = STATUS_WORDS[status].partition(" ")
        if status == "done" and record.needs_inspection:
            word = "Awaiting Inspection"
        elif record.needs_approval and status != "running" and record.status != "failed":
            word = "Rejected" if self.state.rejected == "phase" else "Awaiting Approval"
        report = _inline(record.summary)
        if record.report:
            report += f" ({_inline(record.report)})"
        validated_by = _inline(record.validated_by) or _PENDING
        date = _day(record.validated) if record.validated else _PENDING
        return (f"Phase {number}", sign, report.strip() or _PENDING, validated_by, date, word)


def _render(progress: _Progress, copy_of: str) -> str:
    """Return a whole PROGRESS.md. `copy_of` names the file that holds the real statuses, if this one does not."""
    state = progress.state
    head = [f"# Progress Tracker: {inline(progress.plan.title)}\n"]
    if copy_of:
        head.append(f"{COPY_NOTICE} {inline(copy_of).replace('-->', '')}. -->\n")
    head += [
        f"**Epic**: {inline(state.key or state.change)}",
        f"**Started**: {_day(state.started)}",
        f"**Last Updated**: {progress.last_updated}",
        f"**HITL Mode**: {str(state.hitl).lower()}",
        f"**Current Phase**: Phase {progress.current_phase()}",
    ]
    phases = [_phase_section(progress, phase) for phase in progress.plan.phases]
    created = (_day(state.started), "-", "Progress file created", "epcv", "")
    sections = {
        "Task Progress by Phase": "\n\n".join(phases) or _task_table(progress, 1),
        "Status Legend": "\n".join(f"- {word}" for word in dict.fromkeys(STATUS_WORDS.values())),
        "Completion Summary": "\n".join(f"- **{name}**: {count}" for name, count in progress.summary().items()),
        _VALIDATION_TITLE: _validation_table(progress),
        _LOG_TITLE: _table(_LOG_COLUMNS, [created, *map(_log_values, state.log)]),
    }
    parts = ["\n".join(head)]
    parts += [f"## {title}\n\n{text}" for title, text in sections.items()]
    return "\n\n---\n\n".join(parts) + "\n"


def _phase_section(progress: _Progress, phase: Phase) -> str:
    status = STATUS_WORDS[progress.phase_status(phase.number)]
    return f"{phase_heading(phase)}\n\n{_task_table(progress, phase.number)}\n\n**Phase Status**: {status}"


def _task_table(progress: _Progress, number: int) -> str:
    rows = [TABLE_HEAD]
    for task in progress.tasks_by_phase[number]:
        status = STATUS_WORDS[progress.status(task)]
        rows.append(table_row(_inline(task.id), _inline(task.title), status, progress.note(task)))
    return "\n".join(rows)


def _validation_table(progress: _Progress) -> str:
    return _table(_VALIDATION_COLUMNS, [progress.validation(number) for number in progress.tasks_by_phase])


def _table(columns: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    rule = "|" + "".join(f"{'-' * (len(name) + 2)}|" for name in columns)
    return "\n".join([table_row(*columns), rule, *(table_row(*row) for row in rows)])


def _log_values(entry: LogEntry) -> tuple[str, ...]:
    """Return an entry's values for `_LOG_COLUMNS`."""
    task = _inline(entry.task) or "-"
    return (_day(entry.time), task, _inline(entry.action), _inline(entry.actor), _inline(entry.details))


def _day(time: datetime) -> str:
    return time.date().isoformat()


def _field_edits(tracker: Tracker, progress: _Progress) -> Iterator[Edit]:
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


def _validation_edits(tracker: Tracker, progress: _Progress) -> Iterator[Edit]:
    """Yield the edits that update the Phase Validation table, or that add it once a phase has been inspected."""
    table = next((table for table in _tables_opening_with(tracker, "phase") if "validated by" in table.columns), None)
    if not table:
        if any(map(_is_inspected, progress.state.phases.values())):
            yield _append_section(tracker, _VALIDATION_TITLE, _validation_table(progress))
        return
    rows = _validation_rows(table, phase_numbers(tracker, progress.plan))
    for number in progress.tasks_by_phase:
        values = dict(zip(map(markdown.words, _VALIDATION_COLUMNS), progress.validation(number), strict=True))
        values["report"] = values["phase inspector report"]
        values["date"] = values["validation date"]
        if number in rows:
            yield from _validation_row_edits(table, rows[number], values, progress.phase_record(number))
        else:
            row_text = table_row(*(values.get(name, "") for name in table.columns))
            yield append_rows(table, [row_text])
    # The row of a phase that has left the plan goes too, unless it records a validation.
    for number, row in rows.items():
        if number not in progress.tasks_by_phase and table.value(row, table.column("validated by")) == _PENDING:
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
        if value == _PENDING and not record.report:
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
            rows = [_log_values(entry) for entry in state.log]
            yield _append_section(tracker, _LOG_TITLE, _table(_LOG_COLUMNS, rows))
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
    by_name = dict(zip(map(str.lower, _LOG_COLUMNS), _log_values(entry), strict=True))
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
