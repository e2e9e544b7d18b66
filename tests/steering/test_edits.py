"""Edits to the plan between runs."""

import pytest

from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import PlanError
from epcv.run.admission import require_runnable
from epcv.run.gate_views import gate_view
from epcv.run.ledger import Ledger
from epcv.run.locate import find_change
from epcv.run.look import look
from tests.support.project import FOLDER


def ledger_of(project):
    change = find_change(FOLDER, project.root)
    change.store.replace(change.new_state())
    ledger = Ledger(change, project.root, print)
    ledger.sync()
    ledger.mark()
    return ledger


def test_deleting_a_task_file_removes_the_task_and_its_bare_phase(project):
    project.write_plan(3, phases={1: 1, 2: 2, 3: 3})
    ledger = ledger_of(project)
    (ledger.folder / "03-tasks-02-rate.md").unlink()
    assert list(look(ledger.change).state.tasks) == ["01", "03"]
    shown = gate_view("plan", "", Status(ledger.store.read()), project.root, Config())
    assert ledger.sync().digest() == shown.digest
    assert f"{FOLDER}/03-tasks-02-rate.md" in ledger.files()
    assert list(ledger.store.read().phases) == [1, 3] and "Add rate 02" not in project.read(f"{FOLDER}/PROGRESS.md")


def test_a_dry_run_leaves_out_a_deleted_task(project):
    project.write_plan(2)
    (ledger_of(project).folder / "03-tasks-01-rate.md").unlink()
    assert "1 tasks, of which 1 would run" in project.epcv("batch", FOLDER, "--dry-run")


def test_a_task_that_needs_a_deleted_one_is_named(project):
    project.write_plan(2, needs={2: "Task 1"})
    ledger = ledger_of(project)
    (ledger.folder / "03-tasks-01-rate.md").unlink()
    with pytest.raises(PlanError, match="Task 02 has an unknown dependency"):
        require_runnable(ledger.sync(), ledger.store.read())


def test_a_file_that_vanishes_while_agents_run_removes_nothing(project):
    project.write_plan(2)
    ledger = ledger_of(project)
    ledger.trust_statuses = False
    (ledger.folder / "03-tasks-02-rate.md").unlink()
    assert [task.id for task in ledger.sync().tasks] == ["01", "02"]
