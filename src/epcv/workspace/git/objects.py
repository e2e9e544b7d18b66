"""Reading and writing single trees through two long-lived git processes.

Starting a process for each tree would cost more than the rest of a task.
"""

import contextlib
import os
import re
import threading
import weakref
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import IO

from epcv.errors import GitError
from epcv.text import one_line
from epcv.workspace.git.gitpython import GitProcess, start_git

# The modes that a tree gives to these.
FOLDER = "040000"
SUBMODULE = "160000"

Level = Mapping[str, tuple[str, str]]
"""The mode and object of each name in one tree."""

_OBJECT_TYPES = {FOLDER: "tree", SUBMODULE: "commit"}


class Objects:
    """The trees of one repository. Threads may share it."""

    def __init__(self, git_directory: Path) -> None:
        self._directory = git_directory
        self._processes: dict[str, GitProcess] = {}
        self._lock = threading.Lock()
        self.level = lru_cache(maxsize=256)(self._read)

    def _read(self, tree: str) -> Level:
        """Return what is directly in a tree. `tree` is the full id of a tree or a commit."""
        with self._ask(["cat-file", "--batch"], f"{tree}^{{tree}}\n".encode()) as answer:
            size = int(answer.readline().split()[2])
            data = answer.read(size + 1).removesuffix(b"\n")
        id_bytes = len(tree) // 2
        rows = re.findall(rb"(\d+) ([^\0]+)\0(.{%d})" % id_bytes, data, re.DOTALL)
        return {os.fsdecode(name): (mode.decode().zfill(6), digest.hex()) for mode, name, digest in rows}

    def write(self, level: Level) -> str:
        """Store a tree, and return its id."""
        rows = [f"{mode} {_OBJECT_TYPES.get(mode, 'blob')} {oid}\t{name}\0" for name, (mode, oid) in level.items()]
        request = os.fsencode("".join(rows)) + b"\0"
        with self._ask(["mktree", "--batch", "-z", "--missing"], request) as answer:
            return answer.readline().split()[0].decode()

    @contextlib.contextmanager
    def _ask(self, command: list[str], request: bytes) -> Iterator[IO[bytes]]:
        """Send a request to a command's process, and yield its output. After any error the process is replaced."""
        name = command[0]
        with self._lock:
            if name not in self._processes:
                # It ends when its input does, so it cannot outlive this process.
                options = ["--no-replace-objects", f"--git-dir={self._directory}"]
                self._processes[name] = start_git(Path(os.sep), [*options, *command])
                weakref.finalize(self, _end, self._processes[name])
            process = self._processes[name]
            assert process.stdin and process.stdout and process.stderr
            try:
                process.stdin.write(request)
                process.stdin.flush()
                yield process.stdout
            except BaseException as error:
                del self._processes[name]
                process.kill()
                # An IndexError is an answer that was cut short.
                if not isinstance(error, OSError | IndexError):
                    raise
                said = one_line(process.stderr.read().decode(errors="replace"), 600) or "an object is missing"
                raise GitError(f"git {name} failed in {self._directory}: {said}") from error


def _end(process: GitProcess) -> None:
    """End a process that is no longer asked anything, and close its pipes."""
    process.kill()
    with contextlib.suppress(OSError):
        process.communicate()


@lru_cache(maxsize=4)
def objects_of(git_directory: Path) -> Objects:
    """Return the `Objects` that all the working trees of a repository share."""
    return Objects(git_directory)


def tree_object(level: Level) -> bytes:
    """Return a tree's bytes as git stores them."""
    rows = sorted(_tree_row(name, entry) for name, entry in level.items())
    return b"".join(row for _, row in rows)


@lru_cache(maxsize=16_384)
def _tree_row(name: str, entry: tuple[str, str]) -> tuple[bytes, bytes]:
    """Return what a tree's row is sorted by, and the row itself."""
    mode, oid = entry
    encoded = os.fsencode(name)
    row = b"%b %b\0%b" % (mode.lstrip("0").encode(), encoded, bytes.fromhex(oid))
    if mode == FOLDER:
        return encoded + b"/", row
    return encoded, row
