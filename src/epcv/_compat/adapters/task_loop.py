"""`run_task` of release 4b5d28f. The scheduler now starts each task itself."""

from concurrent.futures import Executor

from epcv.change.plan import Task
from epcv.flows.rounds import run_rounds
from epcv.run.context import Run
from epcv.run.scheduler import run_job


def run_task(run: Run, task: Task, subflows: Executor) -> None:
    run_job(run, task, lambda job: run_rounds(job, subflows))
