"""A worker's dealings with the forge: its credentials, and opening a pull request."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

from prefect import State
from prefect.client.schemas.objects import FlowRun
from prefect.states import Completed, Failed

from epcv.config.model import Config
from epcv.errors import EpcvError
from epcv.flows import pool_runs, supervisor
from epcv.flows.client import Server
from epcv.flows.night_budget import tags_for_watch
from epcv.flows.parameters import Parameters
from epcv.run.display import Display
from epcv.run.lookup.locate import Change
from epcv.tasks.finish import finish_change
from epcv.team.pool import change_tag
from epcv.text import one_line
from epcv.workspace.masking import mask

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


@dataclass(frozen=True)
class RequestOpener:
    """Opens the pull request of a flow run's change. A night's is then handed to the watch flow."""

    server: Server
    flow_run: FlowRun
    parameters: Parameters
    display: Display

    def open(self, change: Change, config: Config) -> State[None]:
        """Open or update the request, and return the state in which that ends the flow run."""
        try:
            # The run has just verified the tip, and no check is to see the token.
            with forge_credentials():
                result = finish_change(change, config, pr=True, hooks=False, verify=False, tell=self.display.warn)
        except EpcvError as error:
            message = f"{change.name} has no tasks left, but has no pull request. {mask(str(error))}"
            return Failed(name="NoPullRequest", message=one_line(message, 1000))
        if self.parameters.queued_only and result.request and result.request.state == "open":
            self._hand_to_watch(change.name)
        address = result.request.url if result.request else change.branch
        standing = "done" if result.complete else "a draft"
        return Completed(message=f"{change.name} is {standing}: {address}")

    def _hand_to_watch(self, change: str) -> None:
        """Start a run that follows the request within this run's limits. A restart of this run starts no second one."""
        deployment = pool_runs.deployment_beside(self.server, self.flow_run, "watch")
        if not deployment:
            self.display.warn("Nothing follows its pull request: this pool has no epcv-watch. Run epcv deploy again.")
            return
        parameters = {
            "repository": self.parameters.repository,
            "change": change,
            "dollars": self.parameters.dollars,
            "tokens": self.parameters.tokens,
        }
        tags = [change_tag(change), *tags_for_watch(self.flow_run)]
        key = f"watch-{supervisor.first_id(self.flow_run)}"
        watch = pool_runs.submit(self.server, deployment, change, parameters, tags, once=key)
        self.display.say(f"Its pull request is followed by {self.server.connection.run_url(watch.id)}")
