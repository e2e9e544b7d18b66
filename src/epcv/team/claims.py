"""Who has a change. A run claims one by pushing a checkpoint that names it; git lets only one such push through."""

from epcv.change.state import State
from epcv.errors import Refused
from epcv.server.api import Api
from epcv.team.pool import Found, has_ended


class Claimed(Refused):
    pass


def claimant(api: Api, state: State) -> Found | None:
    """The flow run that the state names, unless it has ended or Prefect does not know it."""
    run = api.flow_run(state.flow_run_id) if state.flow_run_id else None
    return None if has_ended(run) else run


def claimed(api: Api, change: str, run: Found) -> Claimed:
    return Claimed(
        f"{change} belongs to a run that is {run['state_name'].lower()}: {api.connection.run_url(run['id'])}\n"
        f"Wait for it, or end it with: epcv stop {change}"
    )


def require_unclaimed(api: Api, state: State, but_by: str | None = None) -> None:
    if (run := claimant(api, state)) and run["id"] != but_by:
        raise claimed(api, state.change, run)
