"""Choosing the Prefect server, and pointing Prefect's client at it."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from epcv.errors import Refused, ServiceError
from epcv.files import write_atomically
from epcv.server import embedded
from epcv.server.address import Connection
from epcv.server.home import Home
from epcv.server.profile import UserSettings

__all__ = ["Connection", "activate", "check_users_server", "connect", "find", "without_a_server"]

_CLIENT = {
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "true",
    # A lost connection is retried after 2, 4, 8… seconds with no cap, and a 503 draws on the same count. Five
    # retries ride out a restart and give up after a minute; the embedded server repeats its own 503s.
    "PREFECT_CLIENT_MAX_RETRIES": "5",
}
_FOR_ANOTHER_SERVER = ("PREFECT_API_", "PREFECT_PROFILE", "PREFECT_CLIENT_CUSTOM_HEADERS", "PREFECT_CLOUD_")


def connect(*, local: bool = False, say: Callable[[str], None]) -> Connection:
    """The user's server if they name one; otherwise the embedded one, started if need be."""
    if local or not (connection := _users_server()):
        return embedded.ensure(say)
    from epcv.server.api import Api
    from epcv.server.runs import end_dead_runs

    check_users_server(connection)
    say(f"Using the Prefect server at {connection.name} (from {UserSettings().origin('PREFECT_API_URL')}).")
    # That server has no janitor of ours.
    with Api(connection) as api, contextlib.suppress(ServiceError, OSError):
        end_dead_runs(Home(), api)
    return connection


def check_users_server(connection: Connection) -> None:
    from epcv.server.api import Api, Rejected

    other = "or use epcv's own server with --local."
    try:
        with Api(connection, timeout=15) as api:
            api.check()
    except ServiceError as error:
        if isinstance(error, Rejected) and error.status in (401, 403):
            secret = "PREFECT_API_KEY" if connection.cloud else "PREFECT_API_AUTH_STRING"
            raise Refused(f"Prefect at {connection.name} refuses the credentials. Set {secret}, {other}") from error
        origin = UserSettings().origin("PREFECT_API_URL")
        raise ServiceError(f"{error}\nStart it, correct PREFECT_API_URL in {origin}, {other}") from error


def find(*, local: bool = False) -> Connection | None:
    """The same choice, but nothing is started or contacted."""
    return (None if local else _users_server()) or embedded.status()


def activate(connection: Connection) -> None:
    """Call it before Prefect is imported: Prefect reads its settings once."""
    settings = _CLIENT | {"PREFECT_API_URL": connection.api_url, "PREFECT_UI_URL": connection.ui_url}
    if connection.embedded:
        _forget_other_servers()
        settings |= embedded.private_settings(Home()) | {"PREFECT_API_SSL_CERT_FILE": str(_one_certificate())}
    if connection.auth:
        settings["PREFECT_API_AUTH_STRING"] = connection.auth
    if connection.api_key:
        settings["PREFECT_API_KEY"] = connection.api_key
    os.environ.update(settings)
    if connection.loopback:
        _bypass_proxies(connection)


@contextlib.contextmanager
def without_a_server() -> Iterator[None]:
    """For a command that imports Prefect only for its blocks: the import writes and reports nothing."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as scratch:
        _forget_other_servers()
        os.environ.update(PREFECT_HOME=scratch, DO_NOT_TRACK="1")
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)


def _one_certificate() -> Path:
    """Prefect makes a client for each subflow, which loads every root certificate although this server has no TLS."""
    import certifi

    if not (file := Home().server / "unused.pem").exists():
        write_atomically(file, b"".join(certifi.contents().encode().partition(b"-----END CERTIFICATE-----\n")[:2]))
    return file


def _forget_other_servers() -> None:
    for name in [name for name in os.environ if name.upper().startswith(_FOR_ANOTHER_SERVER)]:
        del os.environ[name]


def _users_server() -> Connection | None:
    """After `activate`, and in a worker's children, the environment names the embedded server itself."""
    named, record = UserSettings().connection(), Home().record()
    return None if named and record and named.api_url == record.connection.api_url else named


def _bypass_proxies(connection: Connection) -> None:
    """Prefect has no setting for this. Children inherit `no_proxy`, so only the server's own port is added."""
    import urllib.request

    proxies = urllib.request.getproxies()
    listed = proxies.pop("no", "")
    address = urlsplit(connection.name).netloc
    if not proxies or listed.strip() == "*" or address in listed.split(","):
        return
    if not urllib.request.getproxies_environment():
        # They are macOS's own, which Python ignores once any proxy variable is set.
        os.environ.update({f"{scheme}_proxy": proxies[scheme] for scheme in ("http", "https") if scheme in proxies})
    os.environ["no_proxy"] = f"{listed},{address}".lstrip(",")
