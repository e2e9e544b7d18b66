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


@dataclass(frozen=True)
class Result:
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
        self._seconds, self._last = 0.0, time.monotonic()

    def read(self) -> float:
        current = time.monotonic()
        self._seconds += min(current - self._last, _LONGEST_TICK)
        self._last = current
        return self._seconds


class Runner:
    def __init__(self, records: Path | None = None, *, sandbox: bool = False) -> None:
        """Live children are noted in `records`, so that `end_orphans` can find them after a kill."""
        self.sandbox = sandbox
        self.interruption: str | None = None
        self._records = records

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
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        access: Access | None = None,
        separate_stderr: bool = False,
        on_line: Listener | None = None,
        on_stderr: Listener | None = None,
        limit: int = OUTPUT_LIMIT,
        stop: threading.Event | None = None,
    ) -> Result:
        """Run to the end, or until `stop` is set, and leave none of its descendants alive.

        `access` is what it may write when the sandbox is on; without one it is never sandboxed.
        A program that cannot be started gives exit code 127, as in a shell.
        """
        self.raise_if_interrupted()
        argv = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
        if self.sandbox and access:
            argv = sandboxed(argv, cwd, access)
        out, err, watch = Capture(limit, on_line), Capture(limit, on_stderr), Stopwatch()
        with self._family() as family, tempfile.TemporaryFile() as source:
            source.write(stdin.encode(errors="replace"))
            source.seek(0)
            try:
                child = subprocess.Popen(
                    argv,
                    cwd=cwd,
                    env=child_environment(env) | {family.marker: "1", "PWD": str(cwd)},
                    stdin=source,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE if separate_stderr else subprocess.STDOUT,
                    start_new_session=True,
                )
            except (OSError, ValueError) as error:
                message = f"Cannot start {argv[0]}: {error}"
                return Result(127, "" if separate_stderr else message, message if separate_stderr else "", 0)
            with child, _Pipes({child.stdout: out, child.stderr: err}) as pipes:
                try:
                    family.led_by(child.pid)
                    if self._records:
                        family.save(self._records)
                    timed_out = self._attend(child, family, pipes, watch, timeout, idle_timeout, stop)
                finally:
                    family.end(own_child=True)
                pipes.drain()
        self.raise_if_interrupted()
        return Result(child.returncode, out.text(), err.text(), watch.read(), timed_out)

    def _attend(
        self,
        child: subprocess.Popen[bytes],
        family: ProcessTree,
        pipes: "_Pipes",
        watch: Stopwatch,
        timeout: float,
        idle_timeout: float | None,
        stop: threading.Event | None,
    ) -> Timeout | None:
        last_output, next_census = 0.0, 0.2
        while child.poll() is None and not self.interruption and not (stop and stop.is_set()):
            if not pipes.open:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_TICK)
            elif pipes.read(_TICK):
                last_output = watch.read()
            elapsed = watch.read()
            if elapsed > next_census:
                if family.notice_members() and self._records:
                    family.save(self._records)
                next_census = elapsed + 1
            if elapsed > timeout:
                return "total"
            if idle_timeout and elapsed - last_output > idle_timeout:
                return "idle"
        return None

    @contextlib.contextmanager
    def _family(self) -> Iterator[ProcessTree]:
        family = ProcessTree.new()
        if self._records:
            family.save(self._records)
        try:
            yield family
        finally:
            if self._records:
                (self._records / family.marker).unlink(missing_ok=True)


class _Pipes(contextlib.AbstractContextManager["_Pipes"]):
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
        """Whether anything arrived."""
        events = self._selector.select(timeout)
        for key, _ in events:
            if chunk := os.read(key.fd, 2**16):
                key.data.add(chunk)
            else:
                self._selector.unregister(key.fileobj)
        return bool(events)

    def drain(self) -> None:
        # Bounded, because a descendant that escaped could write for ever.
        for _ in range(256):
            if not self.open or not self.read(0):
                break
        for capture in self._captures:
            capture.flush()
