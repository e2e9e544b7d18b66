"""Heartbeats and the search for dead runs, on a clock that the test moves and a server that it can make busy."""

import json
import threading
import uuid
from types import SimpleNamespace

import httpx
import pytest
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.states import Running

from epcv.errors import ServiceError
from epcv.flows import heartbeats, supervisor
from epcv.flows.client import Server
from epcv.server.address import Connection


class Pool:
    """A server with one running run, which sends no heartbeats."""

    def __init__(self, monkeypatch):
        self.run = FlowRun(flow_id=uuid.uuid4(), state=Running(), state_type=StateType.RUNNING, name="rates")
        self.run.state_id = self.run.state.id
        self.now, self.takes_writes, self.logs, self.ended = 0, True, [], []
        monkeypatch.setattr(supervisor, "time", SimpleNamespace(monotonic=lambda: self.now))
        monkeypatch.setattr(Server, "end_run", lambda _, run, *__: self.ended.append(run))
        self.supervisor = supervisor.Supervisor(server_with(self.answer), "pool", 120, print)

    def answer(self, request):
        if request.url.path.endswith("/csrf-token"):
            return httpx.Response(422, json={"detail": "CSRF protection is disabled."})
        if request.url.path.endswith("/flow_runs/filter"):
            is_meant = "RUNNING" in json.dumps(json.loads(request.content)["flow_runs"])
            return httpx.Response(200, json=[self.run.model_dump(mode="json")] if is_meant else [])
        if request.url.path.endswith("/logs/filter"):
            return httpx.Response(200, json=self.logs[-1:])
        return httpx.Response(204 if self.takes_writes else 503, headers={"Retry-After": "0"})

    def log(self):
        entry = {"name": "run", "level": 20, "message": "Step", "timestamp": "2030-01-01T00:00:00Z"}
        self.logs.append(entry | {"id": str(uuid.uuid4())})

    def wait(self, seconds, step=5):
        for _ in range(seconds // step):
            self.now += step
            try:
                self.supervisor.check()
            except ServiceError:
                assert not self.takes_writes


def server_with(answer):
    client = SyncPrefectClient("http://server/api", httpx_settings={"transport": httpx.MockTransport(answer)})
    return Server(Connection("http://server/api", "http://server"), client)


@pytest.fixture
def pool(monkeypatch):
    return Pool(monkeypatch)


def test_a_silent_run_is_ended_on_time(pool):
    pool.log()
    pool.wait(120)
    assert pool.ended == []
    pool.wait(10)
    assert pool.ended == [pool.run.id]


def test_a_run_that_logs_is_alive_without_heartbeats(pool):
    for _ in range(20):
        pool.log()
        pool.wait(30)
    assert pool.ended == []


def test_no_run_dies_while_the_server_refuses_heartbeats(pool):
    pool.takes_writes = False
    pool.wait(600)
    pool.takes_writes = True
    pool.wait(55)
    assert pool.ended == []


def test_a_stalled_check_is_not_the_runs_silence(pool):
    pool.wait(900, step=300)
    assert pool.ended == []


def test_heartbeats_outlast_any_error_and_end_with_their_block(monkeypatch):
    monkeypatch.setattr(heartbeats, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(heartbeats, "_RETRY_SECONDS", 0.01)
    errors = [RuntimeError("unforeseen"), httpx.ReadTimeout("busy")]
    senders, arrived = set(), threading.Event()

    def answer(request):
        senders.add(threading.current_thread())
        if errors:
            raise errors.pop()
        arrived.set()
        return httpx.Response(204)

    with heartbeats.heartbeats(server_with(answer), uuid.uuid4()):
        assert arrived.wait(60)
    assert [sender.is_alive() for sender in senders] == [False]
