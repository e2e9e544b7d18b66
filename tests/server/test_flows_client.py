"""Prefect's own client, as flows use it, against a server that fails."""

import uuid

import httpx
import pytest

from epcv.errors import ServiceError
from epcv.server.address import Connection
from epcv.server.api import Rejected
from epcv.server.connection import without_a_server

CONNECTION = Connection("http://me:hunter2@127.0.0.1:5000/api", "http://127.0.0.1:5000")


@pytest.fixture
def answering(private_environment):
    with without_a_server():
        from prefect.client.orchestration import SyncPrefectClient

        from epcv.flows.client import Server

        def answering(handler):
            client = SyncPrefectClient(CONNECTION.api_url, httpx_settings={"transport": httpx.MockTransport(handler)})
            return Server(CONNECTION, client, retries=0)

        yield answering


def refuse_to_connect(request):
    raise httpx.ConnectError("Connection refused")


@pytest.mark.parametrize(
    ("handler", "words"),
    [
        (refuse_to_connect, "cannot be reached: Connection refused"),
        (lambda _: httpx.Response(500, text="Broken"), "with 500 Broken"),
        (lambda _: httpx.Response(200, text="<html>"), "Prefect at http://127.0.0.1:5000/api"),
    ],
)
def test_a_failed_call_is_a_service_error_without_the_password(answering, handler, words):
    with pytest.raises(ServiceError, match=words) as failure:
        answering(handler).flow_run(uuid.uuid4())
    assert "hunter2" not in str(failure.value)


def test_what_is_missing_is_none_when_read_and_an_error_when_changed(answering):
    server = answering(lambda _: httpx.Response(404))
    for flow_run_id in (uuid.uuid4(), "not an id", None):
        assert server.flow_run(flow_run_id) is None
        assert server.gate_input(flow_run_id, "plan-1") is None
    with pytest.raises(Rejected, match="404"), server.client() as client:
        client.delete_flow_run(uuid.uuid4())
