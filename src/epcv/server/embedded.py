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
from http import HTTPStatus

from epcv.errors import ServiceError
from epcv.files import write_atomically
from epcv.server.address import Connection
from epcv.server.home import HOST, Home, Identity, Record
from epcv.server.prefect_internals import analytics_notice_file
from epcv.text import one_line
from epcv.workspace.process.environment import child_environment

START_SECONDS = 180
STOP_SECONDS = 10
_ANY_PORT = 0
_STARTING = "Starting epcv's own Prefect server in the background…"


def ensure(say: Callable[[str], None]) -> Connection:
    """Return the embedded server, started if need be."""
    home = Home()
    home.require_writable()
    with _exclusively(home):
        home.last_use.touch()
        record = _reusable(home, say)
        if not record:
            say(_STARTING)
            record = _start(home)
    say(f"Prefect is at {record.connection.ui_url} (open it: epcv ui; stop it: epcv server stop).")
    return record.connection


def begin(say: Callable[[str], None]) -> Connection | None:
    """Start the server unless one is running, and return it at once. `ensure` waits until it answers."""
    home = Home()
    if home.running():
        return None
    home.require_writable()
    with _exclusively(home):
        if home.running():
            return None
        home.last_use.touch()
        say(_STARTING)
        return _spawn(home).connection


def status() -> Connection | None:
    """Return the running server, which may still be starting."""
    record = Home().running()
    return record.connection if record else None


def stop() -> bool:
    """Stop the server, and wait until it has ended. Return False if none was running."""
    home = Home()
    if not home.running():
        return False
    with _exclusively(home):
        if record := home.running():
            _end(record.process)
    return True


def private_settings(home: Home) -> dict[str, str]:
    """Return the settings that keep the server and its clients out of ~/.prefect, and turn all reporting off."""
    return {
        "PREFECT_HOME": str(home.prefect),
        "PREFECT_PROFILES_PATH": str(home.prefect / "profiles.toml"),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    }


@contextlib.contextmanager
def _exclusively(home: Home) -> Iterator[None]:
    """Hold the lock that lets one command at a time start or stop the server."""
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
    """Return the running server. End it instead if it is broken, or is idle and from another version."""
    from epcv.server.api import Api
    from epcv.server.monitor import is_working

    record = home.running()
    if not record:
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
    """Start a server, and return once it answers."""
    # A server that cannot read its database sets it aside and ends; the second starts afresh.
    for _ in range(2):
        had_database = home.database.exists()
        record = _spawn(home)
        if _comes_up(record):
            return record
        _end(record.process)
        was_set_aside = had_database and not home.database.exists()
        if not was_set_aside:
            break
    last_line = home.log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise ServiceError(f"The Prefect server did not start: {one_line(last_line) or 'no answer'}. See {home.log}")


def _spawn(home: Home) -> Record:
    """Start the server's process and record it. The Runner is not used, since it would end it with this command."""
    write_atomically(analytics_notice_file(home.prefect), b"")
    earlier = home.record()
    if earlier:
        auth = earlier.auth
        port = earlier.port
    else:
        auth = f"epcv:{secrets.token_urlsafe(24)}"
        port = _ANY_PORT
    inherited = {name: value for name, value in child_environment().items() if not name.startswith("EPCV_")}
    if home.log.exists():
        home.log.replace(home.log.with_suffix(".old.log"))
    # Listening from now on makes a running flow's calls wait for a restart instead of failing.
    with _listen(port) as listener, home.log.open("ab") as log:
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
    """Listen on the port, or on any other if it is taken."""
    try:
        return socket.create_server((HOST, port), backlog=512)
    except OSError:
        return socket.create_server((HOST, _ANY_PORT), backlog=512)


def _comes_up(record: Record) -> bool:
    """Wait until the server answers. Return False if it ends, refuses or takes too long."""
    from epcv.server.api import Api, Rejected

    deadline = time.monotonic() + START_SECONDS
    with Api(record.connection, timeout=30) as api:
        while record.process.alive() and time.monotonic() < deadline:
            try:
                api.check()
                return True
            except Rejected as error:
                if error.status != HTTPStatus.SERVICE_UNAVAILABLE:
                    return False
            except ServiceError:
                time.sleep(0.1)
    return False


def _end(process: Identity) -> None:
    """Ask the process to end, and kill it if it does not."""
    for request in (signal.SIGTERM, signal.SIGKILL):
        if process.alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, request)
        deadline = time.monotonic() + STOP_SECONDS
        while process.alive() and time.monotonic() < deadline:
            time.sleep(0.05)
    if process.alive():
        raise ServiceError(f"The server (process {process.pid}) does not end, even when killed.")
