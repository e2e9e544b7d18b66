"""The real scheduler and phases with the scripted agent, and a plain loop in place of Prefect's subflow."""

from unittest import mock

from epcv.flows import rounds
from epcv.run.coding import coding
from epcv.run.scheduler import run_phase
from epcv.tasks.inspect import inspect
from tests.run import bare
from tests.support.project import FOLDER, NAME

BRANCH = f"epcv/{NAME}"
BLOCKED = {"status": "blocked", "summary": "It needs a key."}
NO_LOGIN = {"idle": True, "exit": 77}


def until(condition):
    return f"for i in $(seq 600); do {condition} && break; sleep 0.1; done"


def after(flag):
    return until(f'[ -e "$SCRATCH/{flag}" ]')


def after_landing(task):
    return until(f"git log {BRANCH} | grep -q 'Epcv-Task: {task}'")


def _run_rounds(job):
    job.begin()
    while not job.over:
        if failure := rounds.one_round(job):
            job.fail(failure)


def work(shop, jobs=2, inspected=False, **options):
    """Returns the warnings."""
    phases = {name: getattr(rounds, name).fn for name in ("code", "verify", "commit")}
    with (
        mock.patch.multiple(rounds, **phases),
        bare.opened(shop.root, listener := bare.Listener(), jobs=jobs, **options) as run,
    ):
        try:
            with coding(run):
                run_phase(run, 1, _run_rounds, lambda: None)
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
