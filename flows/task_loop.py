"""The tasks of a phase: which one starts next, where it is worked on, and how it ends."""

import contextlib
import contextvars
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from epcv.change.plan import Task
from epcv.change.schedule import escalated, next_task
from epcv.flows.artifacts import publish_progress
from epcv.flows.rounds import run_rounds
from epcv.run.context import Run
from epcv.run.job import Job
from epcv.run.outcomes import Superseded, outcome_of, require_none_vanished, require_sound_environment, skip_if_complete
from epcv.run.plan.removals import vanished


def run_task(run: Run, task: Task, subflows: Executor) -> None:
    if skip_if_complete(run, task):
        return
    with contextlib.ExitStack() as stack:
        checkout = run.home if run.jobs == 1 else stack.enter_context(run.worktrees.for_job(run.home.workspace.head))
        job = Job(run, task, checkout)
        stack.callback(lambda: run.display.ended(task, outcome_of(run, task)))
        if not job.claim():
            return
        stack.callback(job.end)
        try:
            run_rounds(job, subflows)
        except Superseded as reason:
            run.warn(str(reason))
            run.superseded.add(task.id)
            return
        if (record := run.state.tasks.get(task.id)) and record.status == "running":
            require_sound_environment(job)
            job.give_up()


def run_tasks(run: Run, phase: int) -> None:
    """The one scheduler. When the run has to stop, or ask a person, the tasks under way finish first."""
    running: dict[Future[None], Task] = {}
    stop: BaseException | None = None
    with (
        ThreadPoolExecutor(run.jobs, thread_name_prefix="subflow") as subflows,
        ThreadPoolExecutor(run.jobs, thread_name_prefix="job") as pool,
    ):
        while True:
            try:
                while not stop and (task := _next(run, phase, list(running.values()))):
                    run.take_step(task.id)
                    running[pool.submit(contextvars.copy_context().run, run_task, run, task, subflows)] = task
            except Exception as error:
                stop = error
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                del running[future]
                stop = stop or future.exception()
            publish_progress(run)
    # Before any other reason, for a worker goes on by itself after a rate limit.
    require_none_vanished(run, also=stop)
    if stop:
        raise stop


def _next(run: Run, phase: int, running: list[Task]) -> Task | None:
    if len(running) >= run.jobs or (run.options.supervised and escalated(run.state)):
        return None
    with run.plan_sync.lock:
        plan = run.accept_plan()
        if gone := vanished(plan, run.state):
            if not set(run.state.carried).isdisjoint(gone):
                return None  # Nothing can land without it.
            plan = replace(plan, tasks=tuple(task for task in plan.tasks if task.id not in gone))
        return next_task(run.state, plan, phase, running, run.jobs)
