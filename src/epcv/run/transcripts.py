"""What each agent was told and what it did, kept for `epcv logs`."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

from epcv.change.store import Store
from epcv.workspace.masking import mask

LARGEST_TRANSCRIPT = 50 * 2**20


@contextlib.contextmanager
def transcript(store: Store, role: str, task: str | None, prompt: str) -> Iterator[Callable[[str], None]]:
    """Begin a transcript with the prompt, and yield a function that adds a line. Secrets are masked in both."""
    path = store.folder / "logs" / f"{time.time_ns()}-{role}{_suffix(task)}"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", errors="replace", buffering=1) as file:
        who = f"{role}, task {task}" if task else role
        heading = f"{who}, {time.strftime('%Y-%m-%d %H:%M:%S')}"
        size = file.write(f"===== {heading} =====\n{mask(prompt)}\n----- output -----\n")

        def add(line: str) -> None:
            nonlocal size
            if size >= LARGEST_TRANSCRIPT:
                return
            size += file.write(mask(line) + "\n")
            if size >= LARGEST_TRANSCRIPT:
                file.write("[The rest is left out: this transcript has reached its limit.]\n")

        yield add


def transcripts(store: Store, task: str | None = None) -> list[Path]:
    """Return the transcripts of one task, or with None of the whole change, oldest first."""
    return sorted((store.folder / "logs").glob(f"*{_suffix(task)}"))


def _suffix(task: str | None) -> str:
    """Return the end of a transcript's file name, which says whose it is."""
    if not task:
        return ".log"
    return f"@{quote(task, safe='')[:120]}.log"
