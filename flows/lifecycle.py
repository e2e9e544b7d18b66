"""What surrounds every flow run: signals, earlier runs of the change, the report, and how it ends in Prefect."""

import contextlib
from collections.abc import Callable

from prefect import State, get_run_logger
from prefect.states import Cancelled, Completed, Failed

from epcv.errors import EpcvError, Exit, Refused, ServiceError, explain
from epcv.flows.artifacts import publish
from epcv.flows.gates import LeftWaiting, collect_answer
from epcv.flows.notifications import announce
from epcv.flows.prefect_link import link, linked
from epcv.run.context import CURRENT_RUN, Run
from epcv.run.result import ending_of
from epcv.run.signals import interrupting
from epcv.tasks.report import report
from epcv.team.remote import loose_work
from epcv.text import one_line

_FETCH_FIRST = (
    "\nThat work is on the remote. `epcv status` fetches it; so does `git fetch origin 'refs/epcv/*:refs/epcv/*'`.\n"
)


def lifecycle(work: Callable[[Run], None]) -> State[None]:
    run, logger = CURRENT_RUN.get(), get_run_logger()
    if not run.options.on_worker:
        run.log = lambda text: logger.info("%s", text)
    calls = len(run.state.calls)
    with linked(run), interrupting(run.runner):
        try:
            _take_over(run)
            work(run)
        except LeftWaiting:
            _conclude(run)
            raise
        except Exception as error:
            if not isinstance(error, EpcvError | OSError):
                logger.exception("Unexpected error")
            run.stop_reason = explain(error)
            if isinstance(error, Refused) and len(run.state.calls) == calls and not run.steps:
                run.exit_code = Exit.REFUSED
        code, message = _conclude(run)
        _announce(run, code, message)
    if code == Exit.DONE:
        return Completed(message=message)
    return Failed(message=message) if code == Exit.FAILED else Cancelled(name="Stopped", message=message)


def _take_over(run: Run) -> None:
    """An earlier flow run of this change has no process any more. Its gate's answer is taken before it is ended."""
    collect_answer(run, link().api)
    earlier = run.state.flow_run_id
    with run.store.update() as state:
        state.flow_run_id = link().flow_run_id
        state.pooled = state.on_worker = run.options.on_worker
    if earlier and earlier != link().flow_run_id:
        link().api.end_run(earlier, "CANCELLED", f"Continued in {link().run_url}")


def _conclude(run: Run) -> tuple[Exit, str]:
    try:
        if markdown := report(run):
            with contextlib.suppress(ServiceError):
                publish(run, "report", markdown + (_FETCH_FIRST if run.state.pooled and loose_work(run.state) else ""))
        elif run.options.on_worker:
            run.commits.checkpoint(f"Record the progress of {run.change.name}")
    except Exception as error:
        run.stop_reason = run.stop_reason or explain(error)
    code, message = ending_of(run)
    run.exit_code, run.last_words = code, message
    run.log(message)
    return code, one_line(message, 1000)


def _announce(run: Run, code: Exit, message: str) -> None:
    """Not what a person has just done themselves. A worker announces later, when it knows that the run is over."""
    theirs = run.runner.interruption or run.state.rejected or run.state.gate or code == Exit.REFUSED
    if run.options.mode in ("run", "batch") and not (theirs or run.options.on_worker):
        done = code == Exit.DONE
        subject = f"{run.change.name} {'is done' if done else 'needs a person'}"
        announce(run.config.team, "finished" if done else "failure", subject, message, link().run_url, run.warn)
