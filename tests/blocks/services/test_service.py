"""What every service's client shares: retries, limits, redirects and errors."""

import socket

import pytest
from pydantic import SecretStr

from epcv.blocks.service import Api, Rejected, reveal
from epcv.errors import Refused, ServiceError
from tests.blocks.services.loopback import Loopback, Reply
from tests.blocks.services.servers import TOKEN

pytestmark = pytest.mark.usefixtures("pauses")
FINE = Reply({"data": {"n": 1}})


def client(url):
    return Api("Service", url, {"Authorization": reveal(SecretStr(TOKEN), "TOKEN")}, "Check TOKEN.")


@pytest.fixture
def server(serve):
    return serve(Loopback())


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (Reply({}, 429, {"Retry-After": 7}), 7),
        (Reply({}, 429, {"Retry-After": "Fri, 15 Jan 2027 08:00:09 GMT"}), 9),
        (Reply(b"Retry later", 429, {"RateLimit-Remaining": 0, "RateLimit-Reset": 1_800_000_011}), 11),
        (Reply({}, 429, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": "2027-01-15T08:01Z"}), 60),
        (Reply({}, 429, {"Retry-After": "soon"}), 60),
        (Reply({}, 403, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1_800_000_030}), 30),
        (Reply({"message": "You have exceeded a secondary rate limit."}, 403), 60),
        (Reply({"errors": [{"type": "RATE_LIMITED"}]}, 200, {"retry-after": 3}), 3),
        (
            Reply(
                {"errors": [{"extensions": {"code": "RATELIMITED"}}]},
                400,
                {"x-ratelimit-requests-remaining": 0, "x-ratelimit-requests-reset": 1_800_000_005_000},
            ),
            5,
        ),
    ],
)
def test_a_rate_limit_is_waited_out(server, pauses, limit, seconds):
    server.faults = [limit, FINE]
    assert client(server.url).graphql("mutation", dict, repeatable=False) == {"n": 1}
    assert pauses == [seconds]


def test_a_long_limit_stops_and_says_when(server, pauses):
    server.faults = [Reply({}, 429, {"Retry-After": 1800})]
    with pytest.raises(ServiceError, match="again in 30 min"):
        client(server.url).get("/x", dict)
    assert pauses == []


def test_reads_are_retried_but_not_for_ever(server, pauses):
    server.faults = [Reply(b"", 502), FINE, *[Reply(b"", 503)] * 9]
    assert client(server.url).get("/x", dict) == FINE.body
    with pytest.raises(ServiceError, match="503 Service Unavailable"):
        client(server.url).get("/x", dict)
    assert pauses == [1, 1, 2, 4]


def test_a_post_that_may_have_worked_is_not_repeated(server):
    server.faults = [Reply(b"", 502), FINE]
    with pytest.raises(ServiceError, match="502"):
        client(server.url).send("POST", "/x", {}, dict)
    assert len(server.requests) == 1


def test_a_service_that_is_down():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ServiceError, match=r"could not be reached at 127\.0\.0\.1"):
            client(f"http://127.0.0.1:{closed.getsockname()[1]}").get("/x", dict)


def test_redirects_are_followed_on_the_same_origin_only(server, serve):
    elsewhere = serve(Loopback())
    server.faults = [Reply({}, 301, {"Location": "/moved"}), FINE, Reply({}, 307, {"Location": f"{elsewhere.url}/x"})]
    assert client(server.url).get("/x", dict) == FINE.body
    with pytest.raises(Rejected, match="not followed"):
        client(server.url).get("/x", dict)
    assert [request.path for request in server.requests] == ["/x", "/moved", "/x"]
    assert elsewhere.requests == []


def test_a_paging_link_to_another_host_is_asked_of_this_one(server, serve):
    elsewhere = serve(Loopback())
    server.faults = [Reply([1], headers={"Link": f'<{elsewhere.url}/y?page=2>; rel="next"'}), Reply([2])]
    assert client(server.url).pages("/x", list[int]) == [1, 2]
    assert (server.requests[1].path, server.requests[1].query) == ("/x", {"page": "2"})
    assert elsewhere.requests == []


def test_endless_pages_end(server, monkeypatch):
    monkeypatch.setattr("epcv.blocks.service.MOST_PAGES", 3)
    server.faults = [Reply([1], headers={"Link": '</x>; rel="next"'})] * 9
    with pytest.raises(ServiceError, match="after 3 pages"):
        client(server.url).pages("/x", list[int])


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply({"data": {"n": 1}, "errors": [{"message": "Not allowed"}]}), "an error: Not allowed"),
        (Reply(b"<html>Sign in</html>"), "not JSON.*Check TOKEN"),
        (Reply({"data": {"n": "many"}}), r"not as its API describes \(n: "),
        (Reply([]), "not as its API describes"),
        (Reply({"message": f"Bad token {TOKEN}\x1b[2J"}, 401), r"401 Unauthorized: Bad token \[masked\]\. Check TOKEN"),
        (Reply({"errorMessages": [], "errors": {"comment": "Too long"}}, 400), "comment: Too long"),
        (Reply({"message": "Resource not accessible"}, 403), "403 Forbidden: Resource not accessible"),
    ],
)
def test_errors_name_their_cause(server, pauses, reply, message):
    server.faults = [reply]
    with pytest.raises(ServiceError, match=message):
        client(server.url).graphql("query", dict[str, int])
    assert pauses == []


def test_a_mangled_token_is_not_shown():
    with pytest.raises(Refused, match="SOME_TOKEN holds a line break") as caught:
        reveal(SecretStr("first-half\nsecond-half"), "SOME_TOKEN")
    assert "half" not in str(caught.value)


def test_an_unusable_proxy_setting_is_named(server, monkeypatch):
    monkeypatch.setenv("https_proxy", server.url.replace("http", "ftp"))
    with pytest.raises(Refused, match="proxy variables"):
        client(server.url).get("/x", dict)
