"""The real scheduler and phases with the scripted agent, and a plain loop in place of Prefect's subflow."""

import contextlib
from unittest import mock

from epcv.config.load import load_config
from epcv.errors import Stopped
from epcv.flows import change, rounds, sync, task_loop
from epcv.flows.lifecycle import result_of
from epcv.run.coding import coding
from epcv.run.lookup.locate import find_change
from epcv.run.scheduler import run_phase
from epcv.run.startup import open_run
from epcv.tasks.inspect import inspect
from epcv.tasks.report import report
from tests.run import bare
from tests.support.project import FOLDER, KEY, NAME

BRANCH = f"epcv/{NAME}"
BLOCKED = {"status": "blocked", "summary": "It needs a key."}
NO_LOGIN = {"idle": True, "exit": 77}


def until(condition):
    return f"for i in $(seq 600); do {condition} && break; sleep 0.1; done"


def after(flag):
    return until(f'[ -e "$SCRATCH/{flag}" ]')


def after_landing(task):
    return until(f"git log {BRANCH} | grep -q 'Epcv-Task: {task}'")


def run_rounds(job, subflows=None):
    job.begin()
    while not job.over:
        if failure := rounds.one_round(job):
            job.fail(failure)


@contextlib.contextmanager
def without_prefect():
    """Make every phase a plain function, and every subflow a plain loop."""
    with contextlib.ExitStack() as stack:
        for module, names in (
            (rounds, ("code", "verify", "commit")),
            (change, ("plan", "inspect", "verify_tip")),
            (sync, ("verify_tip",)),
        ):
            stack.enter_context(mock.patch.multiple(module, **{name: getattr(module, name).fn for name in names}))
        stack.enter_context(mock.patch.object(sync, "run_rounds", run_rounds))
        stack.enter_context(mock.patch.multiple(task_loop, run_rounds=run_rounds, publish_progress=lambda run: None))
        yield


def follow(shop, options, name=KEY):
    """Run the change as its flow would, and return the result and the warnings."""
    listener = bare.Listener()
    found = find_change(name, shop.root)
    with without_prefect(), open_run(found, options, load_config(shop.root), listener) as run:
        exit_code = None
        reason = None
        try:
            exit_code = change.follow(run)
        except Stopped as error:
            reason = str(error)
        finally:
            report(run, reason)
        return result_of(run, exit_code, reason), listener.heard


def work(shop, jobs=2, inspected=False, **options):
    """Returns the warnings."""
    with (
        without_prefect(),
        bare.opened(shop.root, listener := bare.Listener(), jobs=jobs, **options) as run,
    ):
        try:
            with coding(run):
                run_phase(run, 1, run_rounds, lambda: None)
                if inspected:
                    inspect.fn(run, 1)
        finally:
            run.commits.checkpoint("Record the progress")
    return listener.heard


def attempts(shop):
    return [(task["status"], task["attempts"]) for task in shop.look().as_json()["tasks"]]


def mark_by_hand(shop, task, status):
    rows = shop.read(f"{FOLDER}/PROGRESS.md").split("\n")
    place = next(n for n, row in enumerate(rows) if f"| {task} |" in row and "Not Started" in row)
    rows[place] = rows[place].replace("⬜ Not Started", status)
    shop.write(f"{FOLDER}/PROGRESS.md", "\n".join(rows))
