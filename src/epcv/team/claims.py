"""Who has a change. A run claims one by pushing a checkpoint that names it; git lets only one such push through."""

from epcv.change.state import State
from epcv.errors import Refused
from epcv.server.api import Api
from epcv.team.pool import Found, has_ended


class Claimed(Refused):
    """Another run has the change."""


def claimant(api: Api, state: State) -> Found | None:
    """Return the flow run that the state names, unless it has ended or Prefect does not know it."""
    if not state.flow_run_id:
        return None
    run = api.flow_run(state.flow_run_id)
    if has_ended(run):
        return None
    return run


def claimed(api: Api, change: str, run: Found) -> Claimed:
    """Return the error for a change that this run has."""
    return belongs_to_run(change, run["state_name"], api.connection.run_url(run["id"]))


def belongs_to_run(change: str, state_name: str, url: str) -> Claimed:
    """Return the error for a change that a run has, given the name of that run's state and its page."""
    return Claimed(
        f"{change} belongs to a run that is {state_name.lower()}: {url}\n"
        f"Wait for it, or end it with: epcv stop {change}"
    )
