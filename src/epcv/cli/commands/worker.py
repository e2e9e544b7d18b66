"""`epcv worker`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.cli.output import say


def worker(
    pool: arg.Pool = None,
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
