"""What one run knows about its checks. All its jobs share it."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path

from epcv.config.evidence import Check
from epcv.evidence.checks.outcome import Outcome

_KEPT = 2000


class CheckCache:
    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._outcomes: OrderedDict[tuple[str, str, str], Outcome] = OrderedDict()
        self._seconds: dict[tuple[str, str], float] = {}
        self._texts: dict[Path, str] = {}
        self._told: set[str] = set()
        self._running = self._waiting_alone = 0
        self._alone = False
        self.rewrites = False
        """Some check changes tracked files, so the tree is looked at after each one."""
        self.litter: frozenset[str] = frozenset()
        """The files that the checks made, unignored, before any work was done."""
        self.proved: dict[tuple[str, tuple[str, ...]], list[Outcome]] = {}
        """The proofs that passed at the end of a phase, by the code and their commands."""

    def recall(self, code: str, check: Check) -> Outcome | None:
        with self._lock:
            return self._outcomes.get((code, check.run, check.cwd))

    def remember(self, code: str, outcome: Outcome) -> None:
        command = (outcome.check.run, outcome.check.cwd)
        with self._lock:
            self._outcomes[(code, *command)] = outcome
            self._outcomes.move_to_end((code, *command))
            if len(self._outcomes) > _KEPT:
                self._outcomes.popitem(last=False)
            if outcome.ok or command not in self._seconds:
                self._seconds[command] = outcome.seconds

    def quickest_first(self, checks: list[Check]) -> list[Check]:
        with self._lock:
            return sorted(checks, key=lambda check: self._seconds.get((check.run, check.cwd), 0))

    def as_first_seen(self, file: Path) -> str:
        with self._lock:
            if file not in self._texts:
                self._texts[file] = file.read_text(errors="replace") if file.is_file() else ""
            return self._texts[file]

    def is_news(self, subject: str) -> bool:
        """True once for each subject."""
        with self._lock:
            new = subject not in self._told
            self._told.add(subject)
            return new

    @contextlib.contextmanager
    def turn(self, *, alone: bool, while_waiting: Callable[[], None]) -> Iterator[None]:
        """Leave to run a command, beside others or alone. `while_waiting` may raise to give up."""
        with self._lock:
            self._waiting_alone += alone
            try:
                while self._alone or (self._running if alone else self._waiting_alone):
                    while_waiting()
                    self._lock.wait(0.1)
            finally:
                self._waiting_alone -= alone
            self._running += 1
            self._alone = alone
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                self._alone = False
                self._lock.notify_all()
