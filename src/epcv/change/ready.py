"""The tasks of a phase that wait for no other, best first. Going through all of a phase takes about linear time."""

import heapq
from collections.abc import Iterator, Mapping, Sequence

from epcv.change.plan import Task
from epcv.change.state import State


class ReadyTasks:
    """A queue of tasks. Reopened ones go first, then those with the longest `chains`, then the plan's order."""

    def __init__(self, state: State, tasks: Sequence[Task], waiting: set[str], chains: Mapping[str, int]) -> None:
        self.waiting = waiting
        """The tasks that have yet to end."""
        self._state = state
        self._tasks = tasks
        self._chains = chains
        self._queue: list[int] = []
        self._dependants: dict[str, list[int]] = {}
        self._followers: dict[str, list[int]] = {}
        self._dependencies_left = [0] * len(tasks)
        self._predecessors_left = [0] * len(tasks)

        # A task names only those just before it, so one that has ended must pass the order on.
        yet_to_end = set(waiting)
        for position, task in enumerate(tasks):
            for earlier in yet_to_end.intersection(task.after):
                self._followers.setdefault(earlier, []).append(position)
                self._predecessors_left[position] += 1
                yet_to_end.add(task.id)
            for needed in waiting.intersection(task.depends_on):
                self._dependants.setdefault(needed, []).append(position)
                self._dependencies_left[position] += 1
            self._offer(position)

    def take(self) -> Task | None:
        """Remove the best task from the queue, and return it."""
        if not self._queue:
            return None
        return self._tasks[self._take_position()]

    def finish_in_order(self, until: str | None = None) -> Iterator[Task]:
        """Yield the tasks in the order in which they would run if each passed, up to the task `until`."""
        while self._queue and (until is None or until in self.waiting):
            position = self._take_position()
            task = self._tasks[position]
            if task.id in self.waiting:
                self._finish(position)
                yield task

    def _finish(self, position: int) -> None:
        task_id = self._tasks[position].id
        self.waiting.remove(task_id)
        for dependant in self._dependants.get(task_id, ()):
            self._dependencies_left[dependant] -= 1
            self._offer(dependant)

        ended = [] if self._predecessors_left[position] else [task_id]
        while ended:
            for follower in self._followers.pop(ended.pop(), ()):
                self._predecessors_left[follower] -= 1
                self._offer(follower)
                follower_id = self._tasks[follower].id
                if not self._predecessors_left[follower] and follower_id not in self.waiting:
                    ended.append(follower_id)

    def _offer(self, position: int) -> None:
        """Queue a task, if it waits for no other."""
        task_id = self._tasks[position].id
        if task_id not in self.waiting or self._dependencies_left[position]:
            return
        record = self._state.tasks[task_id]
        if self._predecessors_left[position] and not record.out_of_turn:
            return
        priority = self._chains.get(task_id, 0)
        if record.first:
            priority += len(self._chains) + 1  # More than any chain's length.
        # One number holds the priority and the position, since a heap of tuples spends its time comparing them.
        heapq.heappush(self._queue, position - priority * len(self._tasks))

    def _take_position(self) -> int:
        return heapq.heappop(self._queue) % len(self._tasks)
