"""A change's commits, known by their trailers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from epcv.change.state import Renaming
from epcv.workspace.git.commands import Git

CHANGE_TRAILER = "Epcv-Change"
TASK_TRAILER = "Epcv-Task"
RUN_TRAILER = "Epcv-Run"
_REVERTS = "This reverts commit "


@dataclass(frozen=True)
class TaskCommit:
    """A task's commit, and which run of the task made it. Reopening a task begins its next run."""

    commit: str
    run: int


def task_commits(
    git: Git, change: str, tip: str, base: str | None = None, renaming: Renaming | None = None
) -> dict[str, TaskCommit]:
    """Return the newest commit of each task that has not been reverted."""
    renaming = renaming or Renaming()
    found: dict[str, TaskCommit] = {}
    reverted: set[str] = set()
    for commit, changes, tasks, runs, body in _log(git, change, tip, base):
        if commit in reverted:
            continue
        reverted.update(re.findall(rf"^{_REVERTS}(\w+)", body, re.MULTILINE))
        if change not in changes.splitlines():
            continue
        run = max((int(word) for word in runs.split() if word.isdecimal()), default=1)
        for trailer in tasks.splitlines():
            for task in renaming.tasks_of(trailer, run):
                found.setdefault(task, TaskCommit(commit, run))
    return found


def _log(git: Git, change: str, tip: str, base: str | None) -> Iterator[list[str]]:
    """Yield the id, the three trailers and the body of the change's commits and of all reverts, newest first."""
    trailers = [f"%(trailers:key={key},valueonly)" for key in (CHANGE_TRAILER, TASK_TRAILER, RUN_TRAILER)]
    fields = ["%H", *trailers, "%b"]
    wanted = ("--fixed-strings", f"--grep={CHANGE_TRAILER}: {change}", f"--grep={_REVERTS}")
    search = ("log", *wanted, f"--format={'%x00'.join(fields)}%x00", "-z", tip)
    log = None
    if base:
        log = git.attempt(*search, f"^{base}", "--")
    if not log:
        log = git.attempt(*search, "--") or ""
    values = [value.strip() for value in log.split("\0")]
    # `-z` ends each commit with one more NUL, so an empty value follows its fields.
    for start in range(0, len(values) - len(fields), len(fields) + 1):
        yield values[start : start + len(fields)]
