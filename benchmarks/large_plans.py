"""How the dry run and the scheduler grow with the number of tasks."""

import json
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from epcv.change.plan import Plan
from epcv.change.reconcile import reconcile
from epcv.change.schedule import next_task, running_order
from epcv.change.state import State
from epcv.formats.registry import read_plan
from tests.support.project import EPCV, bare_environment

_TASKS_IN_ALL = 15_000


def _checklist(count: int) -> str:
    """Return a tasks.md in which every ten tasks are a phase, and each task depends on the one before."""
    rows = []
    for number in range(1, count + 1):
        if number % 10 == 1:
            rows.append(f"## Phase {number // 10 + 1}: Part {number}")
        needs = f" (depends on T{number - 1:04})" if number > 1 else ""
        rows.append(f"- [ ] T{number:04} Add rate {number}{needs}")
    return "\n".join(rows)


def _tree(count: int) -> str:
    """Return a tasks.json of one phase, in which two tasks depend on each, so that many are ready at once."""
    tasks = []
    for number in range(1, count + 1):
        needs = [number // 2] if number > 1 else []
        tasks.append({"id": number, "title": f"Add rate {number}", "status": "pending", "dependencies": needs})
    return json.dumps({"master": {"tasks": tasks}}, indent=1)


SHAPES = {"checklist": ("tasks.md", _checklist), "tree": ("tasks.json", _tree)}


def _write(home: Path, shape: str, count: int) -> Path:
    name, text_of = SHAPES[shape]
    path = Path(tempfile.mkdtemp(dir=home), name)
    path.write_text(text_of(count))
    return path


Timer = Callable[[], float]
"""Does its work once more, and returns the seconds for one plan."""


def dry_run_timer(home: Path, shape: str, count: int) -> Timer:
    """Time the whole command."""
    command = [*EPCV, "batch", str(_write(home, shape, count)), "--dry-run", "--jobs", "4"]

    def seconds() -> float:
        started = time.monotonic()
        subprocess.run(command, cwd=home, env=bare_environment(home), capture_output=True, check=True)
        return time.monotonic() - started

    return seconds


def order_timer(home: Path, shape: str, count: int) -> Timer:
    """Time the scheduler's way through the whole plan."""
    return _timer(home, shape, count, lambda state, plan: running_order(state, plan, 4))


def next_task_timer(home: Path, shape: str, count: int) -> Timer:
    """Time one choice of the scheduler's, as a run makes it before each task."""
    return _timer(home, shape, count, lambda state, plan: next_task(state, plan, 1, (), 4))


def _timer(home: Path, shape: str, count: int, schedule: Callable[[State, Plan], object]) -> Timer:
    """Time `schedule` on one plan. Each size goes through as many tasks, so that the processor's cache helps alike."""
    # The sizes differ a little, or the order that is cached for one plan would serve the next.
    plans = [read_plan(_write(home, shape, count - extra % 3)) for extra in range(_TASKS_IN_ALL // count)]
    states = [State(change="rates", folder=".", plan=".") for _ in plans]
    for state, plan in zip(states, plans, strict=True):
        reconcile(state, plan, {})

    def schedule_all() -> None:
        for state, plan in zip(states, plans, strict=True):
            schedule(state, plan)

    return lambda: timeit.timeit(schedule_all, number=1) / len(plans)
