"""The built-in agent, with a SOCKS proxy in the environment."""

import pytest

from epcv.blocks.agents.diagnosis import require_agents
from epcv.config.model import Config
from epcv.errors import ConfigError
from tests.blocks.agents.programs import BUILT_IN
from tests.support.socks import SocksProxy

# Only the test's proxy knows this name.
URL = "http://model.invalid/v1"


@pytest.fixture
def proxy(model):
    with SocksProxy(model.url) as proxy:
        yield proxy


@pytest.mark.parametrize("name", BUILT_IN)
def test_socks_5_is_used(bench, proxy, monkeypatch, name):
    bench.use(name)
    monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
    assert bench.call(settings={"base_url": URL}).text == "Hello."
    assert proxy.hosts == ["model.invalid"]


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("scheme", ["socks5", "socks4"])
def test_a_model_on_this_machine_is_called_directly(bench, proxy, monkeypatch, name, scheme):
    bench.use(name)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
    assert bench.call().text == "Hello."
    assert not proxy.hosts


def test_a_proxy_that_cannot_be_used_is_refused_before_a_call(bench, proxy, monkeypatch):
    bench.use("api-openai")
    monkeypatch.setenv("ALL_PROXY", f"socks://{proxy.address}")
    with pytest.raises(ConfigError, match="ALL_PROXY names a proxy"):
        require_agents(Config(agent=bench.settings | {"base_url": URL}), bench.root)
