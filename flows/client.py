"""How flows call the Prefect server: with Prefect's own client, whose failures become epcv's errors."""

import contextlib
import json
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar
from uuid import UUID

import httpx
from prefect import State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound

from epcv.errors import ServiceError
from epcv.flows.prefect_internals import client_retries
from epcv.proxies import REQUEST_ERRORS
from epcv.server import api
from epcv.server.address import Connection
from epcv.server.connection import find
from epcv.server.prefect_internals import answer_keys

T = TypeVar("T")
UNFINISHED = [StateType(name) for name in api.UNFINISHED]
UNKNOWN_RUN = "Prefect no longer knows this run: it was deleted, or the database was lost."
# Prefect's client waits 2, 4, 8… seconds before each retry, and cannot be interrupted meanwhile.
RETRIES = 3
FEW_RETRIES = 1
"""For a call that the run can do without, and that must not hold it up while the server is away."""


class Server:
    """A Prefect server: its addresses, and a client for it. Threads may share one."""

    def __init__(self, connection: Connection, client: SyncPrefectClient, retries: int = RETRIES) -> None:
        self.connection = connection
        self._client = client
        self._retries = retries

    def with_retries(self, retries: int) -> "Server":
        """Return the same server and client, with another limit on retries."""
        return Server(self.connection, self._client, retries)

    @contextlib.contextmanager
    def client(self) -> Iterator[SyncPrefectClient]:
        """Yield Prefect's client. A failed call that the block does not handle becomes a ServiceError."""
        try:
            with client_retries(self._retries):
                yield self._client
        except (ObjectNotFound, ObjectAlreadyExists) as error:
            raise self._service_error(error.http_exc) from error
        except (httpx.HTTPStatusError, json.JSONDecodeError, *REQUEST_ERRORS) as error:
            raise self._service_error(error) from error

    def flow_run(self, flow_run_id: UUID | str | None) -> FlowRun | None:
        """Return the flow run, or None if the server does not know it."""
        uuid = _as_uuid(flow_run_id)
        if not uuid:
            return None
        with self.client() as client:
            try:
                return client.read_flow_run(uuid)
            except ObjectNotFound:
                return None

    def flow_runs(self, criteria: filters.FlowRunFilter, pool: str | None = None) -> list[FlowRun]:
        """Return every flow run that meets the criteria, in one work pool or in any."""
        in_pool = None
        if pool:
            in_pool = filters.WorkPoolFilter(name=filters.WorkPoolFilterName(any_=[pool]))
        with self.client() as client:
            read = partial(client.read_flow_runs, flow_run_filter=criteria, work_pool_filter=in_pool)
            return all_pages(partial(read, sort=FlowRunSort.ID_DESC))

    def run_input(self, flow_run_id: UUID | str | None, key: str) -> Any:
        """Return the JSON value that a flow run holds under a key, or None."""
        uuid = _as_uuid(flow_run_id)
        if not uuid:
            return None
        try:
            with self.client() as client:
                return json.loads(client.read_flow_run_input(uuid, key))
        except api.Rejected as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    def gate_input(self, flow_run_id: UUID | str | None, key: str) -> dict[str, Any] | None:
        """Return the answer that Prefect holds for a pause key, if any."""
        for input_key in answer_keys(key):
            answer = self.run_input(flow_run_id, input_key)
            if isinstance(answer, dict):
                return answer
        return None

    def answered_at(self, flow_run_id: UUID | str | None, key: str) -> datetime | None:
        """Return when Prefect was given the answer for a pause key."""
        with self.client() as client:
            for input_key in answer_keys(key):
                for found in client.filter_flow_run_input(UUID(str(flow_run_id)), input_key, 1, set()):
                    return found.created
        return None

    def resume(self, flow_run_id: UUID | str | None, run_input: dict[str, Any]) -> None:
        """Ask Prefect to resume the run, if it is paused. Prefect declines until the run has saved its form."""
        run = self.flow_run(flow_run_id)
        if run and run.state_type == StateType.PAUSED:
            with self.client() as client:
                client.resume_flow_run(run.id, run_input)

    def end_run(self, flow_run_id: UUID | str, ending: Callable[..., State[Any]], message: str) -> None:
        """Force the run, its subflows and their task runs into `Crashed` or `Cancelled`, unless they have ended."""
        run = self.flow_run(flow_run_id)
        if not run:
            return
        subflows = filters.FlowRunFilter(
            parent_flow_run_id=filters.FlowRunFilterParentFlowRunId(any_=[run.id]), state=in_states(UNFINISHED)
        )
        for subflow in self.flow_runs(subflows):
            self.end_run(subflow.id, ending, message)
        tasks = filters.TaskRunFilter(
            flow_run_id=filters.TaskRunFilterFlowRunId(any_=[run.id]),
            state=filters.TaskRunFilterState(type=filters.TaskRunFilterStateType(any_=UNFINISHED)),
        )
        with self.client() as client:
            for task in all_pages(partial(client.read_task_runs, task_run_filter=tasks)):
                client.set_task_run_state(task.id, ending(message=message), force=True)
            if not has_ended(run):
                client.set_flow_run_state(run.id, ending(message=message), force=True)

    def _service_error(self, error: Exception) -> ServiceError:
        if isinstance(error, httpx.HTTPStatusError):
            return api.rejected(self.connection, f"{error.request.method} {error.request.url.path}", error.response)
        return api.unreachable(self.connection, error)


@contextlib.contextmanager
def open_server(connection: Connection | None = None, *, timeout: float = 30) -> Iterator[Server]:
    """Yield the server that Prefect's settings name. A caller that has its `connection` spares the search for it."""
    connection = connection or find()
    if not connection:
        raise ServiceError("The Prefect server has gone.")
    timeouts = httpx.Timeout(timeout, connect=min(timeout, 10))
    with get_client(httpx_settings={"timeout": timeouts}, sync_client=True) as client:
        yield Server(connection, client)


def all_pages(read: Callable[..., list[T]]) -> list[T]:
    """Call one of the client's `read_…` methods for page after page, and return all that it finds."""
    found: list[T] = []
    while True:
        page = read(offset=len(found), limit=api.PAGE_SIZE)
        found += page
        if len(page) < api.PAGE_SIZE:
            return found


def in_states(types: list[StateType]) -> filters.FlowRunFilterState:
    """Return the filter for flow runs whose state has one of these types."""
    return filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=types))


def has_ended(run: FlowRun) -> bool:
    return run.state is not None and run.state.is_final()


def _as_uuid(flow_run_id: UUID | str | None) -> UUID | None:
    """Return None for what is no id, as in a state file that was edited."""
    try:
        return UUID(str(flow_run_id))
    except ValueError:
        return None
