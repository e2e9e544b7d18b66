"""Choosing the Prefect server, and pointing Prefect's client at it."""

import atexit
import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from epcv.errors import Refused, ServiceError
from epcv.files import write_atomically
from epcv.folders import is_writable
from epcv.server import embedded
from epcv.server.address import Connection
from epcv.server.home import Home
from epcv.server.prefect_internals import ignore_proxies
from epcv.server.profile import UserSettings

__all__ = [
    "Connection",
    "activate",
    "check_users_server",
    "connect",
    "find",
    "start_in_background",
    "wait_until_up",
    "without_a_server",
]

_CLIENT_SETTINGS = {
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "true",
    # A lost connection is retried after 2, 4, 8… seconds with no cap, and a 503 draws on the same count. Five
    # retries outlast a restart and give up after a minute; the embedded server repeats its own 503s.
    "PREFECT_CLIENT_MAX_RETRIES": "5",
}
_FOR_ANOTHER_SERVER = ("PREFECT_API_", "PREFECT_PROFILE", "PREFECT_CLIENT_CUSTOM_HEADERS", "PREFECT_CLOUD_")


def connect(*, local: bool = False, say: Callable[[str], None]) -> Connection:
    """Return the user's server if they name one; otherwise the embedded one, started if need be."""
    connection = None if local else _users_server()
    if not connection:
        return embedded.ensure(say)
    from epcv.server.api import Api
    from epcv.server.runs import end_dead_runs

    check_users_server(connection)
    say(f"Using the Prefect server at {connection.name} (from {UserSettings().origin('PREFECT_API_URL')}).")
    # The embedded server ends dead runs itself. On any other, each new command does it.
    with Api(connection) as api, contextlib.suppress(ServiceError, OSError):
        end_dead_runs(Home(), api)
    return connection


def start_in_background(*, local: bool = False, say: Callable[[str], None]) -> Connection | None:
    """Start the embedded server if `connect` would, and return it without waiting. Otherwise return None."""
    if not local and _users_server():
        return None
    return embedded.begin(say)


def wait_until_up(starting: Connection, say: Callable[[str], None]) -> None:
    """Wait for the server that `start_in_background` returned."""
    if embedded.ensure(say) != starting:
        raise ServiceError("The Prefect server had to start again on another port. Run the same command again.")


def check_users_server(connection: Connection) -> None:
    """Raise, with what to do about it, if the user's server cannot be reached or refuses the credentials."""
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
    """Return the server that `connect` would choose, without starting or contacting it."""
    if local:
        return embedded.status()
    return _users_server() or embedded.status()


def activate(connection: Connection) -> None:
    """Import Prefect, with its client pointed at this server. Call it first: Prefect reads its settings once."""
    from epcv.server.importing import import_prefect

    settings = _CLIENT_SETTINGS | {"PREFECT_API_URL": connection.api_url, "PREFECT_UI_URL": connection.ui_url}
    settings_files = {}
    if connection.embedded:
        _forget_other_servers()
        settings |= embedded.private_settings(Home())
        # It runs this very version of Prefect.
        settings["PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED"] = "false"
        settings["PREFECT_API_SSL_CERT_FILE"] = str(_one_certificate())
    else:
        user = UserSettings()
        settings = _variables_for_prefect(user) | settings
        settings_files = user.toml_files
    if connection.auth:
        settings["PREFECT_API_AUTH_STRING"] = connection.auth
    if connection.api_key:
        settings["PREFECT_API_KEY"] = connection.api_key
    os.environ.update(settings)
    import_prefect(settings_files)
    if connection.loopback:
        _bypass_proxies(connection)
        ignore_proxies()


@contextlib.contextmanager
def without_a_server() -> Iterator[None]:
    """Import Prefect for a command that needs only its blocks, so that the import writes and reports nothing."""
    from epcv.server.importing import import_prefect

    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as scratch:
        _forget_other_servers()
        os.environ.update(PREFECT_HOME=scratch, DO_NOT_TRACK="1")
        try:
            import_prefect({})
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)


def _variables_for_prefect(user: UserSettings) -> dict[str, str]:
    """Return what Prefect needs in the environment, since it is imported away from the project's folder."""
    variables = {name: value for name, value in user.dotenv.items() if user.origin(name) == ".env"}
    profiles = user.profiles_path()
    if os.path.isfile(profiles):
        variables["PREFECT_PROFILES_PATH"] = str(profiles.absolute())
    else:
        # Prefect fails if it may not even look for the file.
        variables["PREFECT_PROFILES_PATH"] = os.devnull
    if not is_writable(user.home()):
        variables["PREFECT_HOME"] = _temporary_home()
    return variables


def _temporary_home() -> str:
    """Make a home for Prefect's client that lasts as long as this process. A run keeps no progress there."""
    folder = tempfile.mkdtemp(prefix="epcv-prefect-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _one_certificate() -> Path:
    """Return a file that holds a single root certificate.

    Prefect makes a client for each subflow, which would load them all, although the embedded server has no TLS.
    """
    import certifi

    file = Home().server / "unused.pem"
    if not file.exists():
        first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
        write_atomically(file, (first + end).encode())
    return file


def _forget_other_servers() -> None:
    """Remove the variables that point Prefect at the user's server."""
    for name in list(os.environ):
        if name.upper().startswith(_FOR_ANOTHER_SERVER):
            del os.environ[name]


def _users_server() -> Connection | None:
    """Return the server that the user's settings name, unless that is the embedded one.

    After `activate`, and in a worker's children, the environment names the embedded server itself.
    """
    record = Home().record()
    # This is checked first so that, with --local, the user's settings files are not read at all.
    if record and os.environ.get("PREFECT_API_URL") == record.connection.api_url:
        return None
    named = UserSettings().connection()
    if named and record and named.api_url == record.connection.api_url:
        return None
    return named


def _bypass_proxies(connection: Connection) -> None:
    """Add the server to `no_proxy`, since Prefect has no setting for it. Children inherit that, so name its port."""
    import urllib.request

    proxies = urllib.request.getproxies()
    listed = proxies.pop("no", "")
    address = urlsplit(connection.name).netloc
    if not proxies or listed.strip() == "*" or address in listed.split(","):
        return
    if not urllib.request.getproxies_environment():
        # They are macOS's own, which Python ignores once any proxy variable is set.
        for scheme in ("http", "https"):
            if scheme in proxies:
                os.environ[f"{scheme}_proxy"] = proxies[scheme]
    os.environ["no_proxy"] = f"{listed},{address}".lstrip(",")
