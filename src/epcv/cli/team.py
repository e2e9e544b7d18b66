"""`epcv deploy`, `worker` and `queue`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from epcv.cli import arguments as arg
from epcv.cli.output import say, warn

Pool = Annotated[str | None, Option("--pool", metavar="NAME", help="The work pool. Unset: this repository's own.")]


def deploy(
    cron: Annotated[
        str | None, Option(metavar="WHEN", help="The nightly schedule, or `off`. At first: 0 2 * * *")
    ] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Of the schedule. At first: this machine's.")] = None,
    secret: Annotated[
        list[str] | None, Option(metavar="VARIABLE", help="Store this environment variable for workers. Repeatable.")
    ] = None,
    pool: Pool = None,
    agent_calls: Annotated[int | None, Option(min=1, help="Agent calls at once, in the pool. At first: 4.")] = None,
    hours: Annotated[float | None, Option(min=0.01, help="How long a night may last. At first: 6.")] = None,
    dollars: Annotated[float | None, Option(min=0, help="What one change may cost in a night. 0: no limit.")] = None,
    tokens: Annotated[int | None, Option(min=0, help="The same, in tokens.")] = None,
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
    night = {"hours": hours, "dollars": dollars, "tokens": tokens, "pull_requests": pr}
    given = {name: value for name, value in night.items() if value is not None}
    wishes = DeployOptions(cron, timezone, secret or [], pool, agent_calls, given, url, base)
    wishes.check()
    with prefect(local) as api:
        from epcv.flows.deploy import deploy_repository

        deploy_repository(api, git, config, wishes, say, warn)


def worker(
    pool: Pool = None,
    limit: Annotated[int, Option(min=1, help="Changes that this worker runs at once.")] = 2,
    name: Annotated[str | None, Option(help="As the UI shows it. Unset: this machine's name and a number.")] = None,
    dead_after: Annotated[int, Option(metavar="SECONDS", min=30, help="A run that is silent so long has died.")] = 120,
    local: arg.Local = False,
) -> None:
    """Run the pool's changes on this machine, until stopped. Whoever can start a run can run commands here."""
    from epcv.cli.submit import prefect
    from epcv.errors import Refused
    from epcv.folders import data_folder, require_writable
    from epcv.proxies import http_client
    from epcv.run.steering import config_or_defaults
    from epcv.team.naming import Place
    from epcv.team.pool import require_deployment
    from epcv.workspace.git.commands import Git

    git = Git.find(Path.cwd())
    if not (pool or git):
        raise Refused("Outside a repository, name the pool that `epcv deploy` printed: epcv worker --pool NAME")
    require_writable(data_folder(), "a worker's clones")
    # Each run is a process of Prefect's own, whose client reads the proxy variables.
    http_client().close()
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "3")
    with prefect(local) as api:
        from epcv.flows.worker import run_worker

        if git and not pool:
            pool = require_deployment(api, "change", Place.of(git, config_or_defaults(git.root)))["work_pool_name"]
        run_worker(api, str(pool), name, limit, dead_after, say)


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
    (dequeue if remove else enqueue)(found, load_config(found.git.root), local)
