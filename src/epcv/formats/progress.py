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
from epcv.formats.craftsman.folder import survey
from epcv.formats.craftsman.rows import TABLE_HEAD, add_rows, phase_heading, phase_numbers
from epcv.formats.craftsman.task import phase_of
from epcv.formats.craftsman.tracker import (
    COPY_NOTICE,
    PROGRESS_FILE,
    STATUS_WORDS,
    Tracker,
    is_copy,
    mark_rows,
    own_note,
    parse_tracker,
    read_as_marked,
)
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Table, replace_cell, replace_value, table_row
from epcv.formats.source import load, parsed
from epcv.text import inline

_VALIDATION = ("Phase", "Completed", "Phase Inspector Report", "Validated By", "Validation Date", "Status")
_LOG = ("Date", "Task", "Action", "Agent", "Details")
_PENDING = "(pending)"
_inline = lru_cache(maxsize=32_768)(inline)


def write_progress(
    folder: Path,
    plan: Plan,
    state: State,
    marks: Mapping[str, Mark] | None = None,
    write_whole: Callable[[Path, str], None] = write_text,
) -> dict[str, PlanStatus]:
    """The `marks` go in with the rest. Returns how those tasks now read that need no `mark_plan` after this."""
    view = _View(plan, state)
    if plan.format != "craftsman":
        if not (path := folder / PROGRESS_FILE).exists() or is_copy(load(path)):
            write_whole(path, view.render(copy_of=state.plan))
        return {}
    files = survey(folder)
    if tracker := files.tracker():
        add_rows(tracker, plan)
        tracker = parsed(files.progress, parse_tracker)
        # The log's rows come first: a table that is added may begin where they end.
        added = [*_log_edits(tracker, state), *_validation_edits(tracker, view)]
        tracker.document.save([*mark_rows(tracker, marks or {}), *_field_edits(tracker, view), *added])
        return read_as_marked(tracker, marks) if marks and folder == plan.path and not files.json_tracker() else {}
    authority = files.json_tracker()
    write_whole(files.progress, view.render(copy_of=authority.document.path.name if authority else ""))
    return {}


