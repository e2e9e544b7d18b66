"""Locks that the system frees when their holder dies. A shared lock lets `status` see whether one is held."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from epcv.errors import Refused


@contextlib.contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Wait for the lock, and hold it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def wait_until_free(path: Path) -> None:
    """Return once nobody holds the lock."""
    with contextlib.suppress(FileNotFoundError), path.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)


@contextlib.contextmanager
def if_free(path: Path) -> Iterator[bool]:
    """Yield whether nobody holds the lock. If so, nobody can take it until the block ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        yield _try_lock(file.fileno(), fcntl.LOCK_SH)


@contextlib.contextmanager
def running(path: Path, what: str) -> Iterator[None]:
    """Hold the lock for a whole run, or refuse and name the process that does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        # `holder` takes the lock for a moment, which must not turn a run away.
        deadline = time.monotonic() + 1
        while not _try_lock(file.fileno(), fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise Refused(
                    f"{what} is in use by another run, process {holder(path)}. Wait for it, or end it with: epcv stop"
                )
            time.sleep(0.02)
        file.truncate(0)
        file.write(str(os.getpid()))
        file.flush()
        yield


def holder(path: Path) -> int | None:
    """Return the process that holds a run's lock, if one does. It is 0 until the holder has written its id."""
    try:
        with path.open() as file:
            if _try_lock(file.fileno(), fcntl.LOCK_SH):
                return None
            return int(file.read() or 0)
    except FileNotFoundError:
        return None


def _try_lock(descriptor: int, kind: int) -> bool:
    """Take the lock without waiting. Return whether that worked."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
