import asyncio

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from epcv.server.busy_retry import RepeatWhileBusy
from epcv.server.connection import without_a_server


@pytest.fixture(autouse=True)
def prefect_is_imported(private_environment):
    with without_a_server():
        yield


def post(failures, status=503, seconds=10):
    """Fails as Prefect does: a handler turns the database's error into a status."""
    bodies = []

    async def write(request):
        bodies.append(await request.body())
        if len(bodies) <= failures:
            raise OSError("database is locked")
        return PlainTextResponse("written")

    handlers = {Exception: lambda *_: PlainTextResponse("failed", status)}
    app = RepeatWhileBusy(Starlette(routes=[Route("/", write, methods=["POST"])], exception_handlers=handlers), seconds)

    async def parts():
        yield b"one "
        yield b"two"

    async def call():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.post("http://server/", content=parts())

    return asyncio.run(call()), bodies


def test_a_busy_write_is_repeated_with_its_whole_body():
    reply, bodies = post(failures=7)
    assert (reply.status_code, reply.text, bodies) == (200, "written", [b"one two"] * 8)


def test_the_client_and_the_log_are_told_in_the_end(caplog):
    reply, _ = post(failures=1000, seconds=0.1)
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "0.1")
    assert "POST / with 503" in caplog.text and "database is locked" in caplog.text


def test_other_failures_are_not_repeated():
    with pytest.raises(OSError, match="locked"):
        post(failures=1, status=500)
