"""The commands that answer gates and steer a change."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.cli.output import say, warn

if TYPE_CHECKING:
    from epcv.change.replies import Complexity
    from epcv.change.state import Decision
    from epcv.run.lookup.locate import Change


def approve(
    change: arg.ChangeName, note: arg.Note = "", answers: arg.Answers = None, complexity: arg.Level = None
) -> None:
    """Approve what the gate shows, as the files read now. At an interview, take the suggested answers."""
    _answer(change, "approve", note, answers, complexity)


def revise(
    change: arg.ChangeName,
    note: arg.Note = "",
    complexity: arg.Level = None,
    replan: Annotated[bool, Option("--replan", help="At an escalation: plan the unfinished work again.")] = False,
) -> None:
    """Send it back with a note."""
    _answer(change, "replan" if replan else "revise", note, None, complexity)


def reject(change: arg.ChangeName, note: arg.Note = "") -> None:
    """Turn it down. Nothing more is done."""
    _answer(change, "reject", note)


def _answer(
    text: str, decision: "Decision", note: str, answers: Path | None = None, complexity: "Complexity | None" = None
) -> None:
    from epcv.change.state import Answer
    from epcv.cli import submit
    from epcv.run import steering
    from epcv.run.gates.answers import person

    change, delivered = _find(text), list[bool]()
    answer = Answer(decision=decision, note=note, complexity=complexity, by=person(change.git))
    say(
        steering.answer_gate(
            change, answer, answers, warn, lambda *given: delivered.append(submit.deliver(change, *given))
        )
    )
    if any(delivered):
        say("A worker goes on with it.")
    elif decision != "reject" and not _is_running(change):
        say(f"Nothing is running it. Go on with: epcv run {change.name}{' --detach' * submit.is_pooled(change)}")


def _find(text: str) -> "Change":
    from epcv.run.lookup.locate import find_change

    return find_change(text, Path.cwd())


def pause(change: arg.AnyChange = None) -> None:
    """Stop after the tasks that are under way."""
    from epcv.cli.choosing import choose_change
    from epcv.cli.submit import require_unclaimed
    from epcv.run import steering

    chosen = choose_change(change, "running", _is_running)
    require_unclaimed(chosen)
    say(f"Wrote {steering.pause(chosen)}. No further task starts until: epcv resume {chosen.name}")


def stop(change: arg.AnyChange = None) -> None:
    """Stop now, keeping the work in hand."""
    from epcv.cli import submit
    from epcv.cli.choosing import choose_change
    from epcv.run import steering

    chosen = choose_change(change, "running", _is_running)
    if not _is_running(chosen) and submit.is_pooled(chosen) and submit.stop(chosen):
        say(f"Cancelled; a worker that has it pushes the work in hand. Go on with: epcv run {chosen.name} --detach")
        return
    stopped = steering.stop(chosen.store.run_lock)
    say(f"Stopped. Go on with: epcv resume {chosen.name}" if stopped else f"{chosen.name} is not running.")


def skip(change: arg.ChangeName, task: arg.TaskId, note: arg.Note = "") -> None:
    """Leave a task out. The tasks that depend on it go ahead."""
    from epcv.change.transitions import task_named
    from epcv.cli.submit import require_unclaimed
    from epcv.run import steering
    from epcv.run.gates.answers import person
    from epcv.run.lookup.status import read_status

    found = _find(change)
    status = read_status(found)
    gate, task = status.gate, task_named(status.state, task)
    if gate and gate.suspended and (gate.kind, gate.subject) == ("escalation", task):
        _answer(change, "skip", note)
        return
    require_unclaimed(found)
    say(f"Task {steering.skip_task(found, task, person(found.git), note, warn)} is skipped.")


def reset(
    change: arg.ChangeName,
    task: arg.TaskId,
    note: arg.Note = "",
    from_stash: Annotated[bool, Option("--from-stash", help="Start from the task's stashed work.")] = False,
) -> None:
    """Make a task, and those it blocked, pending again with fresh rounds."""
    from epcv.cli.submit import is_pooled, require_unclaimed
    from epcv.run import steering
    from epcv.run.gates.answers import person

    found = _find(change)
    require_unclaimed(found)
    task = steering.reset_task(found, task, person(found.git), note, from_stash, warn)
    say(f"Task {task} is pending again. Run it with: epcv batch {found.name}")
    if is_pooled(found):
        say(f"For the pool, add --detach; or for the next night: epcv queue {found.name}")


def _is_running(change: "Change") -> bool:
    from epcv.change import lock

    return lock.holder(change.store.run_lock) is not None
