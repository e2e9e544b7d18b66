"""Rendering a whole PROGRESS.md, or one of its tables."""

from epcv.change.plan import Phase
from epcv.formats.craftsman.rows import TABLE_HEAD, phase_heading
from epcv.formats.craftsman.tracker import COPY_NOTICE, STATUS_WORDS
from epcv.formats.markup.table import table_row
from epcv.formats.progress.content import (
    LOG_COLUMNS,
    LOG_TITLE,
    VALIDATION_COLUMNS,
    VALIDATION_TITLE,
    Progress,
    cached_inline,
    day_of,
    log_values,
)
from epcv.text import inline


def render(progress: Progress, copy_of: str) -> str:
    """Return a whole PROGRESS.md. `copy_of` names the file that holds the real statuses, if this one does not."""
    state = progress.state
    head = [f"# Progress Tracker: {inline(progress.plan.title)}\n"]
    if copy_of:
        head.append(f"{COPY_NOTICE} {inline(copy_of).replace('-->', '')}. -->\n")
    head += [
        f"**Epic**: {inline(state.key or state.change)}",
        f"**Started**: {day_of(state.started)}",
        f"**Last Updated**: {progress.last_updated}",
        f"**HITL Mode**: {str(state.hitl).lower()}",
        f"**Current Phase**: Phase {progress.current_phase()}",
    ]
    phases = [_phase_section(progress, phase) for phase in progress.plan.phases]
    created = (day_of(state.started), "-", "Progress file created", "epcv", "")
    sections = {
        "Task Progress by Phase": "\n\n".join(phases) or _task_table(progress, 1),
        "Status Legend": "\n".join(f"- {word}" for word in dict.fromkeys(STATUS_WORDS.values())),
        "Completion Summary": "\n".join(f"- **{name}**: {count}" for name, count in progress.summary().items()),
        VALIDATION_TITLE: validation_table(progress),
        LOG_TITLE: table_text(LOG_COLUMNS, [created, *map(log_values, state.log)]),
    }
    parts = ["\n".join(head)]
    parts += [f"## {title}\n\n{text}" for title, text in sections.items()]
    return "\n\n---\n\n".join(parts) + "\n"


def _phase_section(progress: Progress, phase: Phase) -> str:
    status = STATUS_WORDS[progress.phase_status(phase.number)]
    return f"{phase_heading(phase)}\n\n{_task_table(progress, phase.number)}\n\n**Phase Status**: {status}"


def _task_table(progress: Progress, number: int) -> str:
    rows = [TABLE_HEAD]
    for task in progress.tasks_by_phase[number]:
        status = STATUS_WORDS[progress.status(task)]
        rows.append(table_row(cached_inline(task.id), cached_inline(task.title), status, progress.note(task)))
    return "\n".join(rows)


def validation_table(progress: Progress) -> str:
    """Return the Phase Validation table, with a row for each phase."""
    return table_text(VALIDATION_COLUMNS, [progress.validation(number) for number in progress.tasks_by_phase])


def table_text(columns: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    """Return a Markdown table of values that are escaped already."""
    rule = "|" + "".join(f"{'-' * (len(name) + 2)}|" for name in columns)
    return "\n".join([table_row(*columns), rule, *(table_row(*row) for row in rows)])
