"""The running order and phases of a plan that is a list."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import replace

from epcv.change.plan import Phase, Task
from epcv.formats.source import id_key


def resolved(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks with each dependency spelled as its task's id is. An unknown one stays as written."""
    ids = {id_key(task.id): task.id for task in tasks}
    found = []
    for task in tasks:
        depends_on = (ids.get(id_key(name), name) for name in task.depends_on)
        found.append(replace(task, depends_on=tuple(dict.fromkeys(depends_on))))
    return found


def in_running_order(tasks: Sequence[Task]) -> list[Task]:
    """Return the tasks in the order given, except that each follows those it depends on. Tasks in a cycle come last."""
    positions = {task.id: position for position, task in enumerate(tasks)}
    waits_for = [{positions[name] for name in task.depends_on if name in positions} for task in tasks]
    dependants: list[list[int]] = [[] for _ in tasks]
    for position, dependencies in enumerate(waits_for):
        for dependency in dependencies:
            dependants[dependency].append(position)

    ready = [position for position, dependencies in enumerate(waits_for) if not dependencies]
    ordered = []
    while ready:
        position = heapq.heappop(ready)
        ordered.append(tasks[position])
        for dependant in dependants[position]:
            waits_for[dependant].remove(position)
            if not waits_for[dependant]:
                heapq.heappush(ready, dependant)
    never_ready = [tasks[position] for position, dependencies in enumerate(waits_for) if dependencies]
    return ordered + never_ready


def in_sequence(groups: Iterable[Sequence[Task]]) -> list[Task]:
    """Return the tasks of all groups, each set to come `after` the whole group before its own."""
    tasks: list[Task] = []
    previous_ids: tuple[str, ...] = ()
    for group in groups:
        tasks += [replace(task, after=previous_ids) for task in group]
        previous_ids = tuple(task.id for task in group)
    return tasks


def in_phases(tasks: Sequence[Task], labels: dict[str, str]) -> tuple[tuple[Task, ...], tuple[Phase, ...]]:
    """Return the tasks with their phase numbers, and the phases. `labels` has the title of each task's phase, by id.

    A phase begins wherever the label changes, so one that recurs is a new phase. A blank label changes nothing.
    """
    phases: list[Phase] = []
    numbered = []
    for task in tasks:
        label = labels.get(task.id, "")
        if label and (not phases or phases[-1].title.casefold() != label.casefold()):
            phases.append(Phase(len(phases) + 1, label))
        numbered.append(replace(task, phase=max(len(phases), 1)))
    return tuple(numbered), tuple(phases)
