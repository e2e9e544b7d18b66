"""Finding and ending a child with all its descendants, even after epcv itself was killed."""

import contextlib
import json
import os
import signal
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import psutil

GRACE_SECONDS = 2.0
GIT_MARKER = "EPCV_GIT_OF_RUN"
"""Inherited by a run's own git commands and by no other child. It names the run's folder of records."""

_GIT_WAIT_SECONDS = 10
_KILL_WAIT_SECONDS = 5


@dataclass
class ProcessTree:
    """A child and its descendants.

    A process id alone may have been reused, so members are known by their start time and by a marker variable.
    """

    marker: str
    """The name of an environment variable that only this tree's members inherit."""
    leader: int = 0
    """The child's process id."""
    leader_started: float = 0
    _seen: set[psutil.Process] = field(default_factory=set)
    _strangers: set[int] = field(default_factory=set)
    """The processes that were running before the child began."""

    @classmethod
    def new(cls) -> "ProcessTree":
        """Return the tree of a child that is about to be started."""
        return cls(f"EPCV_PROCESS_{os.urandom(8).hex()}", _strangers=set(psutil.pids()))

    def led_by(self, pid: int) -> None:
        """Note the child, once it has been started."""
        self.leader = pid
        with contextlib.suppress(psutil.Error):
            self.leader_started = psutil.Process(pid).create_time()

    def save(self, folder: Path) -> None:
        """Write a record from which another process can end this tree."""
        folder.mkdir(parents=True, exist_ok=True)
        seen = [(process.pid, process.create_time()) for process in self._seen]
        (folder / self.marker).write_text(json.dumps([(self.leader, self.leader_started), *seen]))

    @classmethod
    def load(cls, record: Path) -> "ProcessTree":
        """Read a record. A damaged one is still of use, because its name is the marker."""
        tree = cls(record.name)
        with contextlib.suppress(OSError, ValueError, TypeError):
            leader, *seen = json.loads(record.read_text())
            tree.leader, tree.leader_started = leader
            processes = [_same_process(pid, started) for pid, started in seen]
            tree._seen = {process for process in processes if process}
        return tree

    def notice_members(self) -> bool:
        """Remember descendants now, while their parents link them to the leader. Return whether any is new."""
        self._strangers.intersection_update(psutil.pids())
        self._seen = {process for process in self._seen if process.is_running()}
        known = len(self._seen)
        leader = _same_process(self.leader, self.leader_started)
        if leader:
            with contextlib.suppress(psutil.Error):
                self._seen.update(leader.children(recursive=True))
        return len(self._seen) > known

    def end(self, *, own_child: bool, grace: float = GRACE_SECONDS) -> None:
        """Ask every member to end, and kill those that are left after `grace` seconds.

        The leader's session counts too while the leader lives, or if it was our `own_child`: its id is then not reused.
        """
        leader_lives = _same_process(self.leader, self.leader_started) is not None
        session = None
        if self.leader > 0 and (own_child or leader_lives):
            session = self.leader
        if session and not grace:
            # Finding the rest takes a moment, in which it should write no more.
            with contextlib.suppress(OSError):
                os.killpg(session, signal.SIGSTOP)
        if leader_lives:
            self.notice_members()

        kill_at = time.monotonic() + grace
        asked: set[psutil.Process] = set()
        while True:
            members = self._members(session)
            now = time.monotonic()
            if not members or now >= kill_at + _KILL_WAIT_SECONDS:
                return
            if now >= kill_at:
                _send(signal.SIGKILL, members)
            else:
                _send(signal.SIGTERM, members - asked)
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


def _send(number: signal.Signals, processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def _same_process(pid: int, started: float) -> psutil.Process | None:
    """Return the process with this id, unless it has ended or the id now belongs to another."""
    if pid <= 0:
        return None
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.create_time() == started:
            return process
    return None


def end_orphans(folder: Path, *, just_died: bool = False) -> None:
    """End the children that a dead run recorded in `folder`. If it has `just_died`, no id has been reused yet."""
    for record in folder.glob("EPCV_PROCESS_*"):
        ProcessTree.load(record).end(own_child=just_died, grace=0)
        record.unlink(missing_ok=True)
    # Its own git commands are left to finish: one that is cut short leaves a lock, or half a checkout.
    deadline = time.monotonic() + _GIT_WAIT_SECONDS
    commands = _git_commands(folder.name)
    while commands and time.monotonic() < deadline:
        time.sleep(0.02)
        commands = _git_commands(folder.name)
    _send(signal.SIGTERM, commands)


def _git_commands(run: str) -> list[psutil.Process]:
    """Return the git commands that a dead run started, and that are still running."""
    found = []
    for process in psutil.process_iter(["name", "ppid"]):
        if process.info["name"] != "git" or process.info["ppid"] == os.getpid():
            continue
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(GIT_MARKER) == run and "fsmonitor--daemon" not in process.cmdline():
                found.append(process)
    return found
