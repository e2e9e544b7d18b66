"""A thin client of Prefect's REST API, for commands that must start without the seconds that importing Prefect takes.

Flows do not use it. They have Prefect's own client, through `epcv.flows.client`.
"""

import base64
import contextlib
import ssl
import threading
import time
import uuid
from collections.abc import Mapping
from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal, Self
from urllib.parse import quote

import httpx
from tenacity import RetryError, Retrying, retry_if_result, stop_before_delay, wait_exponential

from epcv.errors import ConfigError, ServiceError
from epcv.proxies import REQUEST_ERRORS, http_client, through_proxy
from epcv.server.address import Connection
from epcv.server.prefect_internals import answer_keys
from epcv.server.profile import UserSettings
from epcv.text import one_line

Ending = Literal["CRASHED", "CANCELLED"]
FINAL = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")
UNFINISHED = ("SCHEDULED", "PENDING", "RUNNING", "PAUSED", "CANCELLING")
PAGE_SIZE = 200
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE)
_SECONDS_TO_SAVE_A_FORM = 5


class Rejected(ServiceError):
    """The server answered with an error status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def rejected(connection: Connection, call: str, reply: httpx.Response) -> Rejected:
    """Return the error for a call, such as `GET /flows`, that the server answered with an error status."""
    answer = f"{reply.status_code} {one_line(reply.text, 300)}"
    return Rejected(f"Prefect at {connection.name} answered {call} with {answer}", reply.status_code)


def unreachable(connection: Connection, error: Exception) -> ServiceError:
    """Return the error for a call that got no answer."""
    reason = one_line(str(error)) or type(error).__name__
    route = "" if connection.loopback else through_proxy(connection.api_url)
    return ServiceError(f"Prefect at {connection.name} cannot be reached{route}: {reason}.")


def is_on_a_schedule(deployment: Mapping[str, Any]) -> bool:
    """Return whether a deployment has an active schedule, and is not paused."""
    return not deployment["paused"] and any(schedule["active"] for schedule in deployment["schedules"])


class Api:
    """A connection to one server. Objects come back as plain JSON. Threads may share it."""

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
        """Return the reply's JSON, or None if it is empty. A busy server is asked again until the time-out."""
        # The embedded server is known to want a token for every change.
        if method.upper() != "GET" and self.connection.embedded and not self._csrf:
            self._renew_csrf(self._csrf)
        retrying = Retrying(
            retry=retry_if_result(_is_worth_repeating),
            wait=wait_exponential(multiplier=0.1, max=2),
            stop=stop_before_delay(self._timeout),
        )
        try:
            reply = retrying(self._send_with_csrf, method, path, json)
        except RetryError as gave_up:
            reply = gave_up.last_attempt.result()
        return self._read(reply, f"{method} {path}")

    def read_all(self, kind: str, criteria: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return every object of a kind, such as `flow_runs`, that meets the criteria, from all pages."""
        found: list[dict[str, Any]] = []
        while True:
            page = self.request("POST", f"/{kind}/filter", {**criteria, "offset": len(found), "limit": PAGE_SIZE})
            found += page
            if len(page) < PAGE_SIZE:
                return found

    def healthy(self) -> bool:
        """Return whether `check` passes."""
        try:
            self.check()
        except ServiceError:
            return False
        return True

    def check(self) -> None:
        """Raise unless the server answers, accepts the credentials and can read its database.

        /health would pass without credentials or a database.
        """
        if not isinstance(self.request("POST", "/flows/count"), int):
            raise ServiceError(f"{self.connection.name} is not a Prefect API.")

    def flow_run(self, flow_run_id: object) -> dict[str, Any] | None:
        """Return the flow run, or None if the server does not know it."""
        return self._object(f"/flow_runs/{quote(str(flow_run_id), safe='')}")

    def gate_input(self, flow_run_id: object, key: str) -> dict[str, Any] | None:
        """Return the answer that Prefect holds for a pause key, if any."""
        for input_key in answer_keys(key):
            answer = self._object(f"/flow_runs/{flow_run_id}/input/{input_key}")
            if answer is not None:
                return answer
        return None

    def answered_at(self, flow_run_id: object, key: str) -> datetime | None:
        """Return when Prefect was given the answer for a pause key."""
        for input_key in answer_keys(key):
            for found in self.request("POST", f"/flow_runs/{flow_run_id}/input/filter", {"prefix": input_key}):
                return datetime.fromisoformat(found["created"])
        return None

    def resume(self, flow_run_id: object, run_input: dict[str, Any]) -> bool:
        """Resume a paused run. Return False if it is unknown or not paused, or if its form refuses the input."""
        # A run turns Paused a moment before its form is saved, and its process can die in that moment.
        deadline = time.monotonic() + _SECONDS_TO_SAVE_A_FORM
        while True:
            run = self.flow_run(flow_run_id)
            if not run or run["state_type"] != "PAUSED":
                return False
            form_key = self._missing_form(run)
            if not form_key:
                break
            if time.monotonic() > deadline:
                self._accept_any_input(flow_run_id, form_key)
                break
            time.sleep(0.2)
        result = self.request("POST", f"/flow_runs/{flow_run_id}/resume", {"run_input": run_input})
        return bool(result["status"] == "ACCEPT")

    def end_run(self, flow_run_id: object, state: Ending, message: str) -> None:
        """Force the run, its subflows and their task runs into `state`, except those that have ended."""
        run = self.flow_run(flow_run_id)
        if not run:
            return
        this_run = {"any_": [str(flow_run_id)]}
        unfinished = {"type": {"any_": UNFINISHED}}
        ending = {"state": {"type": state, "name": state.title(), "message": message}, "force": True}
        for subflow in self.read_all("flow_runs", {"flow_runs": {"parent_flow_run_id": this_run, "state": unfinished}}):
            self.end_run(subflow["id"], state, message)
        for task in self.read_all("task_runs", {"task_runs": {"flow_run_id": this_run, "state": unfinished}}):
            self.request("POST", f"/task_runs/{task['id']}/set_state", ending)
        if run["state_type"] not in FINAL:
            self.request("POST", f"/flow_runs/{flow_run_id}/set_state", ending)

    def _missing_form(self, run: dict[str, Any]) -> str | None:
        """Return the input key of a paused run's form, if it has one and that is not saved yet."""
        keys = run["state"]["state_details"].get("run_input_keyset")
        if keys and self._object(f"/flow_runs/{run['id']}/input/{keys['schema']}") is None:
            return str(keys["schema"])
        return None

    def _accept_any_input(self, flow_run_id: object, form_key: str) -> None:
        """Save a form that takes any answer, unless the run's own has arrived meanwhile."""
        try:
            self.request("POST", f"/flow_runs/{flow_run_id}/input", {"key": form_key, "value": '{"type": "object"}'})
        except Rejected as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    def _object(self, path: str) -> dict[str, Any] | None:
        """Return the JSON object at a path, or None if there is none or its id is malformed."""
        try:
            found = self.request("GET", path)
        except Rejected as error:
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY):
                return None
            raise
        return found if isinstance(found, dict) else None

    def _send_with_csrf(self, method: str, path: str, json: Any) -> httpx.Response:
        """Send the request once. If its token is refused, get a new one for the next try."""
        csrf = self._csrf
        reply = self._send(method, path, json, csrf)
        if _needs_csrf_token(reply):
            self._renew_csrf(csrf)
        return reply

    def _renew_csrf(self, stale: dict[str, str]) -> None:
        """Get a new token, unless another thread has already replaced the stale one."""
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
            raise unreachable(self.connection, error) from error

    def _read(self, reply: httpx.Response, call: str) -> Any:
        if not reply.is_success:
            raise rejected(self.connection, call, reply)
        if not reply.content:
            return None
        try:
            return reply.json()
        except ValueError as error:
            raise ServiceError(f"{self.connection.name} is not a Prefect API: its answer is not JSON.") from error


