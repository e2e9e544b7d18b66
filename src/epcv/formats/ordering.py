"""The running order and phases of a plan that is a list."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace

from epcv.change.plan import Phase, Task
from epcv.formats.source import id_key


def resolved(tasks: Sequence[Task]) -> list[Task]:
    """With each dependency spelled as its task's id is. An unknown one stays as written."""
    ids = {id_key(task.id): task.id for task in tasks}
    return [
        replace(task, depends_on=tuple(dict.fromkeys(ids.get(id_key(name), name) for name in task.depends_on)))
        for task in tasks
    ]


def in_running_order(tasks: Sequence[Task]) -> list[Task]:
    """The order given, except that a task waits for those it depends on. Tasks in a cycle come last."""
    positions = {task.id: position for position, task in enumerate(tasks)}
    waiting = [{positions[name] for name in task.depends_on if name in positions} for task in tasks]
    dependants: list[list[int]] = [[] for _ in tasks]
    for position, needs in enumerate(waiting):
        for need in needs:
            dependants[need].append(position)
    ready = [position for position, needs in enumerate(waiting) if not needs]
    order = []
    while ready:
        order.append(position := heapq.heappop(ready))
        for dependant in dependants[position]:
            waiting[dependant].remove(position)
            if not waiting[dependant]:
                heapq.heappush(ready, dependant)
    return [tasks[position] for position in order + [position for position, needs in enumerate(waiting) if needs]]


def in_sequence(groups: Iterable[Sequence[Task]]) -> list[Task]:
    """Each group's tasks come after all of the group before."""
    tasks: list[Task] = []
    before: tuple[str, ...] = ()
    for group in groups:
        tasks += [replace(task, after=before) for task in group]
        before = tuple(task.id for task in group)
    return tasks


def in_phases(tasks: Sequence[Task], labels: dict[str, str]) -> tuple[tuple[Task, ...], tuple[Phase, ...]]:
    """A phase begins wherever the label changes, so one that recurs is a new phase. A blank label changes nothing."""
    phases: list[Phase] = []
    numbered = []
    for task in tasks:
        label = labels.get(task.id, "")
        if label and (not phases or phases[-1].title.casefold() != label.casefold()):
            phases.append(Phase(len(phases) + 1, label))
        numbered.append(replace(task, phase=len(phases) or 1))
    return tuple(numbered), tuple(phases)
