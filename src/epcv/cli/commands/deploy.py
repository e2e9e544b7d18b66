"""`epcv deploy`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.cli.output import say, warn


def deploy(
    cron: Annotated[
        str | None, Option(metavar="WHEN", help="The nightly schedule, or `off`. At first: 0 2 * * *")
    ] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Of the schedule. At first: this machine's.")] = None,
    secret: Annotated[
        list[str] | None, Option(metavar="VARIABLE", help="Store this environment variable for workers. Repeatable.")
    ] = None,
    pool: arg.Pool = None,
    agent_calls: Annotated[int | None, Option(min=1, help="Agent calls at once, in the pool. At first: 4.")] = None,
    hours: Annotated[float | None, Option(min=0.01, help="How long a night may last. At first: 6.")] = None,
    dollars: Annotated[float | None, Option(min=0, help="What one change may cost in a night. 0: no limit.")] = None,
    tokens: Annotated[int | None, Option(min=0, help="The same, in tokens.")] = None,
    night_dollars: Annotated[
        float | None, Option(min=0, help="What all of a night's changes may cost together. 0: no limit.")
    ] = None,
    night_tokens: Annotated[int | None, Option(min=0, help="The same, in tokens.")] = None,
    pr: Annotated[bool | None, Option("--pr/--no-pr", help="Open a pull request for what a night finishes.")] = None,
    url: Annotated[
        str | None, Option("--url", metavar="URL", help="Where workers clone from, if not as you do.")
    ] = None,
    base: Annotated[
        str | None, Option(metavar="BRANCH", help="The branch with epcv.toml. At first: the default.")
    ] = None,
    local: arg.Local = False,
) -> None:
    """Set this repository up for workers: deployments, a pool, secrets and a schedule. What is not given stays."""
    from epcv.cli.submit import prefect
    from epcv.config.load import load_config
    from epcv.team.deploy_options import DeployOptions
    from epcv.workspace.git.commands import Git

    git = Git.require(Path.cwd())
    config = load_config(git.root)
    night = {
        "hours": hours,
        "dollars": dollars,
        "tokens": tokens,
        "night_dollars": night_dollars,
        "night_tokens": night_tokens,
        "pull_requests": pr,
    }
    given = {name: value for name, value in night.items() if value is not None}
    options = DeployOptions(cron, timezone, secret or [], pool, agent_calls, given, url, base)
    options.check()
    with prefect(local) as api:
        from epcv.flows.deploy import deploy_repository

        deploy_repository(api, git, config, options, say, warn)
