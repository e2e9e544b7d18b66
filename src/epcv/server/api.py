"""The few calls that epcv makes to Prefect's REST API itself, without the seconds that importing Prefect takes."""

import base64
import contextlib
import ssl
import threading
import time
import uuid
from collections.abc import Iterator
from typing import Any, Literal, Self
from urllib.parse import quote

import httpx

from epcv.errors import ConfigError, ServiceError
from epcv.proxies import REQUEST_ERRORS, http_client, through_proxy
from epcv.server.address import Connection
from epcv.server.profile import UserSettings
from epcv.text import one_line

Ending = Literal["CRASHED", "CANCELLED"]
FINAL = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")
_UNFINISHED = {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING", "PAUSED", "CANCELLING"]}}
_BUSY = (429, 502, 503)
_PAGE = 200
_TRIES_FOR_A_FORM = 25


class Rejected(ServiceError):
    """The server answered, with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Api:
    """Threads may share one."""

    def __init__(self, connection: Connection, *, timeout: float = 30) -> None:
        self.connection = connection
        self._timeout = timeout
        self._csrf: dict[str, str] = {}
        self._csrf_lock = threading.Lock()
        self._client = _client(connection, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def request(self, method: str, path: str, json: Any = None) -> Any:
        """The reply's JSON, or None for an empty one. A busy server is asked again until the time-out."""
        deadline, pause = time.monotonic() + self._timeout, 0.1
        changes = method.upper() != "GET"
        if changes and self.connection.embedded and not self._csrf:
            self._renew_csrf(self._csrf)
        while True:
            csrf = self._csrf
            reply = self._send(method, path, json, csrf)
            needs_token = changes and reply.status_code == 403 and "CSRF" in reply.text
            if not (needs_token or reply.status_code in _BUSY) or time.monotonic() + pause > deadline:
                return self._read(reply, f"{method} {path}")
            if needs_token:
                self._renew_csrf(csrf)
            time.sleep(pause)
            pause = min(pause * 2, 2)

    def healthy(self) -> bool:
        """Whether it answers, accepts the credentials and can read its database."""
        try:
            self.check()
        except ServiceError:
            return False
        return True

    def check(self) -> None:
        """The same, raising the reason. /health would pass without credentials or a database."""
        if not isinstance(self.request("POST", "/flows/count"), int):
            raise ServiceError(f"{self.connection.name} is not a Prefect API.")

    def flow_run(self, flow_run_id: object) -> dict[str, Any] | None:
        return self._object(f"/flow_runs/{quote(str(flow_run_id), safe='')}")

    def gate_input(self, flow_run_id: object, key: str) -> dict[str, Any] | None:
        """The answer that Prefect holds for a pause key."""
        paths = (f"/flow_runs/{flow_run_id}/input/{kind}-{key}-response" for kind in ("paused", "suspended"))
        return next((answer for path in paths if (answer := self._object(path)) is not None), None)

    def resume(self, flow_run_id: object, run_input: dict[str, Any]) -> bool:
        """False if the run is unknown or not paused, or if its form refuses the input."""
        # A run turns Paused a moment before its form is saved, and its process can die in that moment.
        for tries in range(_TRIES_FOR_A_FORM + 1):
            run = self.flow_run(flow_run_id)
            if not run or run["state_type"] != "PAUSED":
                return False
            if tries == _TRIES_FOR_A_FORM:
                self._accept_any_input(run)
            result = self.request("POST", f"/flow_runs/{flow_run_id}/resume", {"run_input": run_input})
            if "schema not found" not in str(result.get("details")):
                return bool(result["status"] == "ACCEPT")
            time.sleep(0.2)
        return False

    def _accept_any_input(self, run: dict[str, Any]) -> None:
        form = {"key": run["state"]["state_details"]["run_input_keyset"]["schema"], "value": '{"type": "object"}'}
        try:
            self.request("POST", f"/flow_runs/{run['id']}/input", form)
        except Rejected as error:
            if error.status != httpx.codes.CONFLICT:
                raise

    def end_run(self, flow_run_id: object, state: Ending, message: str) -> None:
        """Force the run, its subflows and their task runs into `state`, except those that have ended."""
        if not (run := self.flow_run(flow_run_id)):
            return
        this = {"any_": [str(flow_run_id)]}
        for subflow in list(self._all("flow_runs", {"parent_flow_run_id": this, "state": _UNFINISHED})):
            self.end_run(subflow["id"], state, message)
        ending = {"state": {"type": state, "name": state.title(), "message": message}, "force": True}
        for task in list(self._all("task_runs", {"flow_run_id": this, "state": _UNFINISHED})):
            self.request("POST", f"/task_runs/{task['id']}/set_state", ending)
        if run["state_type"] not in FINAL:
            self.request("POST", f"/flow_runs/{flow_run_id}/set_state", ending)

    def _all(self, kind: str, criteria: dict[str, Any]) -> Iterator[dict[str, Any]]:
        offset = 0
        while True:
            page = self.request("POST", f"/{kind}/filter", {kind: criteria, "offset": offset, "limit": _PAGE})
            yield from page
            if len(page) < _PAGE:
                return
            offset += _PAGE

    def _object(self, path: str) -> dict[str, Any] | None:
        try:
            found = self.request("GET", path)
        except Rejected as error:
            if error.status in (404, 422):
                return None
            raise
        return found if isinstance(found, dict) else None

    def _renew_csrf(self, stale: dict[str, str]) -> None:
        with self._csrf_lock:
            if self._csrf is stale:
                client = str(uuid.uuid4())
                token = self.request("GET", f"/csrf-token?client={client}")["token"]
                self._csrf = {"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": client}

    def _send(self, method: str, path: str, json: Any, headers: dict[str, str]) -> httpx.Response:
        try:
            # The server may close a kept connection just as it is used again.
            with contextlib.suppress(httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
                return self._client.request(method, path, json=json, headers=headers)
            return self._client.request(method, path, json=json, headers=headers)
        except REQUEST_ERRORS as error:
            reason = one_line(str(error)) or type(error).__name__
            route = "" if self.connection.loopback else through_proxy(self.connection.api_url)
            raise ServiceError(f"Prefect at {self.connection.name} cannot be reached{route}: {reason}.") from error

    def _read(self, reply: httpx.Response, call: str) -> Any:
        if not reply.is_success:
            answer = f"{reply.status_code} {one_line(reply.text, 300)}"
            raise Rejected(f"Prefect at {self.connection.name} answered {call} with {answer}", reply.status_code)
        try:
            return reply.json() if reply.content else None
        except ValueError as error:
            raise ServiceError(f"{self.connection.name} is not a Prefect API: its answer is not JSON.") from error


def _client(connection: Connection, timeout: float) -> httpx.Client:
    headers: dict[str, str] = {}
    # Loading certificates takes tens of milliseconds, and the embedded server has no TLS.
    verify: ssl.SSLContext | bool = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not connection.embedded:
        settings = UserSettings()
        headers, verify = settings.headers(), _verification(settings)
    if connection.auth:
        headers["Authorization"] = f"Basic {base64.b64encode(connection.auth.encode()).decode()}"
    elif connection.api_key:
        headers["Authorization"] = f"Bearer {connection.api_key}"
    return http_client(
        base_url=connection.api_url,
        headers=headers,
        verify=verify,
        timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
        trust_env=not connection.loopback,
        follow_redirects=True,
    )


def _verification(settings: UserSettings) -> ssl.SSLContext | bool:
    if (settings.get("PREFECT_API_TLS_INSECURE_SKIP_VERIFY") or "").lower() in ("1", "true", "yes", "on"):
        return False
    if not (certificates := settings.get("PREFECT_API_SSL_CERT_FILE") or settings.get("SSL_CERT_FILE")):
        return True
    try:
        return ssl.create_default_context(cafile=certificates)
    except OSError as error:
        raise ConfigError(f"The certificates in {certificates} cannot be loaded: {error}") from error
