"""Where a change stands, as `epcv status` tells it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from epcv.change.decisions import apply_answer, is_moot
from epcv.change.history import TaskCommit
from epcv.change.plan import TaskStatus
from epcv.change.schedule import escalated, open_phase
from epcv.change.spend import Call, Spend
from epcv.change.state import Gate, State, Verification
from epcv.change.transitions import SETTLED
from epcv.text import some

Standing = Literal["new", "running", "waiting", "approved", "paused", "done", "failed", "rejected"]
NO_COMMIT = "its commit is no longer on the branch, or was reverted"


@dataclass(frozen=True)
class Status:
    """A change's state, with what git and the run lock say of it at one moment."""

    state: State
    commits: Mapping[str, TaskCommit] = field(default_factory=dict)
    running: bool = False
    has_branch: bool = False
    verification: Verification | None = None
    """The record for the code at the branch's tip, if there is one."""

    @property
    def verified(self) -> bool:
        return self.verification is not None and self.verification.outcome == "passed"

    @property
    def failed_verification(self) -> Verification | None:
        """The tip's red result; or else an earlier tip's, which stands until a later one passes."""
        if self.verified:
            return None
        if self.verification and self.verification.outcome == "failed":
            return self.verification
        decided = [record for record in self.state.verifications if record.outcome != "not run"]
        if decided and decided[-1].outcome == "failed":
            return decided[-1]
        return None

    @property
    def change_warnings(self) -> list[str]:
        """The warnings that belong to no task."""
        warnings = list(self.state.warnings)
        if self.verification:
            warnings += self.verification.warnings
        return warnings

    @property
    def gate(self) -> Gate | None:
        """The gate at which an answer can be given."""
        gate = self.state.gate
        if not gate or gate.answer:
            return None
        # A process that waits at a gate needs its answer, whatever has been edited meanwhile.
        if self.running or gate.suspended:
            return gate
        if is_moot(self.state, gate):
            return None
        return gate

    @property
    def standing(self) -> Standing:
        """The change's status in one word. An answer that no run has used yet counts already."""
        state = self.state
        if self.gate:
            return "waiting"
        if state.gate and state.gate.answer:
            state = state.model_copy(deep=True)
            assert state.gate and state.gate.answer
            apply_answer(state, state.gate, state.gate.answer)
        if state.rejected:
            return "rejected"
        if self.running:
            return "running"
        standing = _at_rest(state)
        if standing == "done" and self.failed_verification:
            return "failed"
        return standing

    def task_status(self, task_id: str) -> TaskStatus:
        """Return the task's status. One that a dead run left as running is pending."""
        status = self.state.tasks[task_id].status
        if status == "running" and not self.running:
            return "pending"
        return status

    def commit(self, task_id: str) -> str | None:
        found = self.commits.get(task_id)
        return found.commit if found else None

    def warnings(self, task_id: str) -> list[str]:
        """Return the task's warnings, with one more if its commit has left the branch."""
        record = self.state.tasks[task_id]
        warnings = list(record.warnings)
        if self.has_branch and record.landed and task_id not in self.commits:
            warnings.append(NO_COMMIT)
        return warnings

    def spend(self, task_id: str | None = None) -> Spend:
        """Return what one task has cost, or with None the whole change."""
        if task_id is None:
            return Spend.of(self.state.calls)
        return Spend.of(self._calls_by_task.get(task_id, []))

    @cached_property
    def _calls_by_task(self) -> dict[str | None, list[Call]]:
        calls: dict[str | None, list[Call]] = {}
        for call in self.state.calls:
            calls.setdefault(call.task, []).append(call)
        return calls

    def as_json(self) -> dict[str, Any]:
        """Return what `epcv status --json` prints."""
        state = self.state
        return {
            "change": state.change,
            "title": state.title,
            "state": self.standing,
            "verified": self.verified,
            "warnings": self.change_warnings,
            "ignored": [asdict(box) for box in state.ignored],
            "gate": self.gate.kind if self.gate else None,
            "branch": state.branch,
            "flow_run_id": state.flow_run_id,
            "complexity": state.planning.complexity if state.planning else None,
            "stopped": None if self.running else state.stopped,
            "queued": state.queued,
            "spend": self.spend().model_dump(),
            "calls": [call.model_dump() for call in state.calls],
            "phases": self._phases_as_json(),
            "tasks": [self._task_as_json(task_id) for task_id in state.tasks],
        }

    def _phases_as_json(self) -> list[dict[str, Any]]:
        if not self.state.phased:
            return []
        return [
            {"number": number, "title": phase.title, "status": phase.status, "outline": phase.outline}
            for number, phase in self.state.phases.items()
        ]

    def _task_as_json(self, task_id: str) -> dict[str, Any]:
        record = self.state.tasks[task_id]
        return {
            "id": task_id,
            "title": record.title,
            "status": self.task_status(task_id),
            "phase": record.phase,
            "depends_on": record.depends_on,
            "attempts": record.attempts,
            "commit": self.commit(task_id),
            "stash": record.stash,
            "reason": record.reason,
            "warnings": self.warnings(task_id),
            "flow_run_id": record.flow_run_id,
            "spend": self.spend(task_id).model_dump(),
        }


def _at_rest(state: State) -> Standing:
    """Return the standing of a change that no run is working on, and that waits at no gate."""
    if state.planning and not state.approved:
        return "paused" if state.stopped else "new"
    if _has_work_left(state):
        if state.stopped or any(record.attempts for record in state.tasks.values()):
            return "paused"
        return "approved" if state.approved else "new"
    if state.still_red or any(phase.status == "failed" for phase in state.phases.values()):
        return "failed"
    if any(record.status not in SETTLED for record in state.tasks.values()):
        return "failed"
    return "done" if state.tasks else "new"


def _has_work_left(state: State) -> bool:
    if state.planning and state.planning.order:
        return True
    return open_phase(state) is not None or bool(escalated(state))


def ignored_notice(state: State) -> str:
    """Return one line on the plan's open boxes that belong to no task, or nothing if there are none."""
    if not state.ignored:
        return ""
    lines = some([str(box.line) for box in state.ignored])
    if len(state.ignored) == 1:
        return f"Ignored: 1 open box that is no task, on line {lines}. For why: epcv status {state.change}"
    count = len(state.ignored)
    return f"Ignored: {count} open boxes that are no tasks, on lines {lines}. For why: epcv status {state.change}"
