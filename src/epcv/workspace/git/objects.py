"""Reading and writing trees through two long-lived git processes. Starting one per tree would cost more than a task."""

import contextlib
import os
import re
import subprocess
import threading
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from epcv.errors import GitError
from epcv.text import one_line

FOLDER, SUBMODULE = "040000", "160000"
Level = Mapping[str, tuple[str, str]]
"""The mode and object of each name in one tree."""


class Objects:
    def __init__(self, git_directory: Path) -> None:
        self._directory = git_directory
        self._processes: dict[str, Any] = {}
        self._lock = threading.Lock()
        self.level = lru_cache(maxsize=256)(self._level)

    def _level(self, tree: str) -> Level:
        """`tree` is the full id of a tree or a commit."""
        with self._talking_to("cat-file", "--batch") as process:
            process.stdin.write(f"{tree}^{{tree}}\n".encode())
            process.stdin.flush()
            header = process.stdout.readline().split()
            data = process.stdout.read(int(header[2]) + 1)[:-1]
        entries = re.findall(rb"(\d+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), data, re.DOTALL)
        return {os.fsdecode(name): (mode.decode().zfill(6), digest.hex()) for mode, name, digest in entries}

    def write(self, level: Level) -> str:
        kinds = {FOLDER: "tree", SUBMODULE: "commit"}
        rows = "".join(f"{mode} {kinds.get(mode, 'blob')} {oid}\t{name}\0" for name, (mode, oid) in level.items())
        with self._talking_to("mktree", "--batch", "-z", "--missing") as process:
            process.stdin.write(os.fsencode(rows) + b"\0")
            process.stdin.flush()
            return str(process.stdout.readline().split()[0].decode())

    @contextlib.contextmanager
    def _talking_to(self, *command: str) -> Iterator[Any]:
        from git.cmd import Git as Program

        with self._lock:
            if command[0] not in self._processes:
                # It ends when its input does, so it cannot outlive this process.
                self._processes[command[0]] = Program(os.sep).execute(
                    ["git", "--no-replace-objects", f"--git-dir={self._directory}", *command],
                    istream=subprocess.PIPE,
                    as_process=True,
                    start_new_session=True,
                )
            process = self._processes[command[0]]
            try:
                yield process
            except BaseException as error:
                del self._processes[command[0]]
                process.kill()
                if not isinstance(error, OSError | IndexError):
                    raise
                said = one_line(process.stderr.read().decode(errors="replace"), 600) or "an object is missing"
                raise GitError(f"git {command[0]} failed in {self._directory}: {said}") from error


def tree_object(level: Level) -> bytes:
    """As git stores it."""
    return b"".join(row for _, row in sorted(map(_tree_row, level.items())))


@lru_cache(maxsize=16_384)
def _tree_row(item: tuple[str, tuple[str, str]]) -> tuple[bytes, bytes]:
    """What it is sorted by, in which a folder's name ends in a slash, and the row itself."""
    name, (mode, oid) = os.fsencode(item[0]), item[1]
    return name + b"/" * (mode == FOLDER), b"%b %b\0%b" % (mode.lstrip("0").encode(), name, bytes.fromhex(oid))


@lru_cache(maxsize=4)
def objects_of(git_directory: Path) -> Objects:
    return Objects(git_directory)
