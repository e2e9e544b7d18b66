"""The tasks of a phase. `run/scheduler.py` chooses each, and `rounds.py` runs it as a subflow."""

from concurrent.futures import ThreadPoolExecutor

from epcv.flows.artifacts import publish_progress
from epcv.flows.rounds import run_rounds
from epcv.run.context import Run
from epcv.run.scheduler import run_phase


def run_tasks(run: Run, phase: int) -> None:
    """Run every task of the phase that can be run, and keep the progress in the Prefect UI current."""
    # A subflow that is publishing its page must not hold up the next. Leaving the block waits for every page.
    with ThreadPoolExecutor(2 * run.jobs, thread_name_prefix="subflow") as subflows:
        run_phase(run, phase, lambda job: run_rounds(job, subflows), lambda: publish_progress(run))
