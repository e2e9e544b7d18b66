"""`epcv reset`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.cli.output import say, warn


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
    from epcv.run.lookup.locate import find_change

    found = find_change(change, Path.cwd())
    require_unclaimed(found)
    task = steering.reset_task(found, task, person(found.git), note, from_stash, warn)
    say(f"Task {task} is pending again. Run it with: epcv batch {found.name}")
    if is_pooled(found):
        say(f"For the pool, add --detach; or for the next night: epcv queue {found.name}")
