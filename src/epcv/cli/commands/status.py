"""`epcv status`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from epcv.cli import arguments as arg
from epcv.cli.loading import loading
from epcv.cli.output import print_json, say, show_table, warn
from epcv.errors import Refused
from epcv.team.teammate import confirmed
from epcv.text import one_line

if TYPE_CHECKING:
    from epcv.change.status import Status


_HINTS = {
    "new": "Go on with: epcv run {0}",
    "waiting": "Read it with `epcv report {0}`; answer with epcv approve, revise or reject.",
    "approved": "Run it with `epcv batch {0}`, or supervised with `epcv run {0}`.",
    "paused": "Go on with: epcv resume {0}",
    "failed": "What went wrong, and how to go on: epcv report {0}",
    "rejected": "To take it up again: epcv revise {0} --note 'what to change'",
}


def status(
    plan: Annotated[str | None, Argument(metavar="[PLAN]", help="A change or a plan file. Unset: all.")] = None,
    as_json: arg.AsJson = False,
) -> None:
    """Show where a change stands, or list them all."""
    with loading():
        from epcv.run.lookup.status import look_up

    if plan is None:
        _list_changes(as_json)
        return
    found = confirmed(look_up(plan, Path.cwd(), warn))
    if as_json:
        print_json(found.as_json())
    else:
        _describe(found)


def _list_changes(as_json: bool) -> None:
    from epcv.run.lookup.locate import all_changes
    from epcv.run.lookup.status import read_status
    from epcv.workspace.git.commands import Git

    git = Git.find(Path.cwd())
    changes = all_changes(git) if git else []
    found = []
    for change in changes:
        try:
            found.append(confirmed(read_status(change)))
        except Refused as error:
            warn(f"{change.name}: {error}")
    if as_json:
        print_json([status.as_json() for status in found])
    elif found:
        show_table(("Change", "State", "Tasks done", "Title"), [_change_row(status) for status in found])
    else:
        say('There are no changes here. Start one with: epcv run "your request"')


def _change_row(status: "Status") -> tuple[str, ...]:
    return status.state.change, _standing(status), _tally(status), one_line(status.state.title, 60)


def _task_row(status: "Status", task_id: str) -> tuple[str, ...]:
    record = status.state.tasks[task_id]
    if record.stash:
        work = f"stash {record.stash[:10]}"
    else:
        work = (status.commit(task_id) or "")[:10]
    notes = record.reason or "; ".join(status.warnings(task_id))
    return (
        task_id,
        str(record.phase),
        one_line(record.title, 60),
        status.task_status(task_id),
        str(record.attempts or ""),
        work,
        one_line(notes, 100),
    )


def _standing(status: "Status") -> str:
    """Return a few words on where the change stands."""
    standing: str = status.standing
    if status.gate:
        standing = f"waiting at the {status.gate.kind} gate"
    elif standing == "done":
        return "done" if status.verified else "done, unverified"
    if status.state.queued:
        return f"{standing}, queued"
    return standing


def _tally(status: "Status") -> str:
    tasks = status.state.tasks.values()
    return f"{sum(task.status == 'done' for task in tasks)} of {len(tasks)}"


def _describe(status: "Status") -> None:
    """Print one change's tasks, its warnings, and how to go on."""
    from epcv.change.report import tip_verdict
    from epcv.change.schedule import is_finished

    state = status.state
    say(f"{state.change}: {_standing(status)}. {_tally(status)} tasks done; {status.spend()}.")
    rows = [_task_row(status, task_id) for task_id in state.tasks]
    if rows:
        show_table(("Task", "Phase", "Title", "Status", "Attempts", "Commit", "Notes"), rows)
    if state.ignored:
        say("Ignored, as these open boxes belong to no task:")
        show_table(
            ("Line", "Box", "Why"), [(str(box.line), one_line(box.text, 60), box.reason) for box in state.ignored]
        )
    for warning in state.warnings:
        say(f"Warning: {warning}")
    if status.verification or (status.has_branch and is_finished(state)):
        say(tip_verdict(status))
    if status.standing == "paused" and state.stopped:
        say(f"Stopped: {state.stopped}")
    if hint := _HINTS.get(status.standing):
        say(hint.format(state.change))
