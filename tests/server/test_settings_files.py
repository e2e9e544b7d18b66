"""The project's .env, prefect.toml and pyproject.toml, in whatever state they are."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from epcv.errors import ConfigError
from epcv.server.connection import find

URL = "http://127.0.0.1:5000/api"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "utf-16", "utf-16-le"])
def test_an_env_file_is_read_in_its_own_encoding(encoding):
    Path(".env").write_text(f"PREFECT_API_URL={URL}\r\nPREFECT_API_AUTH_STRING=josé:pw\r\n", encoding=encoding)
    assert (find().api_url, find().auth) == (URL, "josé:pw")


@pytest.mark.parametrize("name", [".env", "prefect.toml", "pyproject.toml"])
@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda name: os.symlink(name, name)])
@pytest.mark.timeout(10)
def test_what_is_no_regular_file_is_not_read(name, make):
    make(name)
    assert find() is None


@pytest.mark.parametrize("text", ["[project", "tool = 1", 'tool.prefect = "yes"', 'dependencies = ["prefect"'])
def test_a_pyproject_without_prefect_settings_need_not_be_valid(text):
    Path("pyproject.toml").write_text(text)
    assert find() is None


@pytest.mark.parametrize(("name", "text"), [("pyproject.toml", "[tool.prefect]\napi.url ="), ("prefect.toml", "[api")])
def test_broken_prefect_settings_are_refused(name, text):
    Path(name).write_text(text)
    with pytest.raises(ConfigError, match=rf"{name}.*--local"):
        find()


def test_prefect_still_gets_every_setting_for_the_users_server():
    Path(".env").write_text(f"PREFECT_API_URL={URL}\nPREFECT_API_REQUEST_TIMEOUT=11\nOTHER=é", encoding="utf-16")
    Path("prefect.toml").write_text("[api]\nrequest_timeout = 22\n[client]\ncustom_headers = {a = 'é'}", "utf-8-sig")
    Path("pyproject.toml").write_text("[tool.prefect]\nprofiles_path = 'profiles.toml'\nlogging.level = 'ERROR'")
    Path("profiles.toml").write_text("active = 'team'\n[profiles.team]\nPREFECT_API_ENABLE_HTTP2 = true")
    code = """if True:
        import os
        from epcv.server.connection import activate, find
        activate(find())
        from prefect.settings import get_current_settings
        settings = get_current_settings()
        print(settings.api.request_timeout, settings.client.custom_headers, settings.logging.level)
        print(settings.api.enable_http2, "OTHER" in os.environ)
    """
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"DO_NOT_TRACK": "1"}, text=True)
    assert output == "11.0 {'a': 'é'} ERROR\nTrue False\n"
