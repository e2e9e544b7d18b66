"""PROGRESS.md's Phase Validation table and Change Log."""

import pytest

from epcv.change.decisions import apply_answer
from epcv.change.reconcile import reconcile
from epcv.change.state import Answer, Gate, State, now
from epcv.change.transitions import complete
from epcv.formats.progress import write_progress
from epcv.formats.registry import read_plan
from tests.cli.stories import row

TASKS = "# Progress\n\n| Task | Title | Status |\n|---|---|---|\n| 01 | Rate | Not Started |\n"
LOG = "\n## Change Log\n\n| Date | Task | Action | Agent | Details |\n|---|---|---|---|---|\n"


@pytest.mark.parametrize("written", [None, TASKS, TASKS + LOG])
def test_a_phases_row_follows_its_inspection_and_its_gate(tmp_path, written):
    (tmp_path / "03-tasks-01-rate.md").write_text("# Task 1: Rate\n\n## Objective\n\nAdd it.\n")
    if written:
        (tmp_path / "PROGRESS.md").write_text(written)
    state, plan = State(change="c", folder="f", plan="f", hitl=True), read_plan(tmp_path)
    reconcile(state, plan, {})

    def progress():
        write_progress(tmp_path, plan, state)
        return (tmp_path / "PROGRESS.md").read_text()

    complete(state, "01", inspect=True)
    phase = state.phases[1]
    phase.needs_inspection, phase.status, phase.report, phase.summary = False, "passed", "report.md", "Fits | well"
    phase.validated_by, phase.validated = "inspector", now()
    today = phase.validated.date().isoformat()
    assert row(progress(), "Phase 1")[2:] == [r"Fits \| well (report.md)", "inspector", today, "Awaiting Approval"]

    apply_answer(state, Gate(key="k", kind="phase", subject="1"), Answer(decision="approve", by="Tester", note="Good"))
    assert row(progress(), "Phase 1")[3::2] == ["Tester", "Completed"]
    assert row(progress(), "2")[2:] == ["Phase 1 gate: approve", "Tester", "Good"]
    assert (progress().count("| Completed | epcv |"), progress().count("Validated By")) == (1, 1)

    phase.status, phase.validated_by, phase.validated = "failed", "", None
    assert row(progress(), "Phase 1")[3:] == ["(pending)", "(pending)", "Incomplete"]
