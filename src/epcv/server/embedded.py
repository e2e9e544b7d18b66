"""Starting, finding and stopping the embedded server."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator

from epcv.errors import ServiceError
from epcv.files import write_atomically
from epcv.server.address import Connection
from epcv.server.home import HOST, Home, Identity, Record
from epcv.text import one_line
from epcv.workspace.process.environment import child_environment

START_SECONDS = 180
STOP_SECONDS = 10


def ensure(say: Callable[[str], None]) -> Connection:
    home = Home()
    home.require_writable()
    with _exclusively(home):
        home.last_use.touch()
        record = _reusable(home, say)
        if not record:
            say("Starting epcv's own Prefect server in the background…")
            record = _start(home)
    say(f"Prefect is at {record.connection.ui_url} (open it: epcv ui; stop it: epcv server stop).")
    return record.connection


def status() -> Connection | None:
    """The running server, which may still be starting."""
    record = Home().running()
    return record.connection if record else None


def stop() -> bool:
    """Returns once it has ended; False if none was running."""
    home = Home()
    if not home.running():
        return False
    with _exclusively(home):
        if record := home.running():
            _end(record.process)
    return True


def private_settings(home: Home) -> dict[str, str]:
    """For the server and its clients: nothing is read from or written to ~/.prefect, and nothing is reported."""
    return {
        "PREFECT_HOME": str(home.prefect),
        "PREFECT_PROFILES_PATH": str(home.prefect / "profiles.toml"),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    }


@contextlib.contextmanager
def _exclusively(home: Home) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        home.prepare()
        with FileLock(home.lock, timeout=2 * START_SECONDS):
            yield
    except Timeout as error:
        raise ServiceError(f"Another epcv command is stuck starting the server. Its log is {home.log}") from error
    except OSError as error:
        raise ServiceError(f"The server cannot be set up in {home.root}: {error}. EPCV_HOME moves it.") from error


def _version() -> str:
    from importlib.metadata import version

    return f"epcv {version('epcv')}, Prefect {version('prefect')}"


def _reusable(home: Home, say: Callable[[str], None]) -> Record | None:
    """The running server, unless it had to be ended."""
    from epcv.server.api import Api
    from epcv.server.janitor import is_working

    if not (record := home.running()):
        return None
    if _comes_up(record) and home.database.exists():
        if record.version == _version():
            return record
        with Api(record.connection) as api:
            if is_working(home, api):
                say(f"The server is from {record.version}. It is in use, so it will be replaced later.")
                return record
    _end(record.process)
    return None


def _start(home: Home) -> Record:
    # Without this file, Prefect's client tells a terminal that it collects usage data, although analytics are off.
    write_atomically(home.prefect / ".sdk_telemetry" / "notice_shown", b"")
    # A server that cannot read its database sets it aside and ends; the second starts afresh.
    for _ in range(2):
        had_database, record = home.database.exists(), _spawn(home)
        if _comes_up(record):
            return record
        _end(record.process)
        if not had_database or home.database.exists():
            break
    last_words = home.log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise ServiceError(f"The Prefect server did not start: {one_line(last_words) or 'no answer'}. See {home.log}")


def _spawn(home: Home) -> Record:
    """Not through the Runner, which would end it with this command."""
    earlier = home.record()
    auth = earlier.auth if earlier else f"epcv:{secrets.token_urlsafe(24)}"
    inherited = {name: value for name, value in child_environment().items() if not name.startswith("EPCV_")}
    if home.log.exists():
        home.log.replace(home.log.with_suffix(".old.log"))
    # Listening from now on makes a running flow's calls wait for a restart instead of failing.
    with _listen(earlier.port if earlier else 0) as listener, home.log.open("ab") as log:
        port = listener.getsockname()[1]
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "epcv.server.process", str(listener.fileno())],
            cwd=home.server,
            env=inherited | {"EPCV_HOME": str(home.root), "PWD": str(home.server)},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,
            umask=0o077,
        )
    assert child.stdin
    # The server reads its record once this pipe closes, and ends if it is not named there.
    with child.stdin:
        record = Record(Identity.of(child.pid), port, auth, _version())
        home.save(record)
    threading.Thread(target=child.wait, daemon=True).start()
    return record


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port), backlog=512)
    except OSError:
        return socket.create_server((HOST, 0), backlog=512)


def _comes_up(record: Record) -> bool:
    from epcv.server.api import Api, Rejected

    deadline = time.monotonic() + START_SECONDS
    with Api(record.connection, timeout=30) as api:
        while record.process.alive() and time.monotonic() < deadline:
            try:
                api.check()
                return True
            except Rejected as error:
                if error.status != 503:
                    return False
            except ServiceError:
                time.sleep(0.1)
    return False


def _end(process: Identity) -> None:
    for request in (signal.SIGTERM, signal.SIGKILL):
        if process.alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, request)
        deadline = time.monotonic() + STOP_SECONDS
        while process.alive() and time.monotonic() < deadline:
            time.sleep(0.05)
    if process.alive():
        raise ServiceError(f"The server (process {process.pid}) does not end, even when killed.")
