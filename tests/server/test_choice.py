"""Which server is chosen, and what Prefect's client is told."""

import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import replace

import httpx
import pytest

from epcv.errors import ConfigError, Refused, ServiceError
from epcv.server import embedded
from epcv.server.connection import Connection, activate, connect, find
from epcv.server.home import Home, Identity, Record

PROFILES = """
active = "team"
[profiles.team]
PREFECT_API_URL = "https://team.example/api/"
PREFECT_API_AUTH_STRING = "admin:pw"
[profiles.cloud]
PREFECT_API_URL = "https://api.prefect.cloud/api/accounts/A/workspaces/W"
PREFECT_API_KEY = "pnu_key"
[profiles.none]
"""
OWN = Connection("http://127.0.0.1:5000/api", "http://127.0.0.1:5000", "epcv:secret", None, True)


@pytest.fixture
def profiles(tmp_path):
    (tmp_path / ".prefect").mkdir()
    (tmp_path / ".prefect/profiles.toml").write_text(PROFILES)


def test_nothing_is_found_or_written_on_a_new_machine(tmp_path):
    assert find() is None
    assert not embedded.stop()
    assert not list(tmp_path.iterdir())


def test_the_active_profile_names_the_server(profiles):
    assert find() == Connection("https://team.example/api", "https://team.example", "admin:pw", None, False)
    assert find().run_url("R") == "https://team.example/v2/runs/flow-run/R"
    assert find(local=True) is None
    os.environ["PREFECT_PROFILE"] = "none"
    assert find() is None


def test_prefect_cloud_has_its_own_addresses(profiles):
    os.environ["PREFECT_PROFILE"] = "cloud"
    assert find().api_key == "pnu_key"
    assert find().run_url("R") == "https://app.prefect.cloud/account/A/workspace/W/runs/flow-run/R"
    assert find().artifact_url("X") == "https://app.prefect.cloud/account/A/workspace/W/artifacts/artifact/X"


def test_each_source_outranks_the_one_before(profiles, tmp_path):
    for name, text in [
        ("pyproject.toml", '[tool.prefect]\napi.url = "http://pyproject.toml/api"'),
        ("prefect.toml", '[api]\nurl = "http://prefect.toml/api"'),
        (".env", "export PREFECT_API_URL='http://.env/api'"),
    ]:
        (tmp_path / name).write_text(text)
        assert (find().api_url, find().auth) == (f"http://{name}/api", "admin:pw")
    os.environ["PREFECT_API_URL"] = "http://variable/api"
    assert find().api_url == "http://variable/api"


@pytest.mark.parametrize(("variable", "value"), [("PREFECT_HOME", "x"), ("PREFECT_PROFILES_PATH", "x/profiles.toml")])
def test_profiles_can_be_elsewhere(tmp_path, variable, value):
    (tmp_path / "x").mkdir()
    (tmp_path / "x/profiles.toml").write_text(PROFILES)
    os.environ[variable] = str(tmp_path / value)
    assert find().api_url == "https://team.example/api"


@pytest.mark.parametrize("url", ["localhost:4200", "http://", "http://host:port/api"])
def test_a_malformed_address_is_refused(url):
    os.environ["PREFECT_API_URL"] = url
    with pytest.raises(ConfigError, match="--local"):
        find()


def test_an_unreachable_server_is_named_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}/api"
        os.environ["PREFECT_API_URL"] = f"http://me:hunter2@{address}"
        with pytest.raises(ServiceError, match=rf"(?s)http://{address} cannot be reached.*--local") as error:
            connect(say=print)
    assert "hunter2" not in str(error.value)


def test_activating_the_embedded_server_drops_another_servers_settings():
    os.environ.update(PREFECT_API_KEY="pnu_key", PREFECT_PROFILE="cloud", PREFECT_CLIENT_MAX_RETRIES="100")
    before = dict(os.environ)
    activate(OWN)
    assert "PREFECT_API_KEY" not in os.environ and "PREFECT_PROFILE" not in os.environ
    assert all(name.startswith("PREFECT_") for name, _ in os.environ.items() - before.items())
    assert 30 < sum(2**n for n in range(1, int(os.environ["PREFECT_CLIENT_MAX_RETRIES"]) + 1)) < 70
    assert "secret" not in repr(OWN)


def test_only_the_server_is_exempted_from_a_proxy():
    os.environ.update(HTTP_PROXY="http://proxy.example:3128", NO_PROXY="inside.example")
    activate(OWN)
    activate(OWN)
    assert os.environ["no_proxy"] == "inside.example,127.0.0.1:5000"
    with httpx.Client() as client:
        assert client._transport_for_url(httpx.URL(OWN.api_url)) is client._transport
        assert client._transport_for_url(httpx.URL("http://127.0.0.1:5001")) is not client._transport


def test_a_reused_process_id_is_not_the_server():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        real = Identity.of(stranger.pid)
        earlier = replace(real, started=real.started - 60, after_boot=real.after_boot - 60)
        Home().save(Record(earlier, 5000, "epcv:secret", "any"))
        assert embedded.status() is None
        assert not embedded.stop()
        time.sleep(0.1)
        assert real.alive()
        assert replace(real, started=real.started - 60).alive(), "setting the clock must not hide a live process"
        stranger.communicate(b"\n")
    assert not real.alive()


@pytest.mark.parametrize("content", ["", "{", "[]", "null", json.dumps({"process": {"pid": "x"}})])
def test_a_damaged_record_means_no_server(content):
    Home().prepare()
    (Home().server / "server.json").write_text(content)
    assert embedded.status() is None


def test_a_home_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "epcv").write_text("a file")
    with pytest.raises(Refused, match="EPCV_HOME"):
        embedded.ensure(print)
