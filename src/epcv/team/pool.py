"""Deployments and their runs, as Prefect's REST API has them."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from epcv.errors import Refused
from epcv.server.api import FINAL, Api
from epcv.team.naming import Place

Kind = Literal["change", "batch", "nightly"]
Found = dict[str, Any]
"""A deployment or a flow run."""
TAG = "epcv"
UNFINISHED = ("SCHEDULED", "PENDING", "RUNNING", "PAUSED", "CANCELLING")
_PAGE = 200


def pool_name(name: str) -> str:
    return f"epcv-{name}"


def change_tag(change: str) -> str:
    return f"change:{change}"


def listed(api: Api, path: str, criteria: Mapping[str, Any]) -> list[Found]:
    found: list[Found] = []
    while True:
        page = api.request("POST", f"/{path}/filter", {**criteria, "offset": len(found), "limit": _PAGE})
        found += page
        if len(page) < _PAGE:
            return found


def deployments(api: Api, kind: Kind) -> list[Found]:
    return listed(api, "deployments", {"flows": {"name": {"any_": [f"epcv-{kind}"]}}})


def serving(api: Api, kind: Kind, place: Place) -> list[Found]:
    """Those made for this repository; failing that, those of prefect.yaml, which take any."""

    def repositories(deployment: Found) -> list[str]:
        given = deployment["parameters"]
        return list(filter(None, [given.get("repository"), *(given.get("repositories") or ())]))

    known = deployments(api, kind)
    own = [item for item in known if any(map(place.is_meant_by, repositories(item)))]
    return own or [item for item in known if kind != "nightly" and not repositories(item)]


def require_deployment(api: Api, kind: Kind, place: Place) -> Found:
    if not (found := serving(api, kind, place)):
        raise Refused(f"{place.url} is not deployed on {api.connection.name}. First: epcv deploy")
    return found[0]


def has_worker(api: Api, pool: str) -> bool:
    return any(worker["status"] == "ONLINE" for worker in api.request("POST", f"/work_pools/{pool}/workers/filter", {}))


def submit(
    api: Api, deployment_id: str, name: str, parameters: Mapping[str, Any], tags: Iterable[str], **more: object
) -> Found:
    wanted = {"name": name, "parameters": dict(parameters), "tags": sorted({TAG, *tags}), **more}
    run: Found = api.request("POST", f"/deployments/{deployment_id}/create_flow_run", wanted)
    return run


def runs(api: Api, tags: Iterable[str], states: Iterable[str] = (), **criteria: object) -> list[Found]:
    """Of deployments only, and so without their subflows."""
    wanted = {"tags": {"all_": list(tags)}, "deployment_id": {"is_null_": False}}
    if states:
        wanted["state"] = {"type": {"any_": list(states)}}
    return listed(api, "flow_runs", {"flow_runs": wanted, "sort": "ID_DESC", **criteria})


def runs_of(api: Api, change: str, place: Place) -> list[Found]:
    """The unfinished ones, whether or not they have claimed the change yet."""
    found = runs(api, [change_tag(change)], UNFINISHED)
    return [run for run in found if place.is_meant_by(run["parameters"].get("repository") or "")]


def next_start(api: Api, deployment: Found) -> datetime | None:
    """When its schedules next start it."""
    if deployment["paused"] or not any(schedule["active"] for schedule in deployment["schedules"]):
        return None
    # The server's scheduler may not have come round to a new deployment yet. Asking twice makes no run twice.
    api.request("POST", f"/deployments/{deployment['id']}/schedule", {})
    due = runs(api, ["auto-scheduled"], ["SCHEDULED"], deployments={"id": {"any_": [deployment["id"]]}})
    return min(
        (datetime.fromisoformat(run["expected_start_time"]) for run in due if not run["run_count"]), default=None
    )


def label(api: Api, flow_run_id: str, **labels: object) -> None:
    api.request("PATCH", f"/flow_runs/{flow_run_id}/labels", {f"epcv.{name}": labels[name] for name in labels})


def label_of(run: Found, name: str, default: Any = None) -> Any:
    return (run.get("labels") or {}).get(f"epcv.{name}", default)


def reschedule(api: Api, flow_run_id: str, moment: datetime, name: str, message: str, *, force: bool = False) -> bool:
    """The run keeps its id, and so its claim; any worker starts it again from the top."""
    state = {"type": "SCHEDULED", "name": name, "message": message}
    wanted = {
        "state": state | {"state_details": {"scheduled_time": moment.astimezone(UTC).isoformat()}},
        "force": force,
    }
    return bool(api.request("POST", f"/flow_runs/{flow_run_id}/set_state", wanted)["status"] == "ACCEPT")


def has_ended(run: Found | None) -> bool:
    """A run that Prefect does not know has ended too."""
    return not run or run["state_type"] in FINAL
