"""Edits to the plan between runs."""

import pytest

from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import PlanError
from epcv.run.admission import require_runnable
from epcv.run.gates.views import gate_view
from epcv.run.lookup.locate import find_change
from epcv.run.lookup.status import read_status
from epcv.run.plan.sync import PlanSync
from tests.support.project import FOLDER


def ledger_of(project):
    change = find_change(FOLDER, project.root)
    change.store.replace(change.new_state())
    plan_sync = PlanSync(change, project.root, print)
    plan_sync.sync()
    plan_sync.mark()
    return plan_sync


def test_deleting_a_task_file_removes_the_task_and_its_bare_phase(project):
    project.write_plan(3, phases={1: 1, 2: 2, 3: 3})
    plan_sync = ledger_of(project)
    (plan_sync.folder / "03-tasks-02-rate.md").unlink()
    assert list(read_status(plan_sync.change).state.tasks) == ["01", "03"]
    shown = gate_view("plan", "", Status(plan_sync.store.read()), project.root, Config())
    assert plan_sync.sync().digest() == shown.digest
    assert f"{FOLDER}/03-tasks-02-rate.md" in plan_sync.files()
    assert list(plan_sync.store.read().phases) == [1, 3] and "Add rate 02" not in project.read(f"{FOLDER}/PROGRESS.md")


def test_a_dry_run_leaves_out_a_deleted_task(project):
    project.write_plan(2)
    (ledger_of(project).folder / "03-tasks-01-rate.md").unlink()
    assert "1 tasks, of which 1 would run" in project.epcv("batch", FOLDER, "--dry-run")


def test_a_task_that_needs_a_deleted_one_is_named(project):
    project.write_plan(2, needs={2: "Task 1"})
    plan_sync = ledger_of(project)
    (plan_sync.folder / "03-tasks-01-rate.md").unlink()
    with pytest.raises(PlanError, match="Task 02 has an unknown dependency"):
        require_runnable(plan_sync.sync(), plan_sync.store.read())


def test_a_file_that_vanishes_while_agents_run_removes_nothing(project):
    project.write_plan(2)
    plan_sync = ledger_of(project)
    plan_sync.trust_statuses = False
    (plan_sync.folder / "03-tasks-02-rate.md").unlink()
    assert [task.id for task in plan_sync.sync().tasks] == ["01", "02"]
