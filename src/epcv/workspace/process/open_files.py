"""Finding the files that a running program is writing."""

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

import psutil


def being_written(root: Path, paths: Collection[str]) -> set[str]:
    """Return those of `paths` that a process holds open for writing. Only Linux says how a file was opened."""
    if not paths:
        return set()
    prefix = f"{root}{os.sep}"
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            for file in process.open_files():
                if getattr(file, "mode", "r") != "r" and file.path.startswith(prefix):
                    found.add(file.path.removeprefix(prefix))
    return found.intersection(paths)
