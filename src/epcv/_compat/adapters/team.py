"""The released functions of `epcv.team` that only flows used. They took the thin client, and runs as plain JSON."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun

from epcv.change.state import State
from epcv.flows import pool_runs, slots, supervisor
from epcv.flows.client import Server
from epcv.server.api import Api
from epcv.team import claims
from epcv.team.pool import Found
from epcv.workspace.process.runner import Runner


def server_of(api: Api) -> Server:
    """Return the thin client's server with a client of Prefect's, whatever Prefect's settings name."""
    connection = api.connection
    client = SyncPrefectClient(
        connection.api_url,
        auth_string=connection.auth,
        api_key=connection.api_key,
        # Each call closes its connection, since nobody closes this client.
        httpx_settings={"trust_env": not connection.loopback, "headers": {"Connection": "close"}},
    )
    return Server(connection, client)


def require_unclaimed(api: Api, state: State, but_by: str | None = None) -> None:
    run = claims.claimant(api, state)
    if run and run["id"] != but_by:
        raise claims.claimed(api, state.change, run)


def listed(api: Api, path: str, criteria: Mapping[str, Any]) -> list[Found]:
    return api.read_all(path, criteria)


def label(api: Api, flow_run_id: str, **labels: pool_runs.Label) -> None:
    pool_runs.label(server_of(api), UUID(flow_run_id), **labels)


def label_of(run: Found, name: str, default: Any = None) -> Any:
    return (run.get("labels") or {}).get(f"epcv.{name}", default)


def reschedule(api: Api, flow_run_id: str, moment: datetime, name: str, message: str, *, force: bool = False) -> bool:
    return pool_runs.reschedule(server_of(api), UUID(flow_run_id), moment, name, message, force=force)


def set_limit(api: Api, pool: str, calls: int | None, default: int) -> int:
    return slots.set_limit(server_of(api), pool, calls, default)


@contextlib.contextmanager
def agent_slot(
    api: Api, pool: str, check: Callable[[], None], runner: Runner, say: Callable[[str], None]
) -> Iterator[None]:
    with slots.agent_slot(server_of(api), pool, check, runner, say):
        yield


@contextlib.contextmanager
def beating(api: Api, flow_run_id: str) -> Iterator[None]:
    with supervisor.heartbeats(server_of(api), UUID(flow_run_id)):
        yield


def night_of(run: Found) -> str:
    return str(label_of(run, "first", run["id"]))


def is_scheduled(run: Found) -> bool:
    return bool(run["auto_scheduled"] or label_of(run, "scheduled"))


def take_up(api: Api, run: Found) -> Found | None:
    successor = supervisor.restart(server_of(api), FlowRun.model_validate(run))
    return successor.model_dump(mode="json") if successor else None


def under_way(api: Api, night: str) -> list[Found]:
    return [run.model_dump(mode="json") for run in supervisor.under_way(server_of(api), night)]


class Supervisor(supervisor.Supervisor):
    def __init__(self, api: Api, pool_name: str, silence: float, say: Callable[[str], None]) -> None:
        super().__init__(server_of(api), pool_name, silence, say)

    def look(self) -> None:
        self.check()
