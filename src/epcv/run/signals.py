"""Turning Ctrl-C, `epcv stop` and a closed terminal into an orderly stop."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType

from epcv.errors import Exit
from epcv.workspace.process.runner import Runner

_REASONS = {signal.SIGINT: "Interrupted.", signal.SIGTERM: "Asked to stop.", signal.SIGHUP: "The terminal was closed."}


@contextlib.contextmanager
def interrupting(runner: Runner) -> Iterator[None]:
    """Have signals interrupt the runner during the block. A third Ctrl-C ends the process at once.

    No exception is thrown into the middle of a git operation: the run notices, and puts its work away.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    presses = 0

    def handle(number: int, _: FrameType | None) -> None:
        nonlocal presses
        if number == signal.SIGINT:
            presses += 1
        if presses > 2:
            # As safe as any kill: the watchdog and the next run tidy up.
            os._exit(Exit.STOPPED)
        if number == signal.SIGHUP:
            _discard_output()
        runner.interrupt(_REASONS[signal.Signals(number)])

    handled = list(_REASONS)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        handled.remove(signal.SIGHUP)  # Under nohup a closed terminal is to be ignored.
    earlier = {number: signal.signal(number, handle) for number in handled}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _discard_output() -> None:
    """Send all output to /dev/null, because writing to a closed terminal would fail."""
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
