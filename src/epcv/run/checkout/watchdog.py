"""A small process that outlives a killed run: it ends the run's children, notes the time and tells Prefect."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from epcv.workspace.process.temporary_edits import take_back_temporary_edits
from epcv.workspace.process.tree import GIT_MARKER, end_orphans

_HEARTBEAT = 0.25
_TIME_TO_ANNOUNCE = 2
_KILLED = "Its process was killed. The same command continues."


@dataclass(frozen=True)
class Death:
    """When a run died, and when its children had ended. Whatever changed later, a person changed."""

    run: float
    children: float

    @classmethod
    def read(cls, records: Path, claim: Path) -> "Death":
        """Read the times from a run's records. A run that ended in order has none, and dated its claim."""
        with contextlib.suppress(OSError, ValueError, TypeError):
            return cls(*json.loads((records / "died").read_text()))
        try:
            moment = (records / "alive").stat().st_mtime + _HEARTBEAT
        except OSError:
            moment = claim.stat().st_mtime
        return cls(moment, moment)


class Watchdog:
    """The run's end of the pipe to its watchdog."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe

    def tell(self, **news: Any) -> None:
        """Send news through the pipe, so that a server's password is in no file or command line."""
        with contextlib.suppress(OSError):
            self._pipe.write(json.dumps(news).encode() + b"\n")


@contextlib.contextmanager
def watchdog(records: Path, change: str = "") -> Iterator[Watchdog]:
    """Keep a watchdog process and a heartbeat going while this block lasts."""
    records.mkdir(parents=True, exist_ok=True)
    (records / "alive").touch()
    ended = threading.Event()
    quiet = subprocess.DEVNULL

    def beat() -> None:
        # For when the watchdog dies with us, as in a power cut.
        while not ended.wait(_HEARTBEAT):
            with contextlib.suppress(OSError):
                os.utime(records / "alive")

    threading.Thread(target=beat, daemon=True).start()
    command = [sys.executable, "-P", "-m", __name__, str(records), change, str(time.time())]
    with subprocess.Popen(
        command, cwd="/", bufsize=0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as process:
        assert process.stdin
        os.environ[GIT_MARKER] = records.name
        try:
            yield Watchdog(process.stdin)
        finally:
            os.environ.pop(GIT_MARKER, None)
            ended.set()
            process.kill()
            shutil.rmtree(records, ignore_errors=True)


def _watch(records: Path, change: str, started: float) -> None:
    """Wait until the pipe closes, which means that the run has died, and then clean up after it."""
    news: dict[str, Any] = {}
    for line in sys.stdin.buffer:
        news |= json.loads(line)
    # File times never run ahead of this clock, so nothing that was written before the kill counts as a person's.
    died = time.time()
    # The disk may be full, or the next run may have cleared the records already.
    with contextlib.suppress(OSError):
        end_orphans(records, just_died=True)
        take_back_temporary_edits(records)
        (records / "died").write_text(json.dumps([died, time.time()]))
    if "flow_run_id" in news:
        _end_flow_run(news["connection"], news["flow_run_id"])
    else:
        _end_unannounced(change, started, died)


def _end_flow_run(connection: dict[str, Any], flow_run_id: str) -> None:
    from epcv.server.api import Api
    from epcv.server.connection import Connection

    with Api(Connection(**connection)) as api:
        # A paused run stays: its gate can still be answered in the UI.
        if (run := api.flow_run(flow_run_id)) and run["state_type"] in ("RUNNING", "CANCELLING"):
            api.end_run(flow_run_id, "CRASHED", _KILLED)


def _end_unannounced(change: str, started: float, died: float) -> None:
    """End the flow run of a process that died before it learned that run's id.

    Prefect makes a flow run a moment before the flow starts. On the embedded server it is the one that no process has
    registered.
    """
    from epcv.server import embedded
    from epcv.server.api import Api
    from epcv.server.home import Home

    if not (connection := embedded.status()):
        return
    time.sleep(_TIME_TO_ANNOUNCE)
    criteria = {
        "tags": {"all_": [f"change:{change}"]},
        "state": {"type": {"any_": ["PENDING", "RUNNING"]}},
        "parent_task_run_id": {"is_null_": True},
        "deployment_id": {"is_null_": True},
    }
    with Api(connection) as api:
        for run in api.request("POST", "/flow_runs/filter", {"flow_runs": criteria}):
            in_its_time = started <= datetime.fromisoformat(run["created"]).timestamp() <= died + 1
            if in_its_time and not (Home().runs / f"{run['id']}.json").exists():
                api.end_run(run["id"], "CRASHED", _KILLED)


if __name__ == "__main__":
    _watch(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]))
