"""Trackers, forges, notifications and the user's Prefect server, with a SOCKS proxy in the environment."""

import gc
import os

import pytest
import requests

from epcv.blocks.notify import Notice, send
from epcv.blocks.service import Api
from epcv.errors import EpcvError, Refused, ServiceError
from epcv.server import api as prefect_api
from epcv.server.address import Connection
from tests.blocks.services.loopback import Loopback, Reply
from tests.support.socks import SocksProxy

# Only the test's proxy knows this name.
URL = "http://service.invalid"


def call_a_service():
    Api("Service", URL, {}, "").get("/x", dict)


def notify():
    send(Notice("finished", "Done", "", ""), f"{URL}/hook")


def call_prefect():
    with prefect_api.Api(Connection(f"{URL}/api", URL)) as api:
        api.request("GET", "/x")


every_caller = pytest.mark.parametrize("call", [call_a_service, notify, call_prefect])


@pytest.fixture
def proxy(serve, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    server = serve(Loopback())
    server.faults = [Reply({})]
    return serve(SocksProxy(server.url))


@every_caller
@pytest.mark.parametrize(("variable", "scheme"), [("ALL_PROXY", "socks5"), ("http_proxy", "socks5h")])
def test_socks_5_is_used(proxy, monkeypatch, call, variable, scheme):
    monkeypatch.setenv(variable, f"{scheme}://{proxy.address}")
    call()
    assert proxy.hosts == ["service.invalid"]


def test_the_library_behind_prefects_notification_blocks_can_use_it(proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5h://{proxy.address}")
    assert requests.get(URL, timeout=10).ok
    assert proxy.hosts == ["service.invalid"]


@every_caller
@pytest.mark.parametrize(("variable", "scheme"), [("all_proxy", "socks"), ("HTTP_PROXY", "socks4")])
def test_another_kind_is_named_without_its_password(proxy, monkeypatch, call, variable, scheme):
    monkeypatch.setenv(variable, f"{scheme}://me:hunter2@{proxy.address}")
    with pytest.raises(EpcvError, match=rf"{variable} names a proxy that epcv cannot use.*socks5://") as caught:
        call()
    assert "hunter2" not in str(caught.value)


# httpcore leaves its socket open when the SOCKS handshake fails.
@pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")
@pytest.mark.parametrize("call", [call_a_service, call_prefect])
def test_a_proxy_that_does_not_answer_in_socks_is_named(proxy, monkeypatch, pauses, call):
    proxy.greeting = b"HTTP/1.1 400 Bad Request\r\n\r\n"
    monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
    with pytest.raises(ServiceError, match="through the proxy in ALL_PROXY"):
        call()
    gc.collect()


def test_a_no_proxy_entry_that_httpx_refuses_is_named(proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", "fe80::/10")
    with pytest.raises(Refused, match="NO_PROXY"):
        call_prefect()
