"""One task as a subflow, whose Prefect retries are its fix rounds.

    code → evidence → verify ── PASS → commit
      ↑_______ FAIL ____|

Only a failed round makes the subflow fail. Anything else ends it at once, so that it costs no round.
"""

import contextlib
import contextvars
import threading
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait

from prefect import Flow, State, runtime, tags
from prefect.states import Cancelled, Completed, Failed

from epcv.change.state import Failure
from epcv.errors import ServiceError
from epcv.flows.prefect_internals import make_unique, without_tags
from epcv.flows.task_log import TaskLog
from epcv.run.job import Job
from epcv.tasks.code import code
from epcv.tasks.commit import commit
from epcv.tasks.explore import explore_failure
from epcv.tasks.verify import verify
from epcv.text import one_line

ESCAPE_ROUND = 3
# Subflows start one at a time. Simultaneous starts contend for SQLite, and are all slower.
_ONE_START = threading.Lock()
# A subflow that ends contends for it too. Nothing waits for that one, so it lets the next one start first.
_STARTED = threading.Condition()
_LONGEST_START = 0.4


def one_round(job: Job) -> Failure | None:
    """Code, verify and commit, and return the failure that ends the round early. No finished step is repeated."""
    if job.stage == "coding":
        if _needs_exploring(job):
            explore_failure(job)
        failure = code(job)
        if failure:
            return failure
    if job.stage == "coded":
        failure = verify(job)
        if failure:
            return failure
    return commit(job)


def _needs_exploring(job: Job) -> bool:
    """Return whether this is the fix round of a supervised run that begins with an explorer."""
    if not job.run.options.supervised or job.round == 0:
        return False
    escape_round = min(ESCAPE_ROUND, job.run.config.fix_rounds)
    return job.round == escape_round and job.record.explored_round != escape_round


def run_rounds(job: Job, subflows: Executor) -> None:
    """Lay out the job's work, and return when its rounds are over.

    Starting and ending a subflow is mostly a wait for the server. So it has a thread of its own: the work is laid out
    while it starts, and the caller goes on while it ends.
    """
    if job.over:
        job.begin()
        return
    laid_out = Future[None]()
    over = Future[None]()
    subflow = subflows.submit(contextvars.copy_context().run, _subflow, job, job.rounds_left, laid_out, over)
    try:
        job.begin()
    except BaseException as error:
        laid_out.set_exception(error)
        raise
    laid_out.set_result(None)
    wait((over, subflow), return_when=FIRST_COMPLETED)
    if not over.done():
        subflow.result()
        raise ServiceError(f"Prefect ended the run of task {job.task.id} before its rounds were used.")
    over.result()


def _subflow(job: Job, retries: int, laid_out: Future[None], over: Future[None]) -> None:
    """Run the job's rounds as a subflow. No other thread uses the job between `laid_out` and `over`."""
    starting = contextlib.ExitStack()
    log = TaskLog(job)

    def attempt(change: str, task: str) -> State[None]:
        starting.close()
        with _STARTED:
            _STARTED.notify_all()
        try:
            laid_out.result()
            state = _round_as_state(job, log)
            if not job.over:
                return state
            page = log.page()
            over.set_result(None)
        except Exception as error:
            state = Cancelled(name="Stopped", message=one_line(str(error), 500))
            try:
                page = log.page(stopped_by=error)
            finally:
                over.set_exception(error)
        # The scheduler has gone on by now.
        with _STARTED:
            _STARTED.wait(_LONGEST_START)
        log.publish(page)
        return state

    make_unique(attempt)
    subflow = Flow(attempt, name="epcv-task", flow_run_name="{change} {task}", retries=retries)
    try:
        with starting, tags(f"task:{job.task.id}"):
            starting.enter_context(_ONE_START)
            subflow(job.run.change.name, job.task.id, return_state=True)
    except Exception as error:
        # `attempt` raises nothing, so this is Prefect's own: its server has gone, or has lost its database.
        trouble = f"Prefect failed in task {job.task.id}: {one_line(repr(error))}"
        if not over.done():
            raise ServiceError(trouble) from error
        job.run.warn(trouble)


def _round_as_state(job: Job, log: TaskLog) -> State[None]:
    """Run one round. Only a state of `Failed` makes Prefect start the next."""
    with job.run.store.update_task(job.task.id) as record:
        record.flow_run_id = runtime.flow_run.id
    with without_tags():
        failure = one_round(job)
    if not failure:
        return Completed()
    job.fail(failure)
    log.round_failed()
    message = job.record.failures[-1].reason
    if failure.blocks:
        return Completed(name="Blocked", message=message)
    return Failed(message=message)
