"""The one runner of child processes: environment, time-outs, bounded output, sandbox and clean-up."""

import contextlib
import os
import selectors
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from epcv.errors import Interrupted
from epcv.workspace.process.environment import child_environment
from epcv.workspace.process.output import Capture
from epcv.workspace.process.sandbox import Access, sandboxed
from epcv.workspace.process.tree import ProcessTree

Command = str | Sequence[str]
"""A string is run by the shell."""
Listener = Callable[[str], None]
Timeout = Literal["total", "idle"]

OUTPUT_LIMIT = 2**20
_TICK = 0.05
# A longer gap between ticks means that the machine slept, or that this process was stopped.
_LONGEST_TICK = 2.0
# When to search for a child's descendants, in seconds.
_FIRST_SEARCH = 0.2
_BETWEEN_SEARCHES = 1.0
_NOT_FOUND = 127


@dataclass(frozen=True)
class Result:
    """How a child ended, and what it printed."""

    exit_code: int
    stdout: str
    """Holds standard error too, unless the two were kept apart."""
    stderr: str
    seconds: float
    timed_out: Timeout | None = None

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out


class Stopwatch:
    """Counts only time awake, provided that it is read often."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._last = time.monotonic()

    def read(self) -> float:
        """Return the seconds so far."""
        current = time.monotonic()
        self._seconds += min(current - self._last, _LONGEST_TICK)
        self._last = current
        return self._seconds


@dataclass(frozen=True)
class _Limits:
    """When a child must be ended."""

    total: float
    idle: float | None
    stop: threading.Event | None

    @property
    def is_stopped(self) -> bool:
        return self.stop is not None and self.stop.is_set()


class Runner:
    """Runs agents, checks and hooks. Threads may share it."""

    def __init__(self, records: Path | None = None, *, sandbox: bool = False) -> None:
        """Live children are noted in `records`, so that `end_orphans` can find them after a kill."""
        self.sandbox = sandbox
        self.interruption: str | None = None
        self.records = records

    def interrupt(self, reason: str) -> None:
        """Make every running and later child end in Interrupted. Safe in a signal handler."""
        self.interruption = self.interruption or reason

    def raise_if_interrupted(self) -> None:
        if self.interruption:
            raise Interrupted(self.interruption)

    def wait_until(self, moment: float) -> None:
        """Sleep until a time on the wall clock, or until interrupted."""
        while (left := moment - time.time()) > 0:
            self.raise_if_interrupted()
            time.sleep(min(left, _TICK))

    def run(
        self,
        command: Command,
        *,
        cwd: Path,
        timeout: float,
        idle_timeout: float | None = None,
        stdin: str | IO[bytes] = "",
        env: Mapping[str, str | None] | None = None,
        access: Access | None = None,
        separate_stderr: bool = False,
        on_line: Listener | None = None,
        on_stderr: Listener | None = None,
        limit: int = OUTPUT_LIMIT,
        stop: threading.Event | None = None,
    ) -> Result:
        """Run to the end, or until `stop` is set, and leave none of its descendants alive.

        `stdin` is the whole input, or an open file or pipe, which the caller closes.
        `env` changes epcv's own environment, and None there removes a variable.
        `access` is what it may write when the sandbox is on; without one it is never sandboxed.
        A program that cannot be started gives exit code 127, as in a shell.
        """
        self.raise_if_interrupted()
        argv = self._arguments(command, cwd, access)
        output = Capture(limit, on_line)
        errors = Capture(limit, on_stderr)
        stopwatch = Stopwatch()
        with self._recorded_tree() as tree, _as_file(stdin) as input_file:
            try:
                child = subprocess.Popen(
                    argv,
                    cwd=cwd,
                    env=child_environment(env) | {tree.marker: "1", "PWD": str(cwd)},
                    stdin=input_file,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE if separate_stderr else subprocess.STDOUT,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                return _not_started(f"Cannot start {argv[0]}: {error}", separate_stderr)
            with child, _Pipes({child.stdout: output, child.stderr: errors}) as pipes:
                try:
                    tree.led_by(child.pid)
                    self._record(tree)
                    timed_out = self._wait(child, tree, pipes, stopwatch, _Limits(timeout, idle_timeout, stop))
                finally:
                    tree.end(own_child=True)
                pipes.drain()
        self.raise_if_interrupted()
        return Result(child.returncode, output.text(), errors.text(), stopwatch.read(), timed_out)

    def _arguments(self, command: Command, cwd: Path, access: Access | None) -> list[str]:
        argv = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
        if self.sandbox and access:
            return sandboxed(argv, cwd, access)
        return argv

    def _wait(
        self, child: subprocess.Popen[bytes], tree: ProcessTree, pipes: "_Pipes", stopwatch: Stopwatch, limits: _Limits
    ) -> Timeout | None:
        """Read a child's output until it ends or must be ended. Return the time-out that it met, if any."""
        last_output = 0.0
        next_search = _FIRST_SEARCH
        while child.poll() is None:
            if self.interruption or limits.is_stopped:
                return None
            if not pipes.open:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_TICK)
            elif pipes.read(_TICK):
                last_output = stopwatch.read()

            elapsed = stopwatch.read()
            if elapsed > next_search:
                if tree.notice_members():
                    self._record(tree)
                next_search = elapsed + _BETWEEN_SEARCHES
            if elapsed > limits.total:
                return "total"
            if limits.idle and elapsed - last_output > limits.idle:
                return "idle"
        return None

    @contextlib.contextmanager
    def _recorded_tree(self) -> Iterator[ProcessTree]:
        """Yield a new tree. It is recorded before its child starts, so that no kill can leave one unrecorded."""
        tree = ProcessTree.new()
        self._record(tree)
        try:
            yield tree
        finally:
            if self.records:
                (self.records / tree.marker).unlink(missing_ok=True)

    def _record(self, tree: ProcessTree) -> None:
        if self.records:
            tree.save(self.records)


@contextlib.contextmanager
def _as_file(stdin: str | IO[bytes]) -> Iterator[IO[bytes]]:
    if not isinstance(stdin, str):
        yield stdin
        return
    with tempfile.TemporaryFile() as file:
        file.write(stdin.encode(errors="replace"))
        file.seek(0)
        yield file


def _not_started(message: str, separate_stderr: bool) -> Result:
    if separate_stderr:
        return Result(_NOT_FOUND, stdout="", stderr=message, seconds=0)
    return Result(_NOT_FOUND, stdout=message, stderr="", seconds=0)


class _Pipes(contextlib.AbstractContextManager["_Pipes"]):
    """Reads a child's pipes into their captures, without blocking on either."""

    def __init__(self, captures: Mapping[IO[bytes] | None, Capture]) -> None:
        self._selector = selectors.DefaultSelector()
        self._captures = list(captures.values())
        for pipe, capture in captures.items():
            if pipe:
                self._selector.register(pipe, selectors.EVENT_READ, capture)

    def __exit__(self, *_: object) -> None:
        self._selector.close()

    @property
    def open(self) -> bool:
        return bool(self._selector.get_map())

    def read(self, timeout: float) -> bool:
        """Wait for output, and return whether anything arrived."""
        events = self._selector.select(timeout)
        for key, _ in events:
            chunk = os.read(key.fd, 2**16)
            if chunk:
                key.data.add(chunk)
            else:
                self._selector.unregister(key.fileobj)
        return bool(events)

    def drain(self) -> None:
        """Read what is left. That has a limit, because a descendant that escaped could write for ever."""
        for _ in range(256):
            if not self.open or not self.read(0):
                break
        for capture in self._captures:
            capture.flush()
