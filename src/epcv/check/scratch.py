"""A scratch folder that is removed afterwards, with the processes that were started in it, even after `kill -9`."""

import contextlib
import fcntl
import itertools
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from epcv.workspace.process.tree import end_orphans

RECORDS = "processes"
"""The folder, within a scratch folder, in which a `Runner` notes its children."""


@contextlib.contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty folder that no other process is using.

    A second process removes it, once its pipe from this one closes. That happens however this process ends.
    """
    parent.mkdir(parents=True, exist_ok=True)
    with _first_free(parent) as (folder, lock):
        # A power cut ends both processes.
        _clean(folder, just_died=False)
        # It will hold copies of private files, such as .env.
        folder.mkdir(mode=0o700)
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(folder)],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        ):
            yield folder


@contextlib.contextmanager
def _first_free(parent: Path) -> Iterator[tuple[Path, IO[str]]]:
    """Lock the first numbered folder that is not in use. Build caches that go by path gain from a recurring name."""
    for number in itertools.count(1):
        with (parent / f"{number}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield parent / str(number), lock
            return


def _clean(folder: Path, *, just_died: bool) -> None:
    end_orphans(folder / RECORDS, just_died=just_died)
    if folder.exists():
        # Go's module cache, and tests of permissions, leave folders that cannot be written. This follows no link.
        unwritable = ["-type", "d", "!", "-perm", "-700"]
        subprocess.run(["find", str(folder), *unwritable, "-exec", "chmod", "u+rwx", "{}", ";"], check=False)
        shutil.rmtree(folder)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    _clean(Path(sys.argv[1]), just_died=True)
