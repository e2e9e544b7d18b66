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
class Note:
    path: Path
    process: Identity
    server: str | None
    """The API's address; None for the embedded server, whose port may change."""


def register_run(flow_run_id: object) -> None:
    """Note that this process runs that flow run, on the server that `activate` chose."""
    home, server = Home(), os.environ.get("PREFECT_API_URL")
    if (record := home.record()) and server == record.connection.api_url:
        server = None
    note = {"process": asdict(Identity.of(os.getpid())), "server": server}
    # A worker's home may be read-only, and the run is worth more than the note.
    with contextlib.suppress(OSError):
        home.prepare()
        write_atomically(home.runs / f"{flow_run_id}.json", json.dumps(note).encode(), mode=0o600)


def has_live_run(home: Home) -> bool:
    return any(note.process.alive() for note in _notes(home, None))


def end_dead_runs(home: Home, api: "Api") -> None:
    """A paused run is left, and watched: its gate outlives the process, but Resume would make it Running."""
    for note in _notes(home, None if api.connection.embedded else api.connection.api_url):
        if note.process.alive():
            continue
        run = api.flow_run(note.path.stem)
        if _read(note.path) != note:
            continue  # Another process has just taken the run up.
        if run and not _awaits_worker(run):
            if run["state_type"] == "PAUSED":
                continue
            api.end_run(run["id"], "CRASHED", f"Its process ({note.process.pid}) ended. Run epcv again to continue.")
        note.path.unlink(missing_ok=True)


def _awaits_worker(run: dict[str, Any]) -> bool:
    """A suspension ends the process on purpose, and a worker starts the next."""
    details = (run.get("state") or {}).get("state_details") or {}
    handed_on = bool(run.get("deployment_id")) and run["state_type"] in ("SCHEDULED", "PENDING")
    return handed_on or (run["state_type"] == "PAUSED" and bool(details.get("pause_reschedule")))


def _notes(home: Home, server: str | None) -> list[Note]:
    return [note for path in home.runs.glob("*.json") if (note := _read(path)) and note.server == server]


def _read(path: Path) -> Note | None:
    try:
        saved = json.loads(path.read_bytes())
        return Note(path, identity_from(saved["process"]), saved["server"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
