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
GIT_MARKER = "EPCV_GIT_OF_RUN"
"""Inherited by a run's own git commands and by no other child. It names the run's folder of records."""
_GIT_PATIENCE = 10


@dataclass
class ProcessTree:
    """A process id alone may have been reused, so members are known by start time and by a marker variable."""

    marker: str
    leader: int = 0
    leader_started: float = 0
    _seen: set[psutil.Process] = field(default_factory=set)
    _strangers: set[int] = field(default_factory=set)

    @classmethod
    def new(cls) -> "ProcessTree":
        return cls(f"EPCV_PROCESS_{os.urandom(8).hex()}", _strangers=set(psutil.pids()))

    def led_by(self, pid: int) -> None:
        self.leader = pid
        with contextlib.suppress(psutil.Error):
            self.leader_started = psutil.Process(pid).create_time()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        seen = [(process.pid, process.create_time()) for process in self._seen]
        (folder / self.marker).write_text(json.dumps([(self.leader, self.leader_started), *seen]))

    @classmethod
    def load(cls, record: Path) -> "ProcessTree":
        """From a damaged record too: its name is the marker."""
        family = cls(record.name)
        with contextlib.suppress(OSError, ValueError, TypeError):
            (family.leader, family.leader_started), *seen = json.loads(record.read_text())
            family._seen = {process for pid, started in seen if (process := _same_process(pid, started))}
        return family

    def notice_members(self) -> bool:
        """Remember descendants now, while their parents link them to the leader. Returns whether any is new."""
        self._strangers.intersection_update(psutil.pids())
        self._seen = {process for process in self._seen if process.is_running()}
        known = len(self._seen)
        if leader := _same_process(self.leader, self.leader_started):
            with contextlib.suppress(psutil.Error):
                self._seen.update(leader.children(recursive=True))
        return len(self._seen) > known

    def end(self, *, own_child: bool, grace: float = GRACE_SECONDS) -> None:
        """Ask every member to end, then insist. The session of a child we just waited for is certainly ours."""
        leader_lives = _same_process(self.leader, self.leader_started) is not None
        session = self.leader if self.leader > 0 and (own_child or leader_lives) else None
        if session and not grace:
            # Finding the rest takes a moment, in which it should write no more.
            with contextlib.suppress(OSError):
                os.killpg(session, signal.SIGSTOP)
        if leader_lives:
            self.notice_members()
        deadline, asked = time.monotonic() + grace, set[psutil.Process]()
        while (members := self._members(session)) and time.monotonic() < deadline + 5:
            insist = time.monotonic() >= deadline
            for member in members if insist else members - asked:
                with contextlib.suppress(psutil.Error):
                    member.send_signal(signal.SIGKILL if insist else signal.SIGTERM)
            asked |= members
            time.sleep(0.01)

    def _members(self, session: int | None) -> set[psutil.Process]:
        found = set()
        for pid in set(psutil.pids()) - self._strangers - {os.getpid()}:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                ours = process in self._seen or os.getsid(pid) == session or self.marker in process.environ()
                if ours and process.status() != psutil.STATUS_ZOMBIE:
                    found.add(process)
        return found


def _same_process(pid: int, started: float) -> psutil.Process | None:
    with contextlib.suppress(psutil.Error):
        if pid > 0 and (process := psutil.Process(pid)).create_time() == started:
            return process
    return None


def end_orphans(folder: Path, *, just_died: bool = False) -> None:
    """End the children that a dead run recorded in `folder`. If it has `just_died`, no id has been reused yet."""
    for record in folder.glob("EPCV_PROCESS_*"):
        ProcessTree.load(record).end(own_child=just_died, grace=0)
        record.unlink(missing_ok=True)
    # Its own git commands are left to finish: one that is cut short leaves a lock, or half a checkout.
    deadline = time.monotonic() + _GIT_PATIENCE
    while (commands := _git_commands(folder.name)) and time.monotonic() < deadline:
        time.sleep(0.02)
    for command in commands:
        with contextlib.suppress(psutil.Error):
            command.terminate()


def _git_commands(run: str) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter(["name", "ppid"]):
        with contextlib.suppress(psutil.Error, OSError):
            orphan = process.info["name"] == "git" and process.info["ppid"] != os.getpid()
            if orphan and process.environ().get(GIT_MARKER) == run and "fsmonitor--daemon" not in process.cmdline():
                found.append(process)
    return found
