"""Which process runs which flow run, so that a dead one does not stay Running."""

import contextlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from epcv.files import write_atomically
from epcv.server.home import Home, Identity, identity_from

if TYPE_CHECKING:
    from epcv.server.api import Api


@dataclass(frozen=True)
class Registration:
    """A file, named after a flow run, that says which process runs it."""

    path: Path
    process: Identity
    server: str | None
    """The API's address; None for the embedded server, whose port may change."""

    @property
    def flow_run_id(self) -> str:
        return self.path.stem


def register_run(flow_run_id: object) -> None:
    """Record that this process runs that flow run, on the server that `activate` chose."""
    home = Home()
    record = home.record()
    server = os.environ.get("PREFECT_API_URL")
    if record and server == record.connection.api_url:
        server = None
    content = {"process": asdict(Identity.of(os.getpid())), "server": server}
    # A worker's home may be read-only, and that must not stop the run.
    with contextlib.suppress(OSError):
        home.prepare()
        write_atomically(home.runs / f"{flow_run_id}.json", json.dumps(content).encode(), mode=0o600)


def has_live_run(home: Home) -> bool:
    """Return whether a living process has a flow run on the embedded server."""
    return any(registration.process.alive() for registration in _registrations(home, None))


def end_dead_runs(home: Home, api: "Api") -> None:
    """Mark as Crashed each flow run on that server whose process has ended."""
    server = None if api.connection.embedded else api.connection.api_url
    for registration in _registrations(home, server):
        if not registration.process.alive():
            _end_dead_run(registration, api)


def _end_dead_run(registration: Registration, api: "Api") -> None:
    run = api.flow_run(registration.flow_run_id)
    if _read(registration.path) != registration:
        # Another process has just taken the run up.
        return
    if run and not _awaits_worker(run):
        if run["state_type"] == "PAUSED":
            # Its gate outlives the process. It stays registered, because Resume would make it Running.
            return
        message = f"Its process ({registration.process.pid}) ended. Run epcv again to continue."
        api.end_run(run["id"], "CRASHED", message)
    registration.path.unlink(missing_ok=True)


def _awaits_worker(run: dict[str, Any]) -> bool:
    """Return whether the run's process ended on purpose, as at a suspension, for a worker to start the next."""
    if run["state_type"] in ("SCHEDULED", "PENDING"):
        return bool(run.get("deployment_id"))
    if run["state_type"] == "PAUSED":
        return bool(run["state"]["state_details"].get("pause_reschedule"))
    return False


def _registrations(home: Home, server: str | None) -> list[Registration]:
    found = [_read(path) for path in home.runs.glob("*.json")]
    return [registration for registration in found if registration and registration.server == server]


def _read(path: Path) -> Registration | None:
    try:
        saved = json.loads(path.read_bytes())
        return Registration(path, identity_from(saved["process"]), saved["server"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
