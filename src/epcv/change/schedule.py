"""What is to be done next: which phase, and which task in it."""

from collections.abc import Collection
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from epcv.change.plan import Plan, Task
from epcv.change.state import PhaseRecord, State
from epcv.change.transitions import SETTLED, STUCK, assume_done
from epcv.paths import is_listed, normal_path

_Graph = tuple[tuple[str, tuple[str, ...]], ...]
"""Each task, with those that must come before it."""


def graph_faults(plan: Plan) -> list[str]:
    """What would keep these tasks from ever being run in order."""
    by_id = {task.id: task for task in plan.tasks}
    faults = []
    for task in plan.tasks:
        for needed in task.depends_on if task.status not in SETTLED else ():
            if needed not in by_id:
                faults.append(f"Task {task.id} has an unknown dependency: task {needed} is not in the plan.")
            elif by_id[needed].phase > task.phase and by_id[needed].status not in SETTLED:
                faults.append(f"Task {task.id} in phase {task.phase} depends on task {needed} of a later phase.")
    try:
        _dependants_first(_graph(plan))
    except CycleError as error:
        faults.insert(0, f"These tasks depend on each other in a cycle: {' → '.join(reversed(error.args[1]))}.")
    return faults


def _graph(plan: Plan) -> _Graph:
    return tuple((task.id, task.depends_on + task.after) for task in plan.tasks)


@lru_cache(maxsize=2)
def _dependants_first(graph: _Graph) -> list[str]:
    return list(TopologicalSorter(dict(graph)).static_order())[::-1]


def waiting_tasks(state: State, phase: int) -> list[str]:
    return [
        task_id
        for task_id, record in state.tasks.items()
        if record.phase == phase and record.status in ("pending", "running") and task_id not in state.carried
    ]


def escalated(state: State) -> str | None:
    return next((task_id for task_id, record in state.tasks.items() if record.escalate), None)


def inspection_due(state: State, phase: int) -> bool:
    """A phase with a stuck task has failed already, and is inspected once that task is settled."""
    unsettled = any(record.phase == phase and record.status not in SETTLED for record in state.tasks.values())
    return state.phases[phase].needs_inspection and not unsettled


def open_phase(state: State) -> int | None:
    """The first phase with anything left to do. Nothing is built on a phase that failed its inspection."""
    stuck = any(record.status in STUCK for record in state.tasks.values())
    if resumed := next((r for r in state.tasks.values() if r.out_of_turn and r.status == "pending"), None):
        return resumed.phase
    for number, phase in state.phases.items():
        if waiting_tasks(state, number) or inspection_due(state, number):
            return number
        unmended = phase.inspections and phase.needs_inspection  # A task that was sent back is stuck.
        if phase.status == "failed" or unmended or (phase.outline and stuck):
            return None
        if phase.outline or phase.needs_approval:
            return number
    return None


def is_finished(state: State) -> bool:
    """Whether every task, inspection and approval is over. Only the verification of the tip may be left."""
    if not state.tasks or state.rejected or open_phase(state) is not None or escalated(state):
        return False
    if state.planning and (state.planning.order or not state.approved):
        return False
    if any(phase.status == "failed" for phase in state.phases.values()):
        return False
    return all(record.status in SETTLED for record in state.tasks.values())


def next_task(state: State, plan: Plan, phase: int, running: Collection[Task], jobs: int) -> Task | None:
    """Reopened tasks go first. With one job the plan's order follows; with more, the longest chain."""
    if state.carried or any(task.test_first for task in running):
        jobs = 1
    if len(running) >= jobs:
        return None
    waiting = set(waiting_tasks(state, phase))
    busy = {task.id for task in running}
    ahead = _with_followers(waiting, plan)
    ready = (
        task
        for task in plan.tasks
        if task.id in waiting
        and task.id not in busy
        and waiting.isdisjoint(task.depends_on)
        and (ahead.isdisjoint(task.after) or state.tasks[task.id].out_of_turn)
        and busy.isdisjoint((*task.depends_on, *task.after))
        and not any(task.test_first or _overlap(task, other) for other in running)
    )
    chains = chain_lengths(plan) if jobs > 1 else {}
    return min(ready, key=lambda task: (not state.tasks[task.id].first, -chains.get(task.id, 0)), default=None)


def _with_followers(waiting: set[str], plan: Plan) -> set[str]:
    """A task names only those just before it, so one that has ended must pass the order on."""
    found = set(waiting)
    for task in plan.tasks:
        if not found.isdisjoint(task.after):
            found.add(task.id)
    return found


def chain_lengths(plan: Plan) -> dict[str, int]:
    """How many tasks, at most, must follow each one in a line."""
    graph = _graph(plan)
    needs, lengths = dict(graph), dict[str, int]()
    for task_id in _dependants_first(graph):
        for needed in needs.get(task_id, ()):
            lengths[needed] = max(lengths.get(needed, 0), lengths.get(task_id, 0) + 1)
    return lengths


def _overlap(one: Task, other: Task) -> bool:
    """Whether they list the same file, or one lists a folder or pattern that holds a file of the other."""
    ours = [normal_path(file).casefold() for file in one.files]
    theirs = [normal_path(file).casefold() for file in other.files]
    return any(is_listed(ours, file) for file in theirs) or any(is_listed(theirs, file) for file in ours)


def may_stay_red(state: State, plan: Plan, task: Task) -> bool:
    """A failing test is carried to the end of the first phase that implements something, and no further."""
    if not task.test_first and not state.carried:
        return False
    later = [
        other
        for other in plan.tasks
        if other.id != task.id and other.id not in state.carried and state.tasks[other.id].status == "pending"
    ]
    implementing = [other.phase for other in later if not other.test_first]
    return bool(implementing) and (task.test_first or any(other.phase <= task.phase for other in later))


def running_order(state: State, plan: Plan, jobs: int = 1) -> list[Task]:
    """The order in which the waiting tasks would start, if each passed."""
    trial, order = state.fork(list(state.tasks)), []
    trial.carried = []
    trial.phases = {number: PhaseRecord() for number in trial.phases}
    while (phase := open_phase(trial)) is not None and (task := next_task(trial, plan, phase, (), jobs)):
        assume_done(trial.tasks[task.id])
        order.append(task)
    return order
