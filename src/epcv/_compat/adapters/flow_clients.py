"""The released functions of `epcv.flows` that took or gave the thin client."""

from uuid import UUID

from epcv._compat.adapters.team import server_of
from epcv.errors import ServiceError
from epcv.flows import artifacts, worker
from epcv.flows.prefect_link import Link
from epcv.server.api import Api
from epcv.server.connection import find


def server() -> Api:
    connection = find()
    if not connection:
        raise ServiceError("The Prefect server has gone.")
    return Api(connection)


def _api_of(link: Link) -> Api:
    return Api(link.server.connection)


link_api = property(_api_of)


def create_artifact(api: Api, flow_run_id: str, key: str, description: str, markdown: str) -> str:
    return str(artifacts.create_markdown(server_of(api), UUID(flow_run_id), key, description, markdown))


def ensure_pool(api: Api, name: str, agent_calls: int | None = None) -> int:
    return worker.ensure_pool(server_of(api), name, agent_calls)
