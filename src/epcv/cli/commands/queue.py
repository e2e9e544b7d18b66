"""`epcv queue`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from epcv.cli import arguments as arg


def queue(
    change: Annotated[str, Argument(metavar="CHANGE", help="An approved change, or a plan file in any known format.")],
    remove: Annotated[bool, Option("--remove", help="Withdraw it.")] = False,
    local: arg.Local = False,
) -> None:
    """Hand an approved plan to the nightly run."""
    from epcv.cli.submit import dequeue, enqueue
    from epcv.config.load import load_config
    from epcv.run.lookup.locate import find_change

    found = find_change(change, Path.cwd())
    config = load_config(found.git.root)
    if remove:
        dequeue(found, config, local)
    else:
        enqueue(found, config, local)
