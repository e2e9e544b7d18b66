"""What a task's subflow shows in the Prefect UI: log lines for each round, and one artifact at its end."""

from uuid import UUID

from prefect import get_run_logger, runtime

from epcv.change.spend import Spend
from epcv.errors import explain
from epcv.flows.artifacts import publish_task_page
from epcv.run.job import Job
from epcv.run.review.task_page import TaskPage, failure_message
from epcv.workspace.masking import mask


class TaskLog:
    """Collects what happens in a job's rounds. Use it within the job's subflow."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._record = job.record
        self._failures = list(job.record.failures)

    def round_failed(self) -> None:
        """Log the failure that the job has just recorded."""
        self._failures = list(self._job.record.failures)
        get_run_logger().warning("%s", failure_message(len(self._failures), self._failures[-1]))

    def page(self, stopped_by: Exception | None = None) -> TaskPage:
        """Return the job as it stands. This calls neither git nor the server, so the scheduler may wait for it."""
        job = self._job
        state = job.run.state
        record = state.tasks.get(job.task.id, self._record).model_copy(deep=True)
        spend = Spend.of(call for call in state.calls if call.task == job.task.id)
        outcome = self._outcome(stopped_by)
        return TaskPage(job.task.id, record, self._failures, outcome, spend, job.layout.before, job.tree)

    def publish(self, page: TaskPage) -> None:
        """Log the page and publish it. This raises nothing, because Prefect would answer with another round."""
        run = self._job.run
        logger = get_run_logger()
        try:
            patch = run.change.git.diff(page.before, page.after, options=["-M"])
            for message in page.log_messages(patch):
                logger.info("%s", message)
            publish_task_page(run, UUID(runtime.flow_run.id), page.task_id, page.markdown(patch))
        except Exception as error:
            logger.warning("The task's page could not be made: %s", mask(explain(error)))

    def _outcome(self, stopped_by: Exception | None) -> str:
        job = self._job
        if stopped_by:
            return f"Stopped: {explain(stopped_by)}"
        state = job.run.state
        record = state.tasks.get(job.task.id)
        found = job.run.plan_sync.commits.get(job.task.id)
        if not record:
            return "It has left the plan."
        if job.task.id in state.carried:
            return "Verified, and deferred until its tests pass."
        if record.status == "done" and found:
            return f"Committed as {found.commit[:10]}."
        if record.failures and record.failures[-1].blocks:
            return "Blocked."
        if record.failures:
            return "Failed, with no round left."
        return f"It is {record.status}."
