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
from pathlib import Path
from typing import IO, Any

from epcv.workspace.family import end_orphans

_HEARTBEAT = 0.25
# File times come from a clock that lags by up to one scheduler tick.
_CLOCK_LAG = 0.004


@dataclass(frozen=True)
class Death:
    """Whatever changed later than these moments, a person changed."""

    run: float
    children: float

    @classmethod
    def read(cls, records: Path) -> "Death":
        with contextlib.suppress(OSError, ValueError, TypeError):
            return cls(*json.loads((records / "died").read_text()))
        try:
            moment = (records / "alive").stat().st_mtime + _HEARTBEAT
        except OSError:
            moment = time.time()
        return cls(moment, moment)


class Watchdog:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe

    def tell(self, **news: Any) -> None:
        """Through the pipe, so that a server's password is in no file or command line."""
        with contextlib.suppress(OSError):
            self._pipe.write(json.dumps(news).encode() + b"\n")


@contextlib.contextmanager
def watchdog(records: Path) -> Iterator[Watchdog]:
    records.mkdir(parents=True, exist_ok=True)
    (records / "alive").touch()
    ended, quiet = threading.Event(), subprocess.DEVNULL

    def beat() -> None:
        # For when the watchdog dies with us, as in a power cut.
        while not ended.wait(_HEARTBEAT):
            with contextlib.suppress(OSError):
                os.utime(records / "alive")

    threading.Thread(target=beat, daemon=True).start()
    command = [sys.executable, "-P", "-m", __name__, str(records)]
    with subprocess.Popen(
        command, cwd="/", bufsize=0, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ) as process:
        assert process.stdin
        try:
            yield Watchdog(process.stdin)
        finally:
            ended.set()
            process.kill()
            shutil.rmtree(records, ignore_errors=True)


def _watch(records: Path) -> None:
    news: dict[str, Any] = {}
    for line in sys.stdin.buffer:
        news |= json.loads(line)
    died = time.time() - _CLOCK_LAG
    end_orphans(records)
    (records / "died").write_text(json.dumps([died, time.time()]))
    if "flow_run_id" in news:
        from epcv.server.api import Api
        from epcv.server.connection import Connection

        with Api(Connection(**news["connection"])) as api:
            # A paused run stays: its gate can still be answered in the UI.
            if (run := api.flow_run(news["flow_run_id"])) and run["state_type"] in ("RUNNING", "CANCELLING"):
                api.end_run(run["id"], "CRASHED", "Its process was killed. The same command continues.")


if __name__ == "__main__":
    _watch(Path(sys.argv[1]))
