"""A change's commits, known by their trailers."""

import re
from dataclasses import dataclass

from epcv.workspace.git.commands import Git

CHANGE_TRAILER, TASK_TRAILER, RUN_TRAILER = "Epcv-Change", "Epcv-Task", "Epcv-Run"
_REVERTS = "This reverts commit "


@dataclass(frozen=True)
class TaskCommit:
    commit: str
    run: int


def task_commits(git: Git, change: str, tip: str, base: str | None = None) -> dict[str, TaskCommit]:
    """The newest commit of each task that has not been reverted."""
    fields = "%x00".join(f"%(trailers:key={key},valueonly)" for key in (CHANGE_TRAILER, TASK_TRAILER, RUN_TRAILER))
    wanted = ("--fixed-strings", f"--grep={CHANGE_TRAILER}: {change}", f"--grep={_REVERTS}")
    search = ("log", *wanted, f"--format=%H%x00{fields}%x00%b%x00", "-z", tip)
    log = (git.attempt(*search, f"^{base}", "--") if base else None) or git.attempt(*search, "--") or ""
    found: dict[str, TaskCommit] = {}
    values, reverted = [value.strip() for value in log.split("\0")], set[str]()
    for start in range(0, len(values) - 5, 6):
        commit, changes, tasks, run, body = values[start : start + 5]
        if commit in reverted:
            continue
        reverted.update(re.findall(rf"^{_REVERTS}(\w+)", body, re.MULTILINE))
        if change in changes.splitlines():
            number = max((int(line) for line in run.split() if line.isdecimal()), default=1)
            for task in tasks.splitlines():
                found.setdefault(task, TaskCommit(commit, number))
    return found
