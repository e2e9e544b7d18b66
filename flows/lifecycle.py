"""What surrounds the work of every flow run: signals, earlier runs of the change, the report and the result."""

from collections.abc import Callable

from prefect import State, get_run_logger
from prefect.states import Cancelled, Completed, Failed

from epcv.change.status import ignored_notice
from epcv.errors import EpcvError, Exit, Refused, explain
from epcv.flows.artifacts import publish_if_possible, publish_review
from epcv.flows.gates import collect_answer
from epcv.flows.overview import note_end, shown_as_running
from epcv.flows.pausing import LeftWaiting
from epcv.flows.prefect_link import link, linked
from epcv.run.context import Run
from epcv.run.result import RunResult, refused, rejection, result_of_coding, result_of_planning, stopped
from epcv.run.signals import interrupting
from epcv.tasks.report import report
from epcv.team.night import with_fetch_hint
from epcv.text import one_line


def lifecycle(run: Run, work: Callable[[Run], Exit | None]) -> RunResult:
    """Do the `work` within the current flow run, write the report, and return how the run ended.

    `work` returns an exit code only where the change's status does not decide it.
    """
    run.host.start()
    earlier_calls = len(run.state.calls)
    with linked(run), interrupting(run.runner):
        try:
            _take_over(run)
            with shown_as_running(run):
                exit_code = work(run)
        except LeftWaiting as waiting:
            _conclude(run, stop_reason=waiting.reason)
            raise
        except Exception as error:
            if not isinstance(error, EpcvError | OSError):
                get_run_logger().exception("Unexpected error")
            has_worked = len(run.state.calls) > earlier_calls or run.pacing.steps > 0
            if isinstance(error, Refused) and not has_worked:
                return _conclude(run, Exit.REFUSED, explain(error))
            return _conclude(run, stop_reason=explain(error))
        return _conclude(run, exit_code)


def as_state(result: RunResult) -> State[None]:
    """Return the state in which a flow run with this result ends in Prefect."""
    message = one_line(result.message, 1000)
    if result.exit_code == Exit.DONE:
        return Completed(message=message)
    if result.exit_code == Exit.FAILED:
        return Failed(message=message)
    return Cancelled(name="Stopped", message=message)


def result_of(run: Run, exit_code: Exit | None = None, stop_reason: str | None = None) -> RunResult:
    """Return the result of a run whose work is over."""
    if exit_code == Exit.REFUSED:
        return refused(stop_reason or "")
    if stop_reason:
        return stopped(stop_reason)
    status = run.plan_sync.status()
    if status.standing == "rejected":
        return RunResult(Exit.FAILED, rejection(status.state))
    if exit_code is not None:
        return RunResult(exit_code)
    if run.options.mode == "plan":
        return result_of_planning(status, run.plan)
    if run.options.mode in ("run", "batch"):
        return result_of_coding(status)
    return RunResult(Exit.DONE)


def _take_over(run: Run) -> None:
    """End the change's earlier flow run, which has no process any more, after taking its gate's answer."""
    current = link()
    collect_answer(run, current.server)
    earlier = run.state.flow_run_id
    with run.store.update() as state:
        state.flow_run_id = current.flow_run_id
        state.pooled = run.options.on_worker
        state.on_worker = run.options.on_worker
    if earlier and earlier != current.flow_run_id:
        current.server.end_run(earlier, Cancelled, f"Continued in {current.run_url}")


def _conclude(run: Run, exit_code: Exit | None = None, stop_reason: str | None = None) -> RunResult:
    """Write the report, and give the result to the host."""
    try:
        _report(run, stop_reason)
    except Exception as error:
        stop_reason = stop_reason or explain(error)
    result = result_of(run, exit_code, stop_reason)
    notice = ignored_notice(run.state)
    if notice and run.options.mode in ("run", "batch") and result.exit_code != Exit.REFUSED:
        result = result._replace(message=f"{result.message}\n{notice}")
    note_end(run)
    run.host.finish(run, result)
    return result


def _report(run: Run, stop_reason: str | None) -> None:
    markdown = report(run, stop_reason)
    if markdown:
        publish_if_possible(run, "report", with_fetch_hint(markdown, run.state))
        if run.options.codes and not run.options.manual:
            publish_review(run)
    elif run.options.on_worker:
        run.commits.checkpoint(f"Record the progress of {run.change.name}")
