"""`epcv watch`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.errors import Refused


def watch(
    change: arg.ChangeName,
    once: Annotated[bool, Option("--once", help="Handle what is there now, push, and exit.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Approve the plans and replies for review comments.")] = False,
    merge: Annotated[
        bool, Option("--merge", help="Merge it once it is verified and green, with nothing open.")
    ] = False,
    detach: arg.Detach = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Follow a change's pull request until it is merged: fix red CI, answer reviews and resolve conflicts."""
    from epcv.cli import submit
    from epcv.cli.launch import Launch, Options, configuration, exit_with
    from epcv.cli.output import is_terminal
    from epcv.run.lookup.locate import find_change

    if once and detach:
        raise Refused("--once does not go with --detach: a worker follows the request to its end.")
    found = find_change(change, Path.cwd())
    config = configuration(found.git.root)
    if detach:
        submit.submit_watch(found, config, local=local, yes=yes, merge=merge)
        return
    submit.require_unclaimed(found)
    # A script that polls with --once gets exit 3 at a gate.
    launch = Launch(Options("batch", yes=yes, wait=is_terminal() or not once), local, verbose)
    launch.connect()
    from epcv.cli.watching import watch_here

    exit_with(*watch_here(found, launch, once=once, merge=merge))
