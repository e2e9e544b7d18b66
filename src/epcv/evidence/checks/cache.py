"""What one run knows about its checks. All its jobs share it."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path

from epcv.config.evidence import Check
from epcv.evidence.checks.outcome import Outcome

_MOST_OUTCOMES = 2000


class CheckCache:
    """The outcome of each check by the id of the code that it ran on, and what else a run learns from its checks."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcomes: OrderedDict[tuple[str, str, str], Outcome] = OrderedDict()
        self._seconds: dict[tuple[str, str], float] = {}
        self._texts: dict[Path, str] = {}
        self._told: set[str] = set()
        self._turns = _Turns()
        self.rewrites = False
        """Some check changes tracked files, so the tree is looked at after each one."""
        self.generated: frozenset[str] = frozenset()
        """The files that the checks are known to make, and that git does not ignore."""
        self.proved: dict[tuple[str, tuple[str, ...]], list[Outcome]] = {}
        """The proofs that passed at the end of a phase, by the code and their commands."""

    def recall(self, code: str, check: Check) -> Outcome | None:
        """Return the check's last outcome on the code with this id, if there is one."""
        with self._lock:
            return self._outcomes.get((code, check.run, check.cwd))

    def remember(self, code: str, outcome: Outcome) -> None:
        """Store an outcome, and how long the check took. The oldest outcome makes room for it."""
        command = (outcome.check.run, outcome.check.cwd)
        key = (code, *command)
        with self._lock:
            self._outcomes[key] = outcome
            self._outcomes.move_to_end(key)
            if len(self._outcomes) > _MOST_OUTCOMES:
                self._outcomes.popitem(last=False)
            # A red run may have stopped early, so its time counts only if there is no other.
            if outcome.ok or command not in self._seconds:
                self._seconds[command] = outcome.seconds

    def quickest_first(self, checks: list[Check]) -> list[Check]:
        """Sort checks by how long they last took. One that has never run comes first."""
        with self._lock:
            return sorted(checks, key=lambda check: self._seconds.get((check.run, check.cwd), 0))

    def as_first_seen(self, file: Path) -> str:
        """Return the text that a file had when this run first asked for it."""
        with self._lock:
            if file not in self._texts:
                self._texts[file] = file.read_text(errors="replace") if file.is_file() else ""
            return self._texts[file]

    def is_news(self, subject: str) -> bool:
        """Return True once for each subject, so that a warning is not repeated for every task."""
        with self._lock:
            new = subject not in self._told
            self._told.add(subject)
            return new

    def turn(self, *, alone: bool, while_waiting: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
        """Wait until a command may run, beside those of other jobs or alone. `while_waiting` may raise to give up."""
        return self._turns.take(alone=alone, while_waiting=while_waiting)


class _Turns:
    """A readers-writer lock. A command that waits to run alone goes before any that come after it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0
        self._running_alone = False
        self._waiting_to_run_alone = 0

    @contextlib.contextmanager
    def take(self, *, alone: bool, while_waiting: Callable[[], None]) -> Iterator[None]:
        with self._changed:
            if alone:
                self._wait_to_run_alone(while_waiting)
            else:
                self._wait_to_run_beside_others(while_waiting)
            self._running += 1
            self._running_alone = alone
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._running_alone = False
                self._changed.notify_all()

    def _wait_to_run_alone(self, while_waiting: Callable[[], None]) -> None:
        self._waiting_to_run_alone += 1
        try:
            while self._running:
                while_waiting()
                self._changed.wait(0.1)
        finally:
            self._waiting_to_run_alone -= 1

    def _wait_to_run_beside_others(self, while_waiting: Callable[[], None]) -> None:
        while self._running_alone or self._waiting_to_run_alone:
            while_waiting()
            self._changed.wait(0.1)
