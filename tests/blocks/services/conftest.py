import os
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.blocks.services.shop import Shop


@pytest.fixture(autouse=True)
def no_real_services(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("JIRA_", "LINEAR_", "GH_", "GITHUB_", "GITLAB_", "CI_SERVER_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def serve(monkeypatch):
    """Starts a server for this test, and puts its credentials in the environment."""
    with ExitStack() as stack:

        def start(server):
            for name, value in getattr(server, "env", {}).items():
                monkeypatch.setenv(name, value)
            return stack.enter_context(server)

        yield start


@pytest.fixture
def pauses(monkeypatch):
    """The waits that were asked for, none of which is made. The clock stands at 1,800,000,000."""
    asked = []
    monkeypatch.setattr("epcv.blocks.service.time", SimpleNamespace(sleep=asked.append, time=lambda: 1_800_000_000))
    return asked


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """On its change's branch, with the first of two tasks done."""
    (settings := tmp_path / "gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.test\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    made = Shop(tmp_path.resolve() / "shop")
    made.begin()
    return made
