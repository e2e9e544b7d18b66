"""Code that was written against the `Run` of release 4b5d28f, with its names and keywords."""

import pytest

from epcv.config.load import load_config
from epcv.errors import Exit
from epcv.run.display import Display
from epcv.run.ending import ending_of
from epcv.run.job import Job
from epcv.run.locate import find_change
from epcv.run.opening import open_run
from epcv.run.options import Options
from epcv.run.session import Run
from epcv.run.stashing import stash_work_set_aside
from tests.run.conftest import shop  # noqa: F401
from tests.support.project import KEY


@pytest.fixture
def run(shop):  # noqa: F811
    with open_run(find_change(KEY, shop.root), Options("batch"), load_config(shop.root), Display()) as run:
        yield run


def hold_work(run):
    job = Job(run, run.plan.tasks[0], site=run.home)
    run.take_step(job.task.id)
    job.claim()
    job.begin()
    (job.site.workspace.root / "new.py").write_text("pass\n")
    job.keep(job.workspace.snapshot(), "verified")
    return job


def test_a_task_is_committed_through_the_released_names(run):
    with run.coding(), run.landing:
        job = hold_work(run)
        run.commits.land(run.home.workspace, job.tree, [job.task], "")
        job.end()
    assert (run.steps, run.ledger.status().task_status("01"), run.exit_code) == (1, "done", None)
    code, message = ending_of(run)
    assert code == Exit.FAILED and "needs a person" in message


def test_work_that_is_set_aside_is_stashed(run):
    with run.coding() as home:
        hold_work(run).end()
        with run.store.update() as state:
            state.tasks["01"].status = "skipped"
            stash_work_set_aside(home.workspace, run.plan, state)
    assert "new.py" in run.change.git("stash", "show", state.tasks["01"].stash)


def test_the_released_constructor_makes_a_run(run):
    other = Run(run.change, run.options, run.config, Display(), run.around.records, run.watchdog)
    assert [task.id for task in other.plan.tasks] == ["01", "02"] and other.home.is_checkout
