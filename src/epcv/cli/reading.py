"""The commands that only read."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from epcv.cli import arguments as arg
from epcv.cli.loading import loading
from epcv.cli.output import print_json, say, show_markdown, show_table, warn
from epcv.errors import Refused
from epcv.team.teammate import confirmed
from epcv.text import one_line

if TYPE_CHECKING:
    from epcv.change.status import Status

OneTask = Annotated[str | None, Argument(metavar="[TASK]", help="Only this task.")]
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

    git, found = Git.find(Path.cwd()), []
    for change in all_changes(git) if git else ():
        try:
            found.append(confirmed(read_status(change)))
        except Refused as error:
            warn(f"{change.name}: {error}")
    if as_json:
        print_json([status.as_json() for status in found])
    elif found:
        rows = [(s.state.change, _standing(s), _tally(s), one_line(s.state.title, 60)) for s in found]
        show_table(("Change", "State", "Tasks done", "Title"), rows)
    else:
        say('There are no changes here. Start one with: epcv run "your request"')


def _standing(status: "Status") -> str:
    standing = f"waiting at the {status.gate.kind} gate" if status.gate else status.standing
    if standing == "done" and not status.verified:
        return "done, unverified"
    return f"{standing}, queued" if status.state.queued and standing != "done" else standing


def _tally(status: "Status") -> str:
    tasks = status.state.tasks.values()
    return f"{sum(task.status == 'done' for task in tasks)} of {len(tasks)}"


def _describe(status: "Status") -> None:
    from epcv.change.report import tip_verdict
    from epcv.change.schedule import is_finished

    state = status.state
    say(f"{state.change}: {_standing(status)}. {_tally(status)} tasks done; {status.spend()}.")
    rows = [
        (
            task_id,
            str(record.phase),
            one_line(record.title, 60),
            status.task_status(task_id),
            str(record.attempts or ""),
            (record.stash and f"stash {record.stash[:10]}") or (status.commit(task_id) or "")[:10],
            one_line(record.reason or "; ".join(status.warnings(task_id)), 100),
        )
        for task_id, record in state.tasks.items()
    ]
    if rows:
        show_table(("Task", "Phase", "Title", "Status", "Attempts", "Commit", "Notes"), rows)
    for warning in state.warnings:
        say(f"Warning: {warning}")
    if status.verification or (status.has_branch and is_finished(state)):
        say(tip_verdict(status))
    if status.standing == "paused" and state.stopped:
        say(f"Stopped: {state.stopped}")
    if hint := _HINTS.get(status.standing):
        say(hint.format(state.change))


def report(change: arg.ChangeName, task: OneTask = None) -> None:
    """Show each task's evidence: rules, criteria and warnings. At a gate, also what it asks about."""
    from epcv.change.report import evidence_report
    from epcv.change.transitions import task_named
    from epcv.run.gates.views import gate_view
    from epcv.run.lookup.locate import find_change
    from epcv.run.lookup.status import files_of, read_status
    from epcv.run.steering import config_or_defaults

    found = find_change(change, Path.cwd())
    status = read_status(found)
    if task or not status.gate or status.state.base:
        show_markdown(evidence_report(status, task_named(status.state, task) if task else None))
    if (gate := status.gate) and not task:
        with files_of(found) as root:
            show_markdown(gate_view(gate.kind, gate.subject, status, root, config_or_defaults(found.git.root)).markdown)


def logs(
    change: arg.ChangeName,
    task: OneTask = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
) -> None:
    """Show what the agents were told and what they did."""
    from epcv.change import lock
    from epcv.change.transitions import task_named
    from epcv.run.lookup.locate import find_change
    from epcv.run.lookup.status import read_status
    from epcv.run.transcripts import transcripts

    found = find_change(change, Path.cwd())
    task_id, printed = task_named(read_status(found).state, task) if task else None, dict[Path, int]()
    while True:
        running = follow and lock.holder(found.store.run_lock) is not None
        for path in transcripts(found.store, task_id):
            with path.open("rb") as file:
                file.seek(printed.get(path, 0))
                while (line := file.readline()).endswith(b"\n"):
                    say(line.decode(errors="replace").rstrip("\n"))
                    printed[path] = file.tell()
        if not running:
            break
        time.sleep(0.3)
    if not printed:
        say("No agent has been called for this in this repository.")
