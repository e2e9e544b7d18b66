"""What the embedded server does by itself: it ends dead runs, and stops when nothing needs it."""

import logging
import os
import time

from filelock import FileLock, Timeout

from epcv.errors import ServiceError
from epcv.server.api import Api, is_on_a_schedule
from epcv.server.home import Home
from epcv.server.runs import end_dead_runs, has_live_run

IDLE_SECONDS = 30 * 60
_POLL_SECONDS = 2.0


def is_working(home: Home, api: Api) -> bool:
    """Return whether a process depends on the server at this moment."""
    return has_live_run(home) or _has_runs(api, "PENDING", "RUNNING", "CANCELLING") or _has_worker(api)


def is_needed(home: Home, api: Api) -> bool:
    """Return whether the server has a run, a gate, a schedule or a worker."""
    return is_working(home, api) or _has_runs(api, "PAUSED", "SCHEDULED") or _has_schedule(api)


def _has_runs(api: Api, *states: str) -> bool:
    return bool(api.request("POST", "/flow_runs/count", {"flow_runs": {"state": {"type": {"any_": states}}}}))


def _has_worker(api: Api) -> bool:
    # A pool is READY while one of its workers sends heartbeats.
    return any(pool["status"] == "READY" for pool in api.request("POST", "/work_pools/filter"))


def _has_schedule(api: Api) -> bool:
    return any(is_on_a_schedule(deployment) for deployment in api.request("POST", "/deployments/filter"))


class Monitor:
    """Watches the embedded server from a thread of the server's own process."""

    def __init__(self, home: Home, api: Api, idle_seconds: float = IDLE_SECONDS) -> None:
        self._home = home
        self._api = api
        self._idle_seconds = idle_seconds
        self._start_lock = FileLock(home.lock, thread_local=False)

    def watch(self) -> str:
        """End dead runs until the server should stop, and then return the reason."""
        next_idle_check = 0.0
        while True:
            time.sleep(_POLL_SECONDS)
            if not self._owns_its_files():
                return "its files are gone, or belong to another server"
            try:
                end_dead_runs(self._home, self._api)
                if time.monotonic() >= next_idle_check:
                    next_idle_check = time.monotonic() + self._idle_seconds / 30
                    if self.may_stop():
                        return "nothing has needed it for a while"
            except (ServiceError, OSError) as error:
                logging.getLogger(__name__).warning("The check for dead runs and idleness failed: %s", error)

    def may_stop(self) -> bool:
        """Return whether the server has been unused for long enough.

        After a yes it keeps the start lock, so that no command is handed a server that is about to stop.
        """
        if is_needed(self._home, self._api) or not self._home.last_use.exists():
            self._home.last_use.touch()
            return False
        if not self._is_long_unused():
            return False
        try:
            self._start_lock.acquire(blocking=False)
        except Timeout:
            return False
        # A command may have used it just before the lock was taken.
        if self._is_long_unused():
            return True
        self._start_lock.release()
        return False

    def _owns_its_files(self) -> bool:
        record = self._home.record()
        return record is not None and record.process.pid == os.getpid() and self._home.database.exists()

    def _is_long_unused(self) -> bool:
        return time.time() - self._home.last_use.stat().st_mtime > self._idle_seconds
