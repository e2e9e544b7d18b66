"""Removing the locks of git commands that were killed."""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

_WAIT_SECONDS = 10


def clear_locks(root: Path, candidates: Iterable[Path]) -> None:
    """Remove these lock files. While a git command runs in `root`, any of them may be in use, so it is waited for."""
    deadline = time.monotonic() + _WAIT_SECONDS
    locks = [lock for lock in candidates if lock.exists()]
    while locks and _git_is_running(root):
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)
        locks = [lock for lock in locks if lock.exists()]
    for lock in locks:
        lock.unlink(missing_ok=True)


def _git_is_running(root: Path) -> bool:
    for process in psutil.process_iter(["name"]):
        with contextlib.suppress(psutil.Error):
            if process.info["name"] == "git" and Path(process.cwd()).is_relative_to(root):
                return True
    return False
