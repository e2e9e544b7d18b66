"""Finding and ending a child with all its descendants, even after epcv itself was killed."""

import contextlib
import json
import os
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

GRACE_SECONDS = 2.0


@dataclass
class Family:
    """A process id alone may have been reused, so members are known by start time and by a marker variable."""

    marker: str
    leader: int = 0
    leader_started: float = 0
    _seen: set[psutil.Process] = field(default_factory=set)
    _strangers: set[int] = field(default_factory=set)

    @classmethod
    def new(cls) -> "Family":
        return cls(f"EPCV_PROCESS_{os.urandom(8).hex()}", _strangers=set(psutil.pids()))

    def led_by(self, pid: int) -> None:
        self.leader = pid
        with contextlib.suppress(psutil.Error):
            self.leader_started = psutil.Process(pid).create_time()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.marker).write_text(json.dumps([self.leader, self.leader_started]))

    def notice_members(self) -> None:
        """Remember descendants now, while their parents link them to the leader."""
        self._strangers.intersection_update(psutil.pids())
        with contextlib.suppress(psutil.Error):
            self._seen.update(psutil.Process(self.leader).children(recursive=True))

    def end(self, *, own_child: bool, grace: float = GRACE_SECONDS) -> None:
        """Ask every member to end, then insist. The session of a child we just waited for is certainly ours."""
        session = self.leader if own_child or self._leader_lives() else None
        deadline, asked = time.monotonic() + grace, set[psutil.Process]()
        while (members := self._members(session)) and time.monotonic() < deadline + 5:
            insist = time.monotonic() >= deadline
            for member in members if insist else members - asked:
                with contextlib.suppress(psutil.Error):
                    member.send_signal(signal.SIGKILL if insist else signal.SIGTERM)
            asked |= members
            time.sleep(0.01)

    def _leader_lives(self) -> bool:
        try:
            return self.leader > 0 and psutil.Process(self.leader).create_time() == self.leader_started
        except psutil.Error:
            return False

    def _members(self, session: int | None) -> set[psutil.Process]:
        found = set()
        for pid in set(psutil.pids()) - self._strangers - {os.getpid()}:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                ours = process in self._seen or os.getsid(pid) == session or self.marker in process.environ()
                if ours and process.status() != psutil.STATUS_ZOMBIE:
                    found.add(process)
        return found


def end_orphans(folder: Path) -> None:
    """End the children that a dead run recorded in `folder`."""
    for record in folder.glob("EPCV_PROCESS_*"):
        family = Family(record.name)
        with contextlib.suppress(OSError, ValueError):
            family.leader, family.leader_started = json.loads(record.read_text())
        family.end(own_child=False, grace=0)
        record.unlink(missing_ok=True)
