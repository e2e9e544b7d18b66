"""`epcv amend`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from epcv.cli import arguments as arg


def amend(
    change: arg.ChangeName,
    text: Annotated[str, Argument(metavar="TEXT", help="What is to be added or fixed; or a file that says so.")],
    yes: arg.Yes = False,
    worktree: arg.Worktree = False,
    no_wait: arg.NoWait = False,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Plan follow-up tasks, such as review comments, through the plan gate."""
    from epcv.cli.launch import Launch, Options
    from epcv.run.lookup.request import read_request

    amendment = read_request(text, Path.cwd()).strip()
    options = Options("plan", amendment=amendment, yes=yes, worktree=worktree, wait=not no_wait)
    Launch(options, local, verbose).change(change)