class _View:
    """The plan and its state, in PROGRESS.md's words."""

    def __init__(self, plan: Plan, state: State) -> None:
        self.plan, self.state = plan, state
        self.tasks: dict[int, list[Task]] = {phase.number: [] for phase in plan.all_phases()}
        for task in plan.tasks:
            self.tasks.setdefault(task.phase, []).append(task)
        self._counts = {number: Counter(map(self.status, tasks)) for number, tasks in self.tasks.items()}
        self.updated = _day(state.log[-1].time if state.log else state.started)

    def status(self, task: Task) -> PlanStatus:
        record = self.state.tasks.get(task.id)
        sent_back = (
            record and record.status == "pending" and record.exported == task.status == "incomplete" and record.first
        )
        return record.status if record and not sent_back else task.status

    def record(self, number: int) -> PhaseRecord:
        return self.state.phases.get(number) or PhaseRecord()

    def phase_status(self, number: int) -> PlanStatus:
        statuses = set(self._counts.get(number, ()))
        if self.record(number).status == "failed" or statuses & {"failed", "blocked"}:
            return "incomplete"
        if statuses <= {"pending"}:
            return "pending"
        return "done" if statuses <= {"done", "skipped"} else "running"

    def current_phase(self) -> int:
        unfinished = (
            number for number in self.tasks if self.phase_status(number) != "done" or self.record(number).needs_approval
        )
        return next(unfinished, max(self.tasks))

    def summary(self) -> dict[str, int]:
        counts = sum(self._counts.values(), Counter[PlanStatus]())
        return {
            "Total Tasks": len(self.plan.tasks),
            "Completed": counts["done"],
            "Incomplete": counts["failed"] + counts["incomplete"],
            "In Progress": counts["running"],
            "Remaining": counts["pending"] + counts["blocked"],
        }

    def validation(self, number: int) -> tuple[str, ...]:
        record, status = self.record(number), self.phase_status(number)
        sign, _, word = STATUS_WORDS[status].partition(" ")
        if status == "done" and record.needs_inspection:
            word = "Awaiting Inspection"
        elif record.needs_approval and status != "running" and record.status != "failed":
            word = "Rejected" if self.state.rejected == "phase" else "Awaiting Approval"
        report = f"{_inline(record.summary)} ({_inline(record.report)})" if record.report else _inline(record.summary)
        date = _day(record.validated) if record.validated else ""
        known = (report.strip(), _inline(record.validated_by), date)
        return (f"Phase {number}", sign, *(value or _PENDING for value in known), word)

    def render(self, copy_of: str) -> str:
        state = self.state
        head = [
            f"# Progress Tracker: {inline(self.plan.title)}\n",
            *([f"{COPY_NOTICE} {inline(copy_of).replace('-->', '')}. -->\n"] if copy_of else []),
            f"**Epic**: {inline(state.key or state.change)}",
            f"**Started**: {_day(state.started)}",
            f"**Last Updated**: {self.updated}",
            f"**HITL Mode**: {str(state.hitl).lower()}",
            f"**Current Phase**: Phase {self.current_phase()}",
        ]
        parts = {
            "Task Progress by Phase": "\n\n".join(map(self._section, self.plan.phases)) or self._table(1),
            "Status Legend": "\n".join(f"- {word}" for word in dict.fromkeys(STATUS_WORDS.values())),
            "Completion Summary": "\n".join(f"- **{name}**: {count}" for name, count in self.summary().items()),
            "Phase Validation (HITL & Audit Trail)": _table(_VALIDATION, list(map(self.validation, self.tasks))),
            "Change Log": _table(
                _LOG, [(_day(state.started), "-", "Progress file created", "epcv", ""), *map(_logged, state.log)]
            ),
        }
        return "\n\n---\n\n".join(["\n".join(head), *(f"## {name}\n\n{text}" for name, text in parts.items())]) + "\n"

    def _section(self, phase: Phase) -> str:
        status = STATUS_WORDS[self.phase_status(phase.number)]
        return f"{phase_heading(phase)}\n\n{self._table(phase.number)}\n\n**Phase Status**: {status}"

    def _table(self, number: int) -> str:
        rows = [TABLE_HEAD]
        for task in self.tasks[number]:
            record = self.state.tasks.get(task.id)
            note = own_note(record.reason or "; ".join(record.warnings)) if record else ""
            rows.append(table_row(_inline(task.id), _inline(task.title), STATUS_WORDS[self.status(task)], note))
        return "\n".join(rows)


def _day(time: datetime) -> str:
    return time.date().isoformat()


def _logged(entry: LogEntry) -> tuple[str, ...]:
    return (
        _day(entry.time),
        _inline(entry.task) or "-",
        _inline(entry.action),
        _inline(entry.actor),
        _inline(entry.details),
    )


