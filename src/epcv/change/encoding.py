"""The state as JSON, with a line for each task, call and log entry. Only the lines that have changed are made anew."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from epcv.change.state import State, TaskRecord

_BY_LINE = {"tasks", "calls", "log"}


@dataclass(frozen=True)
class Encoded:
    head: bytes
    tasks: dict[str, bytes]
    calls: list[bytes]
    log: list[bytes]

    def json(self) -> bytes:
        lists = (b",\n".join(lines) for lines in (self.tasks.values(), self.calls, self.log))
        return b'%b,\n"tasks":{\n%b},\n"calls":[\n%b],\n"log":[\n%b]}' % (self.head, *lists)

    def since(self, earlier: "Encoded") -> "Encoded | None":
        """With only the tasks that differ, and the calls and log entries that are new. None if more than that does."""
        calls, log = len(earlier.calls), len(earlier.log)
        if (list(self.tasks), self.calls[:calls], self.log[:log]) != (list(earlier.tasks), earlier.calls, earlier.log):
            return None
        changed = {task_id: line for task_id, line in self.tasks.items() if line != earlier.tasks[task_id]}
        return Encoded(self.head, changed, self.calls[calls:], self.log[log:])


class Encoder:
    def __init__(self) -> None:
        self._tasks: dict[str, tuple[TaskRecord, dict[str, object], bytes]] = {}
        self._calls, self._log = _Entries(), _Entries()

    def encode(self, state: State, earlier: Encoded | None = None, only: Collection[str] | None = None) -> Encoded:
        """If `only` some tasks can have changed since `earlier`, the others are not looked at."""
        if earlier and only is not None:
            tasks = earlier.tasks | {task_id: self._line(task_id, state.tasks[task_id]) for task_id in only}
        else:
            tasks = {task_id: self._line(task_id, record) for task_id, record in state.tasks.items()}
        head = state.model_dump_json(exclude_none=True, exclude=_BY_LINE).encode()[:-1]
        return Encoded(head, tasks, self._calls.encode(state.calls), self._log.encode(state.log))

    def _line(self, task_id: str, record: TaskRecord) -> bytes:
        known = self._tasks.get(task_id)
        # An equal copy is encoded again too, or every later comparison would go field by field through its evidence.
        if not known or known[0] is not record or known[1] != record.__dict__:
            line = f"{json.dumps(task_id)}:".encode() + _json(record)
            known = self._tasks[task_id] = (record, _fields(record), line)
        return known[2]


def _fields(record: TaskRecord) -> dict[str, object]:
    """What to compare the record with later. Its lists and its `work` are changed in place; nothing deeper is."""
    fields = {name: list(value) if isinstance(value, list) else value for name, value in vars(record).items()}
    return {} if record.work else fields


class _Entries:
    """A list whose entries never change, and to which new ones are added."""

    def __init__(self) -> None:
        self._entries: Sequence[BaseModel] = []
        self._lines: list[bytes] = []

    def encode(self, entries: Sequence[BaseModel]) -> list[bytes]:
        kept = self._lines if entries[: len(self._entries)] == self._entries else []
        self._entries, self._lines = list(entries), [*kept, *map(_json, entries[len(kept) :])]
        return self._lines


def _json(model: BaseModel) -> bytes:
    return model.model_dump_json(exclude_none=True).encode()
