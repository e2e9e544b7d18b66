"""`epcv skip`."""

from pathlib import Path

from epcv.cli import arguments as arg
from epcv.cli.answering import answer_gate
from epcv.cli.output import say, warn


def skip(change: arg.ChangeName, task: arg.TaskId, note: arg.Note = "") -> None:
    """Leave a task out. The tasks that depend on it go ahead."""
    from epcv.change.state import task_named
    from epcv.cli.submit import require_unclaimed
    from epcv.run import steering
    from epcv.run.gates.answers import person
    from epcv.run.lookup.locate import find_change
    from epcv.run.lookup.status import read_status

    found = find_change(change, Path.cwd())
    status = read_status(found)
    task = task_named(status.state, task)
    gate = status.gate
    # A worker's run that waits at this task's escalation takes the skip as its answer.
    if gate and gate.suspended and (gate.kind, gate.subject) == ("escalation", task):
        answer_gate(change, "skip", note)
        return
    require_unclaimed(found)
    skipped = steering.skip_task(found, task, person(found.git), note, warn)
    say(f"Task {skipped} is skipped.")
