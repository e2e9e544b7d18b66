"""How a run ends: its exit code, and its last words."""

from epcv.change.report import tip_sentence, tip_verdict
from epcv.change.schedule import is_finished
from epcv.change.status import Status
from epcv.errors import Exit
from epcv.run.context import Run
from epcv.run.gates.views import outline_notice
from epcv.run.startup import rejection
from epcv.workspace.masking import mask


def ending_of(run: Run) -> tuple[Exit, str]:
    status, name = run.plan_sync.status(), run.change.name
    if run.exit_code == Exit.REFUSED:
        return Exit.REFUSED, mask(run.stop_reason or "")
    if run.stop_reason:
        return Exit.STOPPED, f"Stopped. {mask(run.stop_reason)}\nThe same command continues."
    if status.standing == "rejected":
        return Exit.FAILED, rejection(status.state)
    if run.options.mode == "plan" and run.exit_code is None and status.standing != "done":
        approved = f"The plan is approved. Run it with `epcv batch {name}`, or supervised with `epcv run {name}`."
        return Exit.DONE, f"{approved}\n{outline_notice(run.plan, name)}".strip()
    if run.options.mode not in ("run", "batch", "plan") or run.exit_code is not None:
        return run.exit_code or Exit.DONE, ""
    if run.options.mode == "plan":
        return Exit.DONE, f"{name} has nothing left to plan. {tip_sentence(status)}"
    return exit_message(status)


def exit_message(status: Status) -> tuple[Exit, str]:
    state = status.state
    if status.standing == "done" and status.verified:
        return (
            Exit.DONE,
            f"{state.change} is done, on {state.branch}. {tip_sentence(status)}\n"
            f"The evidence: epcv report {state.change}",
        )
    if is_finished(state):
        return Exit.FAILED, f"{state.change} has no tasks left, but is not done. {tip_verdict(status)}"
    return Exit.FAILED, f"{state.change} is not finished, and needs a person.\nThe details: epcv report {state.change}"