def _table(columns: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    rule = "|" + "".join(f"{'-' * (len(name) + 2)}|" for name in columns)
    return "\n".join([table_row(*columns), rule, *(table_row(*row) for row in rows)])


def _field_edits(tracker: Tracker, view: _View) -> Iterator[Edit]:
    numbers = phase_numbers(tracker, view.plan)
    labels = dict(tracker.phase_headings)
    now = view.current_phase()
    current = next((label for label, number in numbers.items() if number == now), str(now))
    summary = {name.lower(): str(count) for name, count in view.summary().items()}
    phase, in_summary = None, False
    for index, line in enumerate(tracker.lines):
        if line.level:
            phase, in_summary = numbers.get(labels.get(index, "")), "summary" in line.title.lower()
        if line.text.startswith("|"):
            continue
        label, value = markdown.field_of(line)
        if label == "last updated" and re.match(r"\d{4}-\d\d-\d\d", value) and value[:10] < view.updated:
            yield replace_value(line, value, view.updated)
        elif label == "hitl mode" and value.lower() in ("true", "false"):
            yield replace_value(line, value, str(view.state.hitl).lower())
        elif label == "current phase" and (said := phase_of(value)) and said[0] != current:
            yield replace_value(line, value, f"Phase {current.upper()}")
        elif label == "phase status" and phase in view.tasks and value and status_of(value) != view.phase_status(phase):
            yield replace_value(line, value, STATUS_WORDS[view.phase_status(phase)])
        elif in_summary and label in summary and (count := re.match(r"\d+", value)):
            yield replace_value(line, value, summary[label] + value[count.end() :])


def _validation_edits(tracker: Tracker, view: _View) -> Iterator[Edit]:
    alike = (table for table in tracker.tables if table.columns[:1] == ["phase"] and "validated by" in table.columns)
    table = next((table for table in alike if table not in tracker.task_tables), None)
    if not table:
        if any(record.report or record.validated for record in view.state.phases.values()):
            end, whole = (
                len(tracker.document.text.rstrip()),
                _table(_VALIDATION, list(map(view.validation, view.tasks))),
            )
            yield Edit(end, end, f"\n\n## Phase Validation (HITL & Audit Trail)\n\n{whole}")
        return
    numbers = phase_numbers(tracker, view.plan)
    rows = {}
    for row in table.rows:
        if (phase := phase_of(table.value(row, 0))) and (phase[0] in numbers or phase[0].isdigit()):
            rows[numbers.get(phase[0]) or int(phase[0])] = row
    for number in view.tasks:
        values = dict(zip(map(markdown.words, _VALIDATION), view.validation(number), strict=True))
        values |= {"report": values["phase inspector report"], "date": values["validation date"]}
        if number not in rows:
            yield _appended(table, [table_row(*(values.get(name, "") for name in table.columns))])
            continue
        # Another tool's validation stands until epcv has inspected the phase itself.
        record = view.record(number)
        by_another = markdown.words(table.value(rows[number], table.column("validated by"))) not in ("", "pending")
        if by_another and not (record.report or record.validated):
            continue
        for column, name in enumerate(table.columns[1:], 1):
            cell, value = table.cell(rows[number], column), values.get(name)
            if cell and value and value != cell.text and (value != _PENDING or record.report):
                yield replace_cell(rows[number], cell, value)
    for number, row in rows.items():
        if number not in view.tasks and table.value(row, table.column("validated by")) == _PENDING:
            yield Edit(row.start - 1, row.end, "")


def _log_edits(tracker: Tracker, state: State) -> Iterator[Edit]:
    table = next(
        (table for table in tracker.tables if table.columns[:1] == ["date"] and table not in tracker.task_tables), None
    )
    if not table:
        if state.log:
            end = len(tracker.document.text.rstrip())
            yield Edit(end, end, f"\n\n## Change Log\n\n{_table(_LOG, list(map(_logged, state.log)))}")
        return
    columns = tuple(table.columns)
    present = Counter(_gist(row.text) for row in table.rows)
    new = []
    for entry in state.log:
        row = tracker.document.writable(_log_row(entry, columns))
        if present[gist := _gist(row)]:
            present[gist] -= 1
        else:
            new.append(row)
    if new:
        yield _appended(table, new)


@lru_cache(maxsize=32_768)
def _log_row(entry: LogEntry, columns: tuple[str, ...]) -> str:
    """What has no column of its own goes in the last."""
    values, names = _logged(entry), tuple(name.lower() for name in _LOG)
    if columns != names:
        by_name = dict(zip(names, values, strict=True))
        rest = " ".join(value for name, value in by_name.items() if name not in columns and value != "-")
        values = tuple(by_name.get(name, "") for name in columns)
        values = (*values[:-1], f"{values[-1]} {rest}".strip())
    return table_row(*values)


@lru_cache(maxsize=32_768)
def _gist(row: str) -> str:
    """The same for a row that a formatter has padded or escaped afresh."""
    return re.sub(r"[\s\\]", "", row)


def _appended(table: Table, rows: list[str]) -> Edit:
    return Edit(table.last.end, table.last.end, "".join(f"\n{row}" for row in rows))
