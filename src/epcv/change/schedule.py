"""What is to be done next: which phase, and which task in it."""

from collections.abc import Collection
from functools import cache, lru_cache
from graphlib import CycleError, TopologicalSorter

from epcv.change.plan import Plan, Task
from epcv.change.ready import ReadyTasks
from epcv.change.state import State
from epcv.change.transitions import SETTLED, STUCK
from epcv.paths import is_listed, normal_path

_Graph = tuple[tuple[str, tuple[str, ...]], ...]
"""Each task, with those that must come before it."""


def graph_faults(plan: Plan) -> list[str]:
    """Return what would keep these tasks from ever being run in order."""
    faults = []
    try:
        _dependants_first(_graph(plan))
    except CycleError as error:
        cycle = " → ".join(reversed(error.args[1]))
        faults.append(f"These tasks depend on each other in a cycle: {cycle}.")
    by_id = {task.id: task for task in plan.tasks}
    for task in plan.tasks:
        if task.status in SETTLED:
            continue
        for needed in task.depends_on:
            if needed not in by_id:
                faults.append(f"Task {task.id} has an unknown dependency: task {needed} is not in the plan.")
            elif by_id[needed].phase > task.phase and by_id[needed].status not in SETTLED:
                faults.append(f"Task {task.id} in phase {task.phase} depends on task {needed} of a later phase.")
    return faults


def _graph(plan: Plan) -> _Graph:
    return tuple((task.id, task.depends_on + task.after) for task in plan.tasks)


@lru_cache(maxsize=2)
def _dependants_first(graph: _Graph) -> list[str]:
    """Return the task ids, each before those that it needs. Raise CycleError if there is no such order."""
    return list(TopologicalSorter(dict(graph)).static_order())[::-1]


def waiting_tasks(state: State, phase: int) -> list[str]:
    """Return the phase's pending and running tasks, without the deferred ones."""
    return [
        task_id
        for task_id, record in state.tasks.items()
        if record.phase == phase and record.status in ("pending", "running") and task_id not in state.carried
    ]


def escalated(state: State) -> str | None:
    """Return the first failed task that waits for a person's decision, if any does."""
    return next((task_id for task_id, record in state.tasks.items() if record.escalate), None)


def inspection_due(state: State, phase: int) -> bool:
    """Return whether to inspect the phase now. One with a stuck task is inspected once that task is settled."""
    unsettled = any(record.phase == phase and record.status not in SETTLED for record in state.tasks.values())
    return state.phases[phase].needs_inspection and not unsettled


def open_phase(state: State) -> int | None:
    """Return the first phase with anything left to do. Nothing is built on a phase that failed its inspection."""
    for record in state.tasks.values():
        if record.out_of_turn and record.status == "pending":
            return record.phase
    for number, phase in state.phases.items():
        if waiting_tasks(state, number) or inspection_due(state, number):
            return number
        if phase.status == "failed":
            return None
        if phase.inspections and phase.needs_inspection:
            return None  # A task that the inspector sent back is stuck.
        if phase.outline and any(record.status in STUCK for record in state.tasks.values()):
            return None
        if phase.outline or phase.needs_approval:
            return number
    return None


def is_finished(state: State) -> bool:
    """Return whether every task, inspection and approval is over. Only the verification of the tip may be left."""
    if not state.tasks or state.rejected:
        return False
    if open_phase(state) is not None or escalated(state):
        return False
    if state.planning and (state.planning.order or not state.approved):
        return False
    if any(phase.status == "failed" for phase in state.phases.values()):
        return False
    return all(record.status in SETTLED for record in state.tasks.values())


def next_task(state: State, plan: Plan, phase: int, running: Collection[Task], jobs: int) -> Task | None:
    """Return the task to start beside those that are running, or None if none may start now.

    Reopened tasks go first. With one job the plan's order follows; with more, the longest chain of dependants.
    """
    if state.carried or any(task.test_first for task in running):
        jobs = 1
    if len(running) >= jobs:
        return None
    tasks = [task for task in plan.tasks if task.phase == phase]
    chains = chain_lengths(plan) if jobs > 1 else {}
    ready = ReadyTasks(state, tasks, set(waiting_tasks(state, phase)), chains)
    while task := ready.take():
        if not any(_must_wait_for(task, other) for other in running):
            return task
    return None


def _must_wait_for(task: Task, running: Task) -> bool:
    if running.id in (task.id, *task.depends_on, *task.after):
        return True
    return task.test_first or _overlap(task, running)


def chain_lengths(plan: Plan) -> dict[str, int]:
    """Return the length of the longest chain of tasks that must follow each task. One with none is left out."""
    graph = _graph(plan)
    needs = dict(graph)
    lengths: dict[str, int] = {}
    for task_id in _dependants_first(graph):
        for needed in needs.get(task_id, ()):
            lengths[needed] = max(lengths.get(needed, 0), lengths.get(task_id, 0) + 1)
    return lengths


def _overlap(one: Task, other: Task) -> bool:
    """Return whether they list the same file, or one lists a folder or pattern that holds a file of the other."""
    ours = [normal_path(file).casefold() for file in one.files]
    theirs = [normal_path(file).casefold() for file in other.files]
    return any(is_listed(ours, file) for file in theirs) or any(is_listed(theirs, file) for file in ours)


def may_stay_red(state: State, plan: Plan, task: Task) -> bool:
    """Return whether this task may be deferred with its tests failing.

    A failing test is deferred to the end of the first phase that implements something, and no further.
    """
    if not task.test_first and not state.carried:
        return False
    later = [
        other
        for other in plan.tasks
        if other.id != task.id and other.id not in state.carried and state.tasks[other.id].status == "pending"
    ]
    if all(other.test_first for other in later):
        return False  # No task is left that could make the tests pass.
    return task.test_first or any(other.phase <= task.phase for other in later)


def running_order(state: State, plan: Plan, jobs: int = 1) -> list[Task]:
    """Return the order in which the waiting tasks would start, if each passed."""
    chains = chain_lengths(plan) if jobs > 1 else {}
    tasks_of: dict[int, list[Task]] = {number: [] for number in state.phases}
    for task in plan.tasks:
        tasks_of[task.phase].append(task)

    @cache
    def ready_in(phase: int) -> ReadyTasks:
        waiting = {task.id for task in tasks_of[phase] if state.tasks[task.id].status in ("pending", "running")}
        return ReadyTasks(state, tasks_of[phase], waiting, chains)

    order: list[Task] = []
    for task_id, record in state.tasks.items():
        if record.out_of_turn and record.status == "pending":
            order += ready_in(record.phase).finish_in_order(until=task_id)
    for phase in state.phases:
        ready = ready_in(phase)
        order += ready.finish_in_order()
        if ready.waiting:
            break
    return order
