"""The real embedded server. The tests share one home, and each leaves a server in it."""

import contextlib
import json
import os
import socket
import sqlite3
import stat
import subprocess
import sys
import threading
import time
import uuid
from dataclasses import replace
from pathlib import Path
from unittest import mock

import httpx
import psutil
import pytest
from typer.testing import CliRunner

from epcv.cli.commands.server import server_app
from epcv.cli.commands.ui import ui
from epcv.errors import Refused
from epcv.server import embedded, signin
from epcv.server.api import Api
from epcv.server.connection import activate, connect, find
from epcv.server.home import Home
from epcv.server.monitor import Monitor, is_needed

pytestmark = pytest.mark.slow

START = "from epcv.server.embedded import ensure; print(ensure(lambda _: None).api_url)"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home with é")
    yield folder
    with mock.patch.dict(os.environ, EPCV_HOME=str(folder)):
        embedded.stop()


@pytest.fixture
def home(private_environment, shared):
    os.environ["EPCV_HOME"] = str(shared)
    return Home()


@pytest.fixture
def api(home):
    with Api(embedded.ensure(print)) as api:
        yield api


def until(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


@contextlib.contextmanager
def flow_process(mode):
    script = Path(__file__).with_name("gated_flow.py")
    with subprocess.Popen([sys.executable, script, mode], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line.split()[1] for line in process.stdout if line.startswith("run "))
        finally:
            process.kill()


def state(api, run):
    return api.flow_run(run)["state_type"]


def new_flow(api):
    return api.request("POST", "/flows/", {"name": "made-by-a-test"})["id"]


def new_run(api, **fields):
    return api.request("POST", "/flow_runs/", {"flow_id": new_flow(api), "state": fields})["id"]


def test_commands_that_start_it_together_get_one_detached_server(home):
    starters = [subprocess.Popen([sys.executable, "-c", START], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    # Reading to the end would hang if the server had kept a starter's output.
    assert {starter.communicate(timeout=200)[0].strip() for starter in starters} == {embedded.status().api_url}
    server = psutil.Process(home.record().process.pid)
    assert (os.getsid(server.pid), server.cwd()) == (server.pid, str(home.server))
    assert not home.log.with_suffix(".old.log").exists()


def test_it_is_private(home, api, tmp_path):
    url, login = api.connection.api_url, tuple(api.connection.auth.split(":"))
    with httpx.Client(base_url=url, trust_env=False) as client:
        assert client.get("/admin/version").status_code == 401
        assert client.post("/flows/count", auth=login).status_code == 403
        preflight = {"Origin": "https://other.example", "Access-Control-Request-Method": "POST"}
        assert client.options("/flows/count", headers=preflight).status_code == 400
    assert api.request("GET", "/admin/settings")["server"]["analytics_enabled"] is False
    server = psutil.Process(home.record().process.pid)
    assert {link.laddr.ip for link in server.net_connections() if link.status == "LISTEN"} == {"127.0.0.1"}
    assert login[1] not in " ".join(server.cmdline()) + home.log.read_text()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (home.server, home.server / "server.json")] == [0o700, 0o600]


def test_status_gives_what_a_script_needs(api):
    shown = json.loads(CliRunner().invoke(server_app, ["status", "--json"]).stdout)
    server = api.connection
    assert shown == {"running": True, "api_url": server.api_url, "ui_url": server.ui_url, "auth": server.auth}
    activate(server)
    assert find() == server


def test_ui_signs_the_browser_in_from_a_private_file(api, capsys):
    os.environ["DISPLAY"] = ":0"
    with (
        mock.patch("webbrowser.open") as browser,
        mock.patch("epcv.cli.commands.ui._browser_reads_files", lambda: True),
    ):
        ui()
    page = signin.write_page(api.connection)
    assert browser.call_args.args == (page.as_uri(),)
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert api.connection.auth in capsys.readouterr().out
    with httpx.Client(base_url=api.connection.ui_url, trust_env=False) as client:
        assert "prefect-password" in client.post(signin.PATH, content=f"auth={api.connection.auth}\r\n").text
        assert client.post(signin.PATH, content="auth=epcv:wrong").status_code == 403
        assert client.get(signin.PATH).status_code == 403
        assert "<script" in client.get("/v2/runs", headers={"Accept": "text/html"}).text


def test_as_a_users_server_it_is_named_and_its_dead_runs_are_ended(api, tmp_path):
    os.environ.update(EPCV_HOME=str(tmp_path / "other"), PREFECT_API_URL=api.connection.api_url)
    with pytest.raises(Refused, match="PREFECT_API_AUTH_STRING"):
        connect(say=print)
    os.environ["PREFECT_API_AUTH_STRING"] = api.connection.auth
    run, said = new_run(api, type="RUNNING"), []
    subprocess.run([sys.executable, "-c", f"from epcv.server.runs import *; register_run('{run}')"], check=True)
    assert not connect(say=said.append).embedded
    assert said == [f"Using the Prefect server at {api.connection.api_url} (from the environment)."]
    assert state(api, run) == "CRASHED"


def test_unknown_and_ended_runs_are_left_alone(api):
    assert api.flow_run(uuid.uuid4()) is api.flow_run("not an id") is api.gate_input(uuid.uuid4(), "plan-1") is None
    assert not api.resume(uuid.uuid4(), {})
    done = new_run(api, type="COMPLETED")
    api.end_run(done, "CANCELLED", "Too late")
    assert not api.resume(done, {})
    assert state(api, done) == "COMPLETED"


def test_a_killed_run_crashes_with_its_subflow_and_tasks(api, tmp_path):
    def states(kind):
        found = api.request("POST", f"/{kind}/filter", {"flows": {"name": {"any_": ["outer", "inner"]}}})
        return [item["state_type"] for item in found]

    with flow_process("hang"):
        until(lambda: states("task_runs") == ["RUNNING"] * 2)
    until(lambda: states("flow_runs") == ["CRASHED"] * 2)
    assert states("task_runs") == ["CRASHED"] * 2
    assert not (tmp_path / ".prefect").exists()


def test_a_gate_outlives_its_process_and_keeps_the_answer(home, api):
    with flow_process("gate") as (_, run):
        until(
            lambda: (
                api.flow_run(run)["state_type"] == "PAUSED"
                and api.request("POST", f"/flow_runs/{run}/input/filter", {"prefix": "paused"})
            )
        )
    time.sleep(3)
    assert (state(api, run), api.gate_input(run, "plan-1")) == ("PAUSED", None)
    assert is_needed(home, api)
    assert not api.resume(run, {"wrong": "form"})
    assert api.resume(run, {"decision": "approve"})
    until(lambda: state(api, run) == "CRASHED")
    assert api.gate_input(run, "plan-1") == {"decision": "approve"}


def test_a_run_handed_to_a_worker_is_not_crashed(home, api):
    deployment = api.request("POST", "/deployments/", {"name": "handed-on", "flow_id": new_flow(api)})["id"]
    run = api.request("POST", f"/deployments/{deployment}/create_flow_run", {"state": {"type": "PENDING"}})["id"]
    subprocess.run([sys.executable, "-c", f"from epcv.server.runs import *; register_run('{run}')"], check=True)
    until(lambda: not (home.runs / f"{run}.json").exists())
    assert state(api, run) == "PENDING"
    api.end_run(run, "CANCELLED", "Over")


def test_it_stops_only_when_long_unused(home, api):
    def may_stop():
        os.utime(home.last_use, (0, time.time() - 31 * 60))
        return Monitor(home, api).may_stop()

    assert not Monitor(home, api).may_stop()
    assert may_stop()

    schedule = {"schedules": [{"schedule": {"cron": "0 3 1 1 *"}}], "name": "yearly", "flow_id": new_flow(api)}
    deployment = api.request("POST", "/deployments/", schedule)["id"]
    assert not may_stop()
    api.request("DELETE", f"/deployments/{deployment}")

    api.request("POST", "/work_pools/", {"name": "pool", "type": "process"})
    until(may_stop)
    api.request("POST", "/work_pools/pool/workers/heartbeat", {"name": "worker"})
    assert not may_stop()
    api.request("DELETE", "/work_pools/pool")


def test_another_version_is_replaced_when_idle_and_a_flow_rides_out_a_restart(home, api):
    with flow_process("gate") as (process, run):
        until(lambda: state(api, run) == "PAUSED")
        home.save(first := replace(home.record(), version="epcv 0.0.1"))
        embedded.ensure(print)
        assert home.record() == first
        assert embedded.stop() and not first.process.alive()
        assert embedded.ensure(print) == first.connection
        assert api.resume(run, {"decision": "revise"})
        assert "answer revise" in process.communicate(timeout=90)[0]

    second = replace(home.record(), version="epcv 0.0.1")
    home.save(second)
    assert embedded.ensure(print) == second.connection
    assert not second.process.alive()
    assert state(api, run) == "COMPLETED"


def test_a_damaged_database_and_a_taken_port_give_a_new_server(home, api):
    embedded.stop()
    for path in home.prefect.glob("prefect.db*"):
        path.write_bytes(b"not a database" * 1000)
    with socket.create_server(("127.0.0.1", home.record().port)), Api(embedded.ensure(print)) as fresh:
        assert fresh.connection.api_url != api.connection.api_url
        assert fresh.request("POST", "/flow_runs/count") == 0
        assert fresh.request("GET", "/block_types/slug/secret")["name"] == "Secret"
    assert (home.prefect / "unreadable-prefect.db").exists()


def test_a_database_from_a_newer_prefect_is_set_aside(home, api):
    new_run(api, type="COMPLETED")
    embedded.stop()
    with contextlib.closing(sqlite3.connect(home.database)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'from-the-future'")
    with Api(embedded.ensure(print)) as fresh:
        assert fresh.request("POST", "/flow_runs/count") == 0


def test_a_server_whose_record_is_lost_ends_by_itself(home, api):
    process = home.record().process
    (home.server / "server.json").unlink()
    until(lambda: not process.alive())
    assert "Stopping" in home.log.read_text()


def test_a_run_is_started_from_a_form_while_others_keep_writing(api):
    flow = api.request("POST", "/flows/", {"name": "busy"})
    deployment = api.request("POST", "/deployments/", {"name": "busy", "flow_id": flow["id"]})
    begun, ended = threading.Event(), threading.Event()

    def write():
        with contextlib.closing(sqlite3.connect(Home().database, timeout=60, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            while not ended.wait(0.0005):
                database.execute("UPDATE flow SET name = ? WHERE id = ?", (uuid.uuid4().hex, flow["id"]))
                begun.set()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        assert begun.wait(60)
        # As the UI does, this asks only once.
        with mock.patch("epcv.server.api._BUSY", ()):
            runs = [api.request("POST", f"/deployments/{deployment['id']}/create_flow_run", {}) for _ in range(5)]
    finally:
        ended.set()
        writer.join()
    assert [run["state_type"] for run in runs] == ["SCHEDULED"] * 5
    for run in runs:
        api.request("DELETE", f"/flow_runs/{run['id']}")
