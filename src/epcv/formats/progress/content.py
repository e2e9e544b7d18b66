"""What PROGRESS.md is to say: the statuses, counts, validations and log of a plan and its state."""

from collections import Counter
from datetime import datetime
from functools import lru_cache

from epcv.change.plan import Plan, PlanStatus, Task
from epcv.change.state import LogEntry, PhaseRecord, State
from epcv.formats.craftsman.rows import note_text
from epcv.formats.craftsman.tracker import STATUS_WORDS
from epcv.text import inline

VALIDATION_TITLE = "Phase Validation (HITL & Audit Trail)"
VALIDATION_COLUMNS = ("Phase", "Completed", "Phase Inspector Report", "Validated By", "Validation Date", "Status")
LOG_TITLE = "Change Log"
LOG_COLUMNS = ("Date", "Task", "Action", "Agent", "Details")
PENDING = "(pending)"
cached_inline = lru_cache(maxsize=32_768)(inline)


class Progress:
    """What PROGRESS.md is to say of a plan and its state."""

    def __init__(self, plan: Plan, state: State) -> None:
        self.plan = plan
        self.state = state
        self.tasks_by_phase: dict[int, list[Task]] = {phase.number: [] for phase in plan.all_phases()}
        for task in plan.tasks:
            self.tasks_by_phase.setdefault(task.phase, []).append(task)
        self._counts = {number: Counter(map(self.status, tasks)) for number, tasks in self.tasks_by_phase.items()}
        self.last_updated = day_of(state.log[-1].time if state.log else state.started)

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
        """Return a phase's values for `VALIDATION_COLUMNS`."""
        record = self.phase_record(number)
        status = self.phase_status(number)
        sign, _, word = STATUS_WORDS[status].partition(" ")
        if status == "done" and record.needs_inspection:
            word = "Awaiting Inspection"
        elif record.needs_approval and status != "running" and record.status != "failed":
            word = "Rejected" if self.state.rejected == "phase" else "Awaiting Approval"
        report = cached_inline(record.summary)
        if record.report:
            report += f" ({cached_inline(record.report)})"
        validated_by = cached_inline(record.validated_by) or PENDING
        date = day_of(record.validated) if record.validated else PENDING
        return (f"Phase {number}", sign, report.strip() or PENDING, validated_by, date, word)


def log_values(entry: LogEntry) -> tuple[str, ...]:
    """Return an entry's values for `LOG_COLUMNS`."""
    task = cached_inline(entry.task) or "-"
    return (
        day_of(entry.time),
        task,
        cached_inline(entry.action),
        cached_inline(entry.actor),
        cached_inline(entry.details),
    )


def day_of(time: datetime) -> str:
    """Return the date as YYYY-MM-DD."""
    return time.date().isoformat()
