"""`epcv logs`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.cli.output import say


def logs(
    change: arg.ChangeName,
    task: arg.OneTask = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Keep printing until the run ends.")] = False,
) -> None:
    """Show what the agents were told and what they did."""
    from epcv.change.state import task_named
    from epcv.cli.choosing import is_running
    from epcv.run.lookup.locate import find_change
    from epcv.run.lookup.status import read_status
    from epcv.run.transcripts import transcripts

    found = find_change(change, Path.cwd())
    task_id = task_named(read_status(found).state, task) if task else None
    offsets: dict[Path, int] = {}
    while True:
        # Asked before reading, so that the last lines of a run that ends meanwhile are printed too.
        expects_more = follow and is_running(found)
        for path in transcripts(found.store, task_id):
            offsets[path] = _print_whole_lines(path, offsets.get(path, 0))
        if not expects_more:
            break
        time.sleep(0.3)
    if not any(offsets.values()):
        say("No agent has been called for this in this repository.")


def _print_whole_lines(path: Path, offset: int) -> int:
    """Print the file's lines from `offset` on, except one that is still being written. Return the new offset."""
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                break
            say(line.decode(errors="replace").rstrip("\n"))
            offset += len(line)
    return offset
