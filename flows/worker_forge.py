"""A worker's dealings with the forge: its credentials, and handing a new pull request to the watch flow."""

import contextlib
import os
from collections.abc import Iterator

from prefect.client.schemas.objects import FlowRun

from epcv.flows import pool_runs
from epcv.flows.client import Server
from epcv.team.pool import change_tag

WATCHING = "Watching"
"""The state of a watch run between two polls."""
_FORGE_TOKENS = ("GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN")


@contextlib.contextmanager
def forge_credentials() -> Iterator[None]:
    """Let the git token serve as the forge's, unless that has its own. No agent, check or hook may run meanwhile."""
    token = os.environ.get("EPCV_GIT_TOKEN")
    lent = [variable for variable in _FORGE_TOKENS if token and variable not in os.environ]
    os.environ.update(dict.fromkeys(lent, token or ""))
    try:
        yield
    finally:
        for variable in lent:
            del os.environ[variable]


def hand_to_watch(server: Server, opener: FlowRun, repository: str, change: str) -> FlowRun | None:
    """Start a run that follows the request which `opener` has opened. Return None if its pool has no such flow."""
    deployment = pool_runs.deployment_beside(server, opener, "watch")
    if not deployment:
        return None
    parameters = {"repository": repository, "change": change}
    return pool_runs.submit(server, deployment, change, parameters, [change_tag(change)], once=f"watch-{opener.id}")
