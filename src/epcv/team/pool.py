"""A work pool's deployments and runs, as commands read and start them through the thin client.

Flows have `epcv.flows.pool_runs`, which uses Prefect's own client.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

from epcv.errors import Refused
from epcv.server.api import FINAL, UNFINISHED, Api, is_on_a_schedule
from epcv.team.naming import Place

Kind = Literal["change", "batch", "nightly", "watch"]
Found = dict[str, Any]
"""A deployment or a flow run, as the REST API gives it."""
TAG = "epcv"


def pool_name(name: str) -> str:
    """Return the name of a repository's own pool."""
    return f"epcv-{name}"


def change_tag(change: str) -> str:
    """Return the tag of a change's flow runs."""
    return f"change:{change}"


def deployments(api: Api, kind: Kind) -> list[Found]:
    """Return every deployment of one of epcv's flows."""
    return api.read_all("deployments", {"flows": {"name": {"any_": [f"epcv-{kind}"]}}})


def read_deployment(api: Api, deployment_id: object) -> Found:
    deployment: Found = api.request("GET", f"/deployments/{deployment_id}")
    return deployment


def serving(api: Api, kind: Kind, place: Place) -> list[Found]:
    """Return the deployments made for this repository; failing that, those of prefect.yaml, which take any."""
    known = deployments(api, kind)
    own = [item for item in known if any(place.is_meant_by(repository) for repository in _repositories(item))]
    # A nightly run visits only the repositories that it lists.
    if own or kind == "nightly":
        return own
    return [item for item in known if not _repositories(item)]


def require_deployment(api: Api, kind: Kind, place: Place) -> Found:
    """Return a deployment that serves this repository, or refuse."""
    found = serving(api, kind, place)
    if not found:
        raise Refused(f"{place.url} is not deployed on {api.connection.name}. First: epcv deploy")
    return found[0]


def has_worker(api: Api, pool: str) -> bool:
    """Return whether any worker of the pool is online."""
    workers = api.request("POST", f"/work_pools/{pool}/workers/filter", {})
    return any(worker["status"] == "ONLINE" for worker in workers)


def submit(
    api: Api, deployment_id: str, name: str, parameters: Mapping[str, Any], tags: Iterable[str], **more: object
) -> Found:
    """Start a run of a deployment. `more` holds further fields of the request."""
    request = {"name": name, "parameters": dict(parameters), "tags": sorted({TAG, *tags}), **more}
    run: Found = api.request("POST", f"/deployments/{deployment_id}/create_flow_run", request)
    return run


def runs(api: Api, tags: Iterable[str], states: Iterable[str] = (), **criteria: object) -> list[Found]:
    """Return the runs of deployments that have all the tags and one of the states. That leaves their subflows out."""
    wanted = {"tags": {"all_": list(tags)}, "deployment_id": {"is_null_": False}}
    if states:
        wanted["state"] = {"type": {"any_": list(states)}}
    return api.read_all("flow_runs", {"flow_runs": wanted, "sort": "ID_DESC", **criteria})


def runs_of(api: Api, change: str, place: Place) -> list[Found]:
    """Return a change's unfinished runs, whether or not they have claimed it yet."""
    found = runs(api, [change_tag(change)], UNFINISHED)
    return [run for run in found if place.is_meant_by(run["parameters"].get("repository") or "")]


def next_start(api: Api, deployment: Found) -> datetime | None:
    """Return when a deployment's schedules next start it."""
    if not is_on_a_schedule(deployment):
        return None
    # The server's scheduler may not have reached a new deployment yet. Asking twice makes no run twice.
    api.request("POST", f"/deployments/{deployment['id']}/schedule", {})
    scheduled = runs(api, ["auto-scheduled"], ["SCHEDULED"], deployments={"id": {"any_": [deployment["id"]]}})
    starts = [datetime.fromisoformat(run["expected_start_time"]) for run in scheduled if not run["run_count"]]
    return min(starts, default=None)


def has_ended(run: Found | None) -> bool:
    """Return whether a run is in a final state. One that Prefect does not know has ended too."""
    return not run or run["state_type"] in FINAL


def _repositories(deployment: Found) -> list[str]:
    """Return the repositories that a deployment's parameters name."""
    parameters = deployment["parameters"]
    named = [parameters.get("repository"), *(parameters.get("repositories") or ())]
    return [repository for repository in named if repository]