def _is_worth_repeating(reply: httpx.Response) -> bool:
    return reply.status_code in _BUSY or _needs_csrf_token(reply)


def _needs_csrf_token(reply: httpx.Response) -> bool:
    """Return whether a change was refused for its token. Only the text says so, and Prefect's client reads it too."""
    return reply.request.method != "GET" and reply.status_code == HTTPStatus.FORBIDDEN and "CSRF" in reply.text


def _client(connection: Connection, timeout: float) -> httpx.Client:
    """Make an HTTP client with the credentials and, for the user's server, their headers and TLS settings."""
    verify: ssl.SSLContext | bool
    if connection.embedded:
        headers = {}
        # Loading certificates takes tens of milliseconds, and the embedded server has no TLS.
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        settings = UserSettings()
        headers = settings.headers()
        verify = _verification(settings)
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
    """Return httpx's `verify` option for the user's TLS settings."""
    skip = settings.get("PREFECT_API_TLS_INSECURE_SKIP_VERIFY") or ""
    if skip.lower() in ("1", "true", "yes", "on"):
        return False
    certificates = settings.get("PREFECT_API_SSL_CERT_FILE") or settings.get("SSL_CERT_FILE")
    if not certificates:
        return True
    try:
        return ssl.create_default_context(cafile=certificates)
    except OSError as error:
        raise ConfigError(f"The certificates in {certificates} cannot be loaded: {error}") from error
