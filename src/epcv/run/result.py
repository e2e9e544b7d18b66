"""How a run ends: its exit code and its exit message."""

from typing import NamedTuple

from epcv.change.plan import Plan
from epcv.change.report import tip_sentence, tip_verdict
from epcv.change.schedule import is_finished
from epcv.change.state import State
from epcv.change.status import Status
from epcv.errors import Exit
from epcv.run.gates.views import outline_notice
from epcv.workspace.masking import mask


class RunResult(NamedTuple):
    exit_code: Exit
    message: str = ""


def refused(reason: str) -> RunResult:
    """Return the result of a run that was refused before it did any work."""
    return RunResult(Exit.REFUSED, mask(reason))


def stopped(reason: str) -> RunResult:
    """Return the result of a run that ended part-way."""
    return RunResult(Exit.STOPPED, f"Stopped. {mask(reason)}\nThe same command continues.")


def result_of_planning(status: Status, plan: Plan) -> RunResult:
    """Return the result of an `epcv plan` that has nothing more to ask."""
    name = status.state.change
    if status.standing == "done":
        return RunResult(Exit.DONE, f"{name} has nothing left to plan. {tip_sentence(status)}")
    approved = f"The plan is approved. Run it with `epcv batch {name}`, or supervised with `epcv run {name}`."
    return RunResult(Exit.DONE, f"{approved}\n{outline_notice(plan, name)}".strip())


def result_of_coding(status: Status) -> RunResult:
    """Return the result of an `epcv run` or `epcv batch` that has gone as far as it can."""
    state = status.state
    report = f"epcv report {state.change}"
    if status.standing == "done" and status.verified:
        done = f"{state.change} is done and verified, on {state.branch}."
        return RunResult(Exit.DONE, f"{done}\nBefore you merge: epcv review {state.change}")
    if is_finished(state):
        return RunResult(Exit.FAILED, f"{state.change} has no tasks left, but is not done. {tip_verdict(status)}")
    return RunResult(Exit.FAILED, f"{state.change} is not finished, and needs a person.\nThe details: {report}")


def rejection(state: State) -> str:
    """Return the message for a change that was rejected at a gate."""
    return (
        f"{state.change} was rejected at its {state.rejected} gate. To take it up again: "
        f"epcv revise {state.change} --note 'what to change'"
    )
