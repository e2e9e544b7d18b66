"""The one scheduler: which task of a phase starts next, where it is worked on, and how it ends.

It needs no Prefect. `flows/task_loop.py` gives it the subflow that runs a task's rounds.
"""

import contextlib
import contextvars
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from epcv.change.plan import Task
from epcv.change.schedule import escalated, next_task
from epcv.run.checkout.held import Checkout
from epcv.run.context import Run
from epcv.run.job import Job
from epcv.run.outcomes import (
    Superseded,
    require_none_vanished,
    require_sound_environment,
    show_outcome,
    skip_if_complete,
)
from epcv.run.plan.removals import vanished

Rounds = Callable[[Job], None]
"""Begins a job that has been claimed, and returns when its rounds are over."""


def run_phase(run: Run, phase: int, rounds: Rounds, on_progress: Callable[[], None]) -> None:
    """Run the phase's tasks, as many at once as there are jobs.

    When the run has to stop, or to ask a person, the tasks under way finish first.
    """
    running: dict[Future[None], Task] = {}
    stop: BaseException | None = None
    with ThreadPoolExecutor(run.jobs, thread_name_prefix="job") as threads:
        while True:
            try:
                while not stop and (task := next_to_start(run, phase, list(running.values()))):
                    run.pacing.take_step(task.id, run.jobs)
                    future = threads.submit(contextvars.copy_context().run, run_job, run, task, rounds)
                    running[future] = task
            except Exception as error:
                stop = error
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                del running[future]
                stop = stop or future.exception()
            on_progress()
    # This comes before any other reason, because a worker goes on by itself after a rate limit.
    require_none_vanished(run, other_error=stop)
    if stop:
        raise stop


def next_to_start(run: Run, phase: int, running: list[Task]) -> Task | None:
    """Read the plan again, and return a task that can start beside the `running` ones."""
    if len(running) >= run.jobs:
        return None
    if run.options.supervised and escalated(run.state):
        return None
    with run.plan_sync.lock:
        plan = run.accept_plan()
        gone = vanished(plan, run.state)
        if any(task_id in run.state.carried for task_id in gone):
            return None  # Nothing can be committed without a deferred task.
        if gone:
            plan = replace(plan, tasks=tuple(task for task in plan.tasks if task.id not in gone))
        return next_task(run.state, plan, phase, running, run.jobs)


def run_job(run: Run, task: Task, rounds: Rounds, make_job: Callable[[Run, Task, Checkout], Job] = Job) -> None:
    """Take one task through its rounds in a checkout, and give it up if they end without a commit."""
    if skip_if_complete(run, task):
        return
    with run.checkouts.for_task(run.jobs) as checkout, contextlib.ExitStack() as stack:
        job = make_job(run, task, checkout)
        stack.callback(show_outcome, run, task)
        if not job.claim():
            return
        stack.callback(job.end)
        try:
            rounds(job)
        except Superseded as reason:
            run.warn(str(reason))
            run.pacing.superseded.add(task.id)
            return
        record = run.state.tasks.get(task.id)
        if record and record.status == "running":
            require_sound_environment(job)
            job.give_up()
