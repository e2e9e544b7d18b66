"""The tasks of a phase. Each is a subflow whose Prefect retries are its fix rounds.

    code → evidence → verify ── PASS → commit
      ↑_______ FAIL ____|

Only a failed round makes the subflow fail. Anything else ends it at once, so that it costs no round.
"""

import contextlib
import contextvars
import threading
import uuid
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from prefect import Flow, State, runtime, tags
from prefect.context import TagsContext
from prefect.states import Cancelled, Completed, Failed

from epcv.change.plan import Task
from epcv.change.schedule import escalated, next_task
from epcv.change.state import Failure
from epcv.errors import ServiceError
from epcv.flows.artifacts import publish_progress
from epcv.run.job import BLOCKED, Job
from epcv.run.outcomes import Superseded, outcome_of, require_sound_environment, skip_if_complete
from epcv.run.session import Run
from epcv.tasks.code import code
from epcv.tasks.commit import commit
from epcv.tasks.explore import explore_failure
from epcv.tasks.verify import verify
from epcv.text import one_line

ESCAPE_ROUND = 3
# Subflows that start together fight over SQLite, and all start later than if they queue.
_ONE_START = threading.Lock()


def one_round(job: Job) -> Failure | None:
    """Steps that an interrupted run had finished are not repeated."""
    if job.stage == "coding":
        if _stuck(job):
            explore_failure(job)
        if failure := code(job):
            return failure
    if job.stage == "coded" and (failure := verify(job)):
        return failure
    return commit(job)


def _stuck(job: Job) -> bool:
    escape_round = min(ESCAPE_ROUND, job.run.config.fix_rounds)
    return job.run.options.supervised and 0 < job.round == escape_round != job.record.explored_round


def run_rounds(job: Job) -> None:
    stop: list[Exception] = []
    starting = contextlib.ExitStack()

    def attempt(change: str, task: str) -> State[None]:
        starting.close()
        try:
            with job.run.store.update_task(task) as record:
                record.flow_run_id = runtime.flow_run.id
            # For each task that has tags, Prefect asks its server about their concurrency limits.
            with TagsContext():
                failure = one_round(job)
            if not failure:
                return Completed()
            job.fail(failure)
        except Exception as error:
            stop.append(error)
            return Cancelled(name="Stopped", message=one_line(str(error), 500))
        message = job.record.failures[-1].reason
        return Completed(name="Blocked", message=message) if failure.source == BLOCKED else Failed(message=message)

    # Prefect knows a subflow by its function's name and a count. The count starts again after a suspension, and
    # threads race for it; either would hand back an earlier task's result without running this one.
    attempt.__qualname__ = f"task_{uuid.uuid4().hex}"
    subflow = Flow(attempt, name="epcv-task", flow_run_name="{change} {task}", retries=job.rounds_left)
    try:
        with starting, tags(f"task:{job.task.id}"):
            starting.enter_context(_ONE_START)
            subflow(job.run.change.name, job.task.id, return_state=True)
    except Exception as error:
        # `attempt` raises nothing, so this is Prefect's own: its server has gone, or has lost its database.
        stop.append(ServiceError(f"Prefect failed in task {job.task.id}: {one_line(repr(error))}"))
    if stop:
        raise stop[0]


def run_task(run: Run, task: Task) -> None:
    if skip_if_complete(run, task):
        return
    with contextlib.ExitStack() as stack:
        site = run.home if run.jobs == 1 else stack.enter_context(run.sites.for_job(run.home.workspace.head))
        job = Job(run, task, site)
        stack.callback(lambda: run.display.ended(task, outcome_of(run, task)))
        if not job.claim():
            return
        stack.callback(job.end)
        job.begin()
        try:
            if not job.over:
                run_rounds(job)
        except Superseded as reason:
            run.warn(str(reason))
            return
        if not job.over:
            raise ServiceError(f"Prefect ended the run of task {task.id} before its rounds were used.")
        if job.record.status == "running":
            require_sound_environment(job)
            job.give_up()


def run_tasks(run: Run, phase: int) -> None:
    """The one scheduler. When the run has to stop, or ask a person, the tasks under way finish first."""
    running: dict[Future[None], Task] = {}
    stop: BaseException | None = None
    with ThreadPoolExecutor(run.jobs, thread_name_prefix="job") as pool:
        while True:
            try:
                while not stop and (task := _next(run, phase, list(running.values()))):
                    run.take_step()
                    running[pool.submit(contextvars.copy_context().run, run_task, run, task)] = task
            except Exception as error:
                stop = error
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                del running[future]
                stop = stop or future.exception()
            publish_progress(run)
    if stop:
        raise stop


def _next(run: Run, phase: int, running: list[Task]) -> Task | None:
    if len(running) >= run.jobs or (run.options.supervised and escalated(run.state)):
        return None
    with run.ledger.lock:
        plan = run.accept_plan()
        return next_task(run.state, plan, phase, running, run.jobs)
