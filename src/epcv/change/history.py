"""A change's commits, known by their trailers."""

from dataclasses import dataclass

from epcv.workspace.git import Git

CHANGE_TRAILER, TASK_TRAILER, RUN_TRAILER = "Epcv-Change", "Epcv-Task", "Epcv-Run"


@dataclass(frozen=True)
class TaskCommit:
    commit: str
    run: int


def task_commits(git: Git, change: str, tip: str, base: str | None = None) -> dict[str, TaskCommit]:
    """The newest commit of each task."""
    fields = "%x00".join(f"%(trailers:key={key},valueonly)" for key in (CHANGE_TRAILER, TASK_TRAILER, RUN_TRAILER))
    search = ("log", "--fixed-strings", f"--grep={CHANGE_TRAILER}: {change}", f"--format=%H%x00{fields}%x01", tip)
    log = (git.attempt(*search, f"^{base}", "--") if base else None) or git.attempt(*search, "--") or ""
    found: dict[str, TaskCommit] = {}
    for entry in log.split("\x01")[:-1]:
        commit, changes, tasks, run = (field.strip() for field in entry.split("\0"))
        if change in changes.splitlines():
            number = max((int(line) for line in run.split() if line.isdecimal()), default=1)
            for task in tasks.splitlines():
                found.setdefault(task, TaskCommit(commit, number))
    return found
