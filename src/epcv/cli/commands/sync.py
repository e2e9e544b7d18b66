"""`epcv sync`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from epcv.cli import arguments as arg
from epcv.cli.output import say, warn
from epcv.errors import Exit, Refused

if TYPE_CHECKING:
    from epcv.change.state import MergeSource
    from epcv.config.model import Config
    from epcv.run.lookup.locate import Change


def sync(
    change: arg.ChangeName,
    worktree: arg.Worktree = False,
    until: arg.Until = None,
    local: arg.Local = False,
    verbose: arg.Verbose = False,
) -> None:
    """Merge the base branch into a change, and verify the result. A conflict or a red result goes to the coder."""
    from epcv.change.report import tip_verdict
    from epcv.cli.launch import Launch, Options, configuration, deadline, verified
    from epcv.run.lookup.locate import find_change

    found = find_change(change, Path.cwd())
    config = configuration(found.git.root)
    source = _newest_base(found, config)
    if source:
        options = Options("sync", merge=source, worktree=worktree, until=deadline(until))
        result = Launch(options, local, verbose).run_here(found, config)
        if result.exit_code != Exit.DONE:
            warn(result.message or f"{found.name} is not up to date with {source.name} and verified.")
            raise typer.Exit(result.exit_code)

    # The base may have brought checks of its own.
    config = configuration(found.git.root)
    status = verified(found, config)
    if not status.verified:
        warn(tip_verdict(status, with_output=True))
        raise typer.Exit(Exit.FAILED)
    _update_squash(found, config)
    say(f"{found.name} is up to date with its base, and verified.")
    if source and found.git.refs(f"refs/remotes/*/epcv/**/{found.name}"):
        say(f"Nothing was pushed. To update its pull request: epcv watch {found.name} --once")


def _newest_base(change: "Change", config: "Config") -> "MergeSource | None":
    """Fetch the base branch, and return its tip. Return None if the change's branch has that already."""
    from epcv.run.finish.pushing import Upstream
    from epcv.run.lookup.base import find_base
    from epcv.run.lookup.status import read_status

    git = change.git
    tip = change.tip()
    if not tip:
        raise Refused(f"{change.name} has no branch yet, so nothing to merge into. Run it: epcv run {change.name}")
    state = read_status(change, config).state
    name = find_base(change, state, config).branch
    if name and git.setting(f"remote.{config.forge.remote}.url"):
        Upstream(git, config.forge.remote).fetch(name)
    source = find_base(change, state, config).as_source(config.forge.remote)
    if not source:
        raise Refused(f'The base of {change.name} is not known. Name it as base = "main" under [forge] in epcv.toml.')
    if git.is_ancestor(source.commit, tip):
        return None
    if git.is_ancestor(tip, source.commit):
        raise Refused(f"{change.name} has been merged into {source.name} already. To forget it: epcv clean")
    return source


def _update_squash(change: "Change", config: "Config") -> None:
    from epcv.run.finish.squash import squash_branch
    from epcv.server.connection import without_a_server

    if not change.git.commit_id(f"refs/heads/{squash_branch(change.name)}"):
        return
    with without_a_server():
        from epcv.tasks.finish import finish_change

    result = finish_change(change, config, squash=True, tell=warn)
    say(f"The squash is {result.commit[:10]} on {result.branch}.")
