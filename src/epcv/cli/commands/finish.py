"""`epcv finish`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epcv.cli import arguments as arg
from epcv.cli.output import say, warn
from epcv.errors import Exit

if TYPE_CHECKING:
    from epcv.blocks.forges.base import PullRequest


def finish(
    change: arg.ChangeName,
    squash: Annotated[bool, typer.Option("--squash", help="Make one commit of it, on a branch of its own.")] = False,
    with_folder: Annotated[
        bool | None,
        typer.Option(
            "--with-folder/--without-folder",
            help="Whether the squash has the change folder. Unset: as epcv.toml says, or as last time.",
        ),
    ] = None,
    pr: Annotated[bool, typer.Option("--pr", help="Push, and open or update a pull or merge request.")] = False,
) -> None:
    """Verify a change's tip and write its commit message and description; squash it or open a pull request."""
    from epcv.change.report import tip_verdict
    from epcv.cli.submit import require_unclaimed
    from epcv.config.load import load_config
    from epcv.run.finish.wrap_up import DESCRIPTION_FILE, MESSAGE_FILE
    from epcv.run.lookup.locate import find_change
    from epcv.server.connection import without_a_server

    with without_a_server():
        from epcv.tasks.finish import finish_change

    found = find_change(change, Path.cwd())
    require_unclaimed(found)
    config = load_config(found.git.root)
    result = finish_change(found, config, squash=squash, with_folder=with_folder, pr=pr, tell=warn, say=say)
    say(f"{MESSAGE_FILE} and {DESCRIPTION_FILE} are in {found.folder} on {found.branch}.")
    if squash:
        say(f"The squash is {result.commit[:10]} on {result.branch}.")
    if not result.complete:
        warn(f"{found.name} is not finished, and both files say what is left. See: epcv report {found.name}")
    if result.request:
        say(f"{_state_of(result.request)}: {result.request.url}")
        say(f"It is for merging into {result.base}.")
    else:
        options = "--squash --pr" if squash else "--pr"
        say(f"Nothing was pushed. For a pull request: epcv finish {found.name} {options}")
    assert result.status
    if not result.status.verified:
        warn(tip_verdict(result.status, with_output=True))
        raise typer.Exit(Exit.FAILED)
    say(tip_verdict(result.status))


def _state_of(request: "PullRequest") -> str:
    if request.draft and request.state == "open":
        return "Draft"
    return request.state.capitalize()
