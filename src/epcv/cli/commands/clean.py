"""`epcv clean`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from epcv.cli import arguments as arg
from epcv.cli.output import say, warn
from epcv.errors import Exit, ServiceError

if TYPE_CHECKING:
    from epcv.server.api import Api


def clean(
    change: Annotated[str | None, Argument(metavar="[CHANGE]", help="Only this change.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would be removed, and remove nothing.")] = False,
    force: Annotated[bool, Option("--force", help="Also remove their work that is in no merged commit.")] = False,
    remote: Annotated[bool, Option("--remote", help="Also remove their branches and refs from the remote.")] = False,
    base: Annotated[
        str | None, Option("--base", metavar="BRANCH", help="What they were merged into. Unset: each one's base.")
    ] = None,
    local: arg.Local = False,
) -> None:
    """Remove the branches, refs, stashes, state and flow runs of merged changes."""
    from epcv.run.lookup.locate import find_change
    from epcv.run.steering import config_or_defaults
    from epcv.team.cleaning import Cleaner, CleanOptions
    from epcv.workspace.git.commands import Git

    only = find_change(change, Path.cwd()) if change else None
    git = only.git if only else Git.require(Path.cwd())
    options = CleanOptions(dry_run=dry_run, force=force, remote=remote, base=base)
    with _running_server(local=local) as api:
        succeeded = Cleaner(git, config_or_defaults(git.root), options, api, say).clean(only)
    if not succeeded:
        raise typer.Exit(Exit.FAILED)


@contextlib.contextmanager
def _running_server(*, local: bool) -> Iterator["Api | None"]:
    """Yield a client of the server, or None if none is running. This starts none."""
    from epcv.server.api import Api
    from epcv.server.connection import find

    connection = find(local=local)
    if not connection:
        yield None
        return
    with Api(connection) as api:
        try:
            api.check()
        except ServiceError as error:
            warn(f"The flow runs stay. {error}")
        else:
            yield api
            return
    yield None
