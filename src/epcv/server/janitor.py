"""The embedded server's housekeeping: dead runs, and knowing when to stop."""

import contextlib
import logging
import os
import time

from filelock import FileLock, Timeout

from epcv.errors import ServiceError
from epcv.server.api import Api
from epcv.server.home import Home
from epcv.server.runs import end_dead_runs, has_live_run

IDLE_SECONDS = 30 * 60
_TICK = 2.0


def is_working(home: Home, api: Api) -> bool:
    """Whether a process depends on the server at this moment."""
    return has_live_run(home) or _has_runs(api, "PENDING", "RUNNING", "CANCELLING") or _has_worker(api)


def is_needed(home: Home, api: Api) -> bool:
    """Whether it has a run, a gate, a schedule or a worker."""
    return is_working(home, api) or _has_runs(api, "PAUSED", "SCHEDULED") or _has_schedule(api)


def _has_runs(api: Api, *states: str) -> bool:
    return bool(api.request("POST", "/flow_runs/count", {"flow_runs": {"state": {"type": {"any_": states}}}}))


def _has_worker(api: Api) -> bool:
    # A pool is READY while one of its workers sends heartbeats.
    return any(pool["status"] == "READY" for pool in api.request("POST", "/work_pools/filter"))


def _has_schedule(api: Api) -> bool:
    deployments = api.request("POST", "/deployments/filter")
    return any(schedule["active"] for item in deployments if not item["paused"] for schedule in item["schedules"])


class Janitor:
    def __init__(self, home: Home, api: Api, idle_seconds: float = IDLE_SECONDS) -> None:
        self._home, self._api, self._idle_seconds = home, api, idle_seconds
        self._start_lock = FileLock(home.lock, thread_local=False)

    def watch(self) -> str:
        """Returns when the server should stop, with the reason."""
        next_census = 0.0
        while True:
            time.sleep(_TICK)
            record = self._home.record()
            if not record or record.process.pid != os.getpid() or not self._home.database.exists():
                return "its files are gone, or belong to another server"
            try:
                end_dead_runs(self._home, self._api)
                if time.monotonic() >= next_census:
                    next_census = time.monotonic() + self._idle_seconds / 30
                    if self.may_stop():
                        return "nothing has needed it for a while"
            except (ServiceError, OSError) as error:
                logging.getLogger(__name__).warning("Housekeeping failed: %s", error)

    def may_stop(self) -> bool:
        """After a yes it keeps the start lock, so that no command is handed a server about to stop."""
        if is_needed(self._home, self._api) or not self._home.last_use.exists():
            self._home.last_use.touch()
        elif self._unused():
            with contextlib.suppress(Timeout):
                self._start_lock.acquire(blocking=False)
                if self._unused():
                    return True
                self._start_lock.release()
        return False

    def _unused(self) -> bool:
        return time.time() - self._home.last_use.stat().st_mtime > self._idle_seconds
