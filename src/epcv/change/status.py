"""Where a change stands, as `epcv status` tells it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from epcv.change.decisions import apply_answer, is_moot
from epcv.change.history import TaskCommit
from epcv.change.plan import TaskStatus
from epcv.change.schedule import escalated, open_phase
from epcv.change.spend import Spend
from epcv.change.state import Gate, State, Verification
from epcv.change.transitions import SETTLED

Standing = Literal["new", "running", "waiting", "approved", "paused", "done", "failed", "rejected"]
NO_COMMIT = "its commit is no longer on the branch, or was reverted"


@dataclass(frozen=True)
class Status:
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
        of_the_tip = self.verification.warnings if self.verification else []
        return [*self.state.warnings, *of_the_tip]

    @property
    def gate(self) -> Gate | None:
        """The gate at which an answer can be given."""
        gate = self.state.gate
        if not gate or gate.answer:
            return None
        # A process that waits at a gate needs its answer, whatever has been edited meanwhile.
        return gate if self.running or gate.suspended or not is_moot(self.state, gate) else None

    @property
    def standing(self) -> Standing:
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
        status = self.state.tasks[task_id].status
        return "pending" if status == "running" and not self.running else status

    def commit(self, task_id: str) -> str | None:
        found = self.commits.get(task_id)
        return found.commit if found else None

    def warnings(self, task_id: str) -> list[str]:
        record = self.state.tasks[task_id]
        lost = self.has_branch and record.landed and task_id not in self.commits
        return [*record.warnings, *([NO_COMMIT] if lost else [])]

    def spend(self, task_id: str | None = None) -> Spend:
        return Spend.of(call for call in self.state.calls if task_id in (None, call.task))

    def as_json(self) -> dict[str, Any]:
        state = self.state
        phases = state.phases.items() if state.phased else ()
        return {
            "change": state.change,
            "title": state.title,
            "state": self.standing,
            "verified": self.verified,
            "warnings": self.change_warnings,
            "gate": self.gate.kind if self.gate else None,
            "branch": state.branch,
            "flow_run_id": state.flow_run_id,
            "complexity": state.planning.complexity if state.planning else None,
            "stopped": None if self.running else state.stopped,
            "queued": state.queued,
            "spend": self.spend().model_dump(),
            "calls": [call.model_dump() for call in state.calls],
            "phases": [{"number": n, "title": p.title, "status": p.status, "outline": p.outline} for n, p in phases],
            "tasks": [
                {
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
                for task_id, record in state.tasks.items()
            ],
        }


def _at_rest(state: State) -> Standing:
    if state.planning and not state.approved:
        return "paused" if state.stopped else "new"
    if open_phase(state) is not None or escalated(state) or (state.planning and state.planning.order):
        worked = any(record.attempts for record in state.tasks.values())
        return "paused" if state.stopped or worked else "approved" if state.approved else "new"
    failed_phase = any(phase.status == "failed" for phase in state.phases.values())
    if failed_phase or state.still_red or any(record.status not in SETTLED for record in state.tasks.values()):
        return "failed"
    return "done" if state.tasks else "new"
