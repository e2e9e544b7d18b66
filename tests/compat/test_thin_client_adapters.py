"""The released functions that took the thin client still work with it, against a real server."""

import os
import uuid
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from epcv.change.state import State
from epcv.server.address import Connection
from epcv.server.api import Api
from epcv.server.connection import without_a_server
from epcv.team import claims, pool
from epcv.workspace.process.runner import Runner

pytestmark = pytest.mark.flows


@pytest.fixture
def api(project):
    project.epcv("server", "start")
    server = project.json("server", "status")
    with without_a_server(), Api(Connection(server["api_url"], server["ui_url"], server["auth"])) as api:
        yield api


@pytest.fixture
def pool_name(api):
    from epcv.flows.working import ensure_pool

    name = f"released-{uuid.uuid4().hex}"
    assert ensure_pool(api, name, 1) == 1
    yield name
    api.request("DELETE", f"/work_pools/{name}")


@pytest.fixture
def run(api, pool_name):
    flow_id = api.request("POST", "/flows/", {"name": "released"})["id"]
    deployment = {"name": pool_name, "flow_id": flow_id, "work_pool_name": pool_name}
    deployment_id = api.request("POST", "/deployments/", deployment)["id"]
    yield pool.submit(api, deployment_id, "released", {}, [f"night:{pool_name}"])
    for made in pool.runs(api, [f"night:{pool_name}"]):
        api.request("DELETE", f"/flow_runs/{made['id']}")


def test_runs_are_labelled_rescheduled_and_claimed(api, run):
    pool.label(api, run["id"], crashes=2)
    assert pool.reschedule(api, run["id"], datetime.now(UTC) + timedelta(hours=1), "Later", "Not yet.", force=True)
    (found,) = pool.listed(api, "flow_runs", {"flow_runs": {"id": {"any_": [run["id"]]}}})
    assert (found["state_name"], pool.label_of(found, "crashes")) == ("Later", 2)

    state = State.model_construct(change="rates", flow_run_id=run["id"])
    claims.require_unclaimed(api, state, but_by=run["id"])
    with pytest.raises(claims.Claimed, match="a run that is later"):
        claims.require_unclaimed(api, state)


def test_a_crashed_run_is_taken_up(api, run, pool_name):
    from epcv.team import supervisor

    with supervisor.beating(api, run["id"]):
        api.end_run(run["id"], "CRASHED", "Out of memory.")
    crashed = api.flow_run(run["id"])
    said = []
    supervisor.Supervisor(api, pool_name, 120, said.append).look()
    (successor,) = supervisor.under_way(api, pool_name)
    assert successor["id"] in said[0]
    assert supervisor.take_up(api, crashed)["id"] == successor["id"]
    assert supervisor.night_of(successor) == run["id"]
    assert not supervisor.is_scheduled(successor)


def test_an_agent_slot_is_held_and_given_back(api, pool_name):
    from epcv.team import slots

    def taken():
        return api.request("GET", f"/v2/concurrency_limits/{slots.limit_name(pool_name)}")["active_slots"]

    assert slots.set_limit(api, pool_name, None, 4) == 1
    with slots.agent_slot(api, pool_name, lambda: None, Runner(), print):
        assert taken() == 1
    assert taken() == 0


def test_an_artifact_is_made_and_the_thin_client_is_found(api, run):
    from epcv.flows.artifacts import create
    from epcv.flows.prefect_link import Link, server

    with mock.patch("prefect.events.utilities.should_emit_events", return_value=False):
        artifact = create(api, run["id"], "released", "A test's", "# Text")
    settings = {"PREFECT_API_URL": api.connection.api_url, "PREFECT_API_AUTH_STRING": api.connection.auth}
    with mock.patch.dict(os.environ, settings), server() as found, Link(found, run["id"]).api as linked:
        assert linked.request("GET", f"/artifacts/{artifact}")["data"] == "# Text"
