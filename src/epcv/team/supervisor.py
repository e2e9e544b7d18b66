"""Noticing dead runs. Each run on a worker beats; each `epcv worker` listens to every run of its pool."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from epcv.errors import ServiceError
from epcv.server.api import Api
from epcv.team import pool
from epcv.team.pool import Found

BEAT = 10
MOST_CRASHES = 3
AWAITING_CHANGES = "AwaitingChanges"
"""The state of a nightly run that has given its worker back."""
_LOOK_EVERY = 5
_RECENT = timedelta(days=1)


@contextlib.contextmanager
def beating(api: Api, flow_run_id: str) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(BEAT):
            with contextlib.suppress(ServiceError):
                pool.label(api, flow_run_id, beat=int(time.time()))

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def night_tag(night: str) -> str:
    return f"night:{night}"


def night_of(run: Found) -> str:
    """A nightly run that crashed is carried on by another, under the first one's id."""
    return str(pool.label_of(run, "first", run["id"]))


def take_up(api: Api, run: Found) -> Found | None:
    """Follow a crashed run with a new one, once, whoever asks. The last of a row only reports the crashes."""
    if pool.label_of(run, "followed"):
        return None
    crashes, following = pool.label_of(run, "crashes", 0) + 1, None
    history = api.request("GET", f"/flow_run_states/?flow_run_id={run['id']}")
    if crashes <= MOST_CRASHES and all(state["type"] != "CANCELLING" for state in history):
        tags = set(run["tags"]) - {"auto-scheduled"}
        labels = {"epcv.crashes": crashes, "epcv.first": night_of(run), "epcv.scheduled": is_scheduled(run)}
        once = {"idempotency_key": f"after-{run['id']}", "labels": labels}
        following = pool.submit(api, run["deployment_id"], run["name"], run["parameters"], tags, **once)
    pool.label(api, run["id"], followed=following["id"] if following else "no")
    return following


def is_scheduled(run: Found) -> bool:
    """Started by a schedule, and not by a person."""
    return bool(run["auto_scheduled"] or pool.label_of(run, "scheduled"))


class Supervisor:
    def __init__(self, api: Api, pool_name: str, silence: float, say: Callable[[str], None]) -> None:
        self._api, self._silence, self._say = api, silence, say
        self._in_pool = {"work_pools": {"name": {"any_": [pool_name]}}}
        self._heard: dict[str, tuple[object, float]] = {}
        """By run: its last sign of life, and when that was new by this machine's clock."""

    def watch(self) -> None:
        while True:
            time.sleep(_LOOK_EVERY)
            try:
                self.look()
            except ServiceError:
                # While the server is away, no run can be heard.
                self._heard.clear()

    def look(self) -> None:
        self._end_silent_runs()
        crashed = {"tags": {"all_": [pool.TAG]}, "state": {"type": {"any_": ["CRASHED"]}}}
        for run in pool.listed(self._api, "flow_runs", {"flow_runs": crashed, **self._in_pool}):
            recent = datetime.now(UTC) - datetime.fromisoformat(run["state"]["timestamp"]) < _RECENT
            if recent and run["deployment_id"] and (following := take_up(self._api, run)):
                self._say(f"{run['name']} is taken up again: {self._api.connection.run_url(following['id'])}")
        self._wake_nightly_runs()

    def _end_silent_runs(self) -> None:
        active = pool.runs(self._api, [pool.TAG], ["PENDING", "RUNNING", "CANCELLING"], **self._in_pool)
        heard, now = self._heard, time.monotonic()
        self._heard = {}
        for run in active:
            sign = (run["state_id"], pool.label_of(run, "beat"))
            earlier, since = heard.get(run["id"], (None, now))
            self._heard[run["id"]] = (sign, since if sign == earlier else now)
            if sign == earlier and now - since > self._silence:
                message = f"Its worker has been silent for {self._silence:.0f} seconds."
                self._api.end_run(run["id"], "CANCELLED" if run["state_type"] == "CANCELLING" else "CRASHED", message)
                self._say(f"{run['name']}: {message}")

    def _wake_nightly_runs(self) -> None:
        waiting = {"tags": {"all_": [pool.TAG]}, "state": {"name": {"any_": [AWAITING_CHANGES]}}}
        for run in pool.listed(self._api, "flow_runs", {"flow_runs": waiting, **self._in_pool}):
            soon = datetime.now(UTC) + timedelta(seconds=30)
            # One that is nearly due may be in a worker's hands already.
            if datetime.fromisoformat(run["next_scheduled_start_time"]) > soon and not under_way(
                self._api, night_of(run)
            ):
                pool.reschedule(
                    self._api, run["id"], datetime.now(UTC), AWAITING_CHANGES, "All have ended.", force=True
                )


def under_way(api: Api, night: str) -> list[Found]:
    """A night's changes that have neither ended nor stopped at a gate."""
    found = pool.runs(api, [night_tag(night)], ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING", "CRASHED"])
    taken_up = (take_up(api, run) if run["state_type"] == "CRASHED" else run for run in found)
    return [run for run in taken_up if run]
