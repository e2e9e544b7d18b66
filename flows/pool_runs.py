"""A work pool's flow runs, as flows start, find, label and reschedule them. Commands use `epcv.team.pool`."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import Any
from uuid import UUID

from prefect import State, runtime
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse, SetStateStatus
from prefect.states import Scheduled

from epcv.change.state import State as ChangeState
from epcv.errors import ServiceError
from epcv.flows.client import UNFINISHED, UNKNOWN_RUN, Server, all_pages, has_ended, in_states
from epcv.server.api import Rejected
from epcv.team.claims import Claimed, belongs_to_run
from epcv.team.naming import Place
from epcv.team.pool import TAG, Kind, change_tag

Label = bool | int | float | str


def this_run(server: Server) -> FlowRun:
    """Return the flow run that this code runs in, as the server has it now."""
    run = server.flow_run(runtime.flow_run.id)
    if not run:
        raise ServiceError(UNKNOWN_RUN)
    return run


def deployments(server: Server, kind: Kind) -> list[DeploymentResponse]:
    """Return every deployment of one of epcv's flows."""
    of_flow = filters.FlowFilter(name=filters.FlowFilterName(any_=[f"epcv-{kind}"]))
    with server.client() as client:
        return all_pages(partial(client.read_deployments, flow_filter=of_flow))


def deployment_beside(server: Server, run: FlowRun, kind: Kind) -> UUID | None:
    """Return the deployment of a flow that was made with this run's own; failing that, any in its pool."""
    in_pool = [item for item in deployments(server, kind) if item.work_pool_name == run.work_pool_name]
    for deployment in in_pool:
        if deployment.name == runtime.deployment.name:
            return deployment.id
    return in_pool[0].id if in_pool else None


def submit(
    server: Server,
    deployment_id: UUID,
    name: str,
    parameters: dict[str, Any],
    tags: Iterable[str],
    *,
    once: str,
    labels: Mapping[str, Label] | None = None,
) -> FlowRun:
    """Start a run of a deployment. If one was started with the same key `once`, return that instead."""
    with server.client() as client:
        return client.create_flow_run_from_deployment(
            deployment_id,
            name=name,
            parameters=parameters,
            tags=sorted({TAG, *tags}),
            idempotency_key=once,
            labels=_prefixed(labels or {}),
        )


def tagged(
    server: Server, tag: str, state: filters.FlowRunFilterState | None, pool: str | None = None
) -> list[FlowRun]:
    """Return the runs of deployments that have the tag and the state. That leaves their subflows out."""
    criteria = filters.FlowRunFilter(
        tags=filters.FlowRunFilterTags(all_=[tag]),
        deployment_id=filters.FlowRunFilterDeploymentId(is_null_=False),
        state=state,
    )
    return server.flow_runs(criteria, pool)


def runs_of(server: Server, change: str, place: Place) -> list[FlowRun]:
    """Return a change's unfinished runs, whether or not they have claimed it yet."""
    runs = tagged(server, change_tag(change), in_states(UNFINISHED))
    return [run for run in runs if place.is_meant_by(run.parameters.get("repository") or "")]


def require_unclaimed(server: Server, state: ChangeState, but_by: UUID | None = None) -> None:
    """Raise Claimed if the state names a flow run, other than `but_by`, that Prefect knows and that has not ended."""
    run = server.flow_run(state.flow_run_id)
    if run and run.id != but_by and not has_ended(run):
        raise claimed(server, state.change, run)


def claimed(server: Server, change: str, run: FlowRun) -> Claimed:
    """Return the error for a change that this run has."""
    return belongs_to_run(change, str(run.state_name), server.connection.run_url(run.id))


def label(server: Server, flow_run_id: UUID, **labels: Label) -> None:
    """Set some of epcv's labels on a run."""
    with server.client() as client:
        client.update_flow_run_labels(flow_run_id, _prefixed(labels))


def label_of(run: FlowRun, name: str, default: Any = None) -> Any:
    """Return one of epcv's labels of a run."""
    return run.labels.get(f"epcv.{name}", default)


def repositories_of(run: FlowRun) -> list[str]:
    """Return the repositories that a run's parameters name."""
    named = [run.parameters.get("repository"), *(run.parameters.get("repositories") or ())]
    return [repository for repository in named if repository]


def is_first_to(server: Server, flow_run_id: UUID, action: str) -> bool:
    """Return True to only one of all the processes that ask to do `action` about this run."""
    try:
        with server.client() as client:
            client.create_flow_run_input(flow_run_id, f"epcv-{action}", "true")
    except Rejected as error:
        if error.status != HTTPStatus.CONFLICT:
            raise
        return False
    return True


def reschedule(
    server: Server, flow_run_id: UUID, moment: datetime, name: str, message: str, *, force: bool = False
) -> bool:
    """Put a run back in the pool, in a state of that name, and return whether Prefect accepted it.

    The run keeps its id, and so its claim. Any worker starts it again from the top.
    """
    state: State[None] = Scheduled(scheduled_time=moment.astimezone(UTC), name=name, message=message)
    with server.client() as client:
        return client.set_flow_run_state(flow_run_id, state, force=force).status == SetStateStatus.ACCEPT


def _prefixed(labels: Mapping[str, Label]) -> dict[str, Label]:
    return {f"epcv.{name}": value for name, value in labels.items()}
