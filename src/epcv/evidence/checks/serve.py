"""Keeping the project's server up while proofs run."""

import contextlib
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from epcv.config.evidence import Serve
from epcv.errors import Stopped
from epcv.workspace.process.runner import Result, Runner, Stopwatch
from epcv.workspace.process.sandbox import Access


class NotServing(Exception):
    """The code under test did not come up."""

    def __init__(self, why: str, output: str) -> None:
        super().__init__(why)
        self.output = output


@contextlib.contextmanager
def serving(serve: Serve, runner: Runner, root: Path) -> Iterator[Future[Result]]:
    """Start the server, wait until it answers, and stop it when the block ends. Its result is there by then."""
    if _is_listening(serve.url):
        # Not the coder's fault, so it must cost no round.
        raise Stopped(
            f"Something already answers at {serve.url}, so the proofs would not test this code. "
            "Stop it, or give [serve] another port in epcv.toml; then run the same command again."
        )
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(
            runner.run, serve.command, cwd=root / serve.cwd, timeout=float("inf"), access=Access(root), stop=stop
        )
        try:
            _wait_until_ready(serve, server, stop)
            yield server
        finally:
            stop.set()


def _wait_until_ready(serve: Serve, server: Future[Result], stop: threading.Event) -> None:
    """Return once the server answers below 500. Raise `NotServing` if it ends first, or takes too long."""
    import httpx  # Slow to import, and most projects serve nothing.

    watch = Stopwatch()
    # No proxy stands between epcv and the project's own server, whose certificate is usually self-signed.
    with httpx.Client(trust_env=False, verify=False, timeout=2) as client:
        while watch.read() < serve.timeout:
            if server.done():
                result = server.result()
                raise NotServing(f"exited {result.exit_code} before {serve.url} answered", result.stdout)
            with contextlib.suppress(httpx.HTTPError), client.stream("GET", serve.url) as reply:
                if reply.status_code < 500:
                    return
            stop.wait(0.05)
    stop.set()
    raise NotServing(f"was not ready at {serve.url} within {serve.timeout:g} s", server.result().stdout)


def _is_listening(url: str) -> bool:
    """Whether anything accepts a connection at the URL's host and port."""
    parts = urlsplit(url)
    default_port = 443 if parts.scheme == "https" else 80
    try:
        socket.create_connection((parts.hostname, parts.port or default_port), timeout=1).close()
    except OSError:
        return False
    return True
