"""The state as JSON, with a line for each task, call and log entry. Only the lines that have changed are made anew."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from epcv.change.state import State, TaskRecord

_BY_LINE = {"tasks", "calls", "log"}


@dataclass(frozen=True)
class Encoded:
    """A state as pieces of JSON, which can be compared with an earlier state's and joined."""

    head: bytes
    """Every field but the three below, without the closing brace."""
    tasks: dict[str, bytes]
    calls: list[bytes]
    log: list[bytes]

    def json(self) -> bytes:
        """Return the pieces as one JSON object."""
        tasks = b",\n".join(self.tasks.values())
        calls = b",\n".join(self.calls)
        log = b",\n".join(self.log)
        return b'%b,\n"tasks":{\n%b},\n"calls":[\n%b],\n"log":[\n%b]}' % (self.head, tasks, calls, log)

    def since(self, earlier: "Encoded") -> "Encoded | None":
        """Return an update: the tasks that differ from `earlier`, and the calls and log entries that are new.

        Return None if an update cannot express the difference, as when a task was removed.
        """
        if list(self.tasks) != list(earlier.tasks):
            return None
        old_calls = len(earlier.calls)
        old_entries = len(earlier.log)
        if self.calls[:old_calls] != earlier.calls or self.log[:old_entries] != earlier.log:
            return None
        changed = {task_id: line for task_id, line in self.tasks.items() if line != earlier.tasks[task_id]}
        return Encoded(self.head, changed, self.calls[old_calls:], self.log[old_entries:])


@dataclass(slots=True)
class _EncodedTask:
    """A task's line, with the record that it was made from and that record's fields at the time."""

    record: TaskRecord
    fields: dict[str, object]
    line: bytes


class Encoder:
    """Encodes one state again and again, and reuses the lines that have not changed."""

    def __init__(self) -> None:
        self._tasks: dict[str, _EncodedTask] = {}
        self._calls = _Entries()
        self._log = _Entries()

    def encode(self, state: State, earlier: Encoded | None = None, only: Collection[str] | None = None) -> Encoded:
        """Encode the state. If `only` some tasks can have changed since `earlier`, the others are not read."""
        if earlier and only is not None:
            tasks = earlier.tasks | {task_id: self._line(task_id, state.tasks[task_id]) for task_id in only}
        else:
            tasks = {task_id: self._line(task_id, record) for task_id, record in state.tasks.items()}
        head = state.model_dump_json(exclude_none=True, exclude=_BY_LINE).encode()[:-1]
        return Encoded(head, tasks, self._calls.encode(state.calls), self._log.encode(state.log))

    def _line(self, task_id: str, record: TaskRecord) -> bytes:
        known = self._tasks.get(task_id)
        # An equal copy is encoded again too, or every later comparison would go field by field through its evidence.
        if not known or known.record is not record or known.fields != record.__dict__:
            line = f"{json.dumps(task_id)}:".encode() + _json(record)
            known = _EncodedTask(record, _copy_fields(record), line)
            self._tasks[task_id] = known
        return known.line


def _copy_fields(record: TaskRecord) -> dict[str, object]:
    """Return what to compare the record with later. Its lists and `work` are changed in place; nothing deeper is."""
    if record.work:
        return {}  # Equal to no record's fields, so a task with work is always encoded again.
    return {name: list(value) if isinstance(value, list) else value for name, value in vars(record).items()}


class _Entries:
    """Encodes a list whose entries never change, and to which new ones are added."""

    def __init__(self) -> None:
        self._entries: Sequence[BaseModel] = []
        self._lines: list[bytes] = []

    def encode(self, entries: Sequence[BaseModel]) -> list[bytes]:
        """Return a line for each entry."""
        kept = []
        if entries[: len(self._entries)] == self._entries:
            kept = self._lines
        self._lines = kept + [_json(entry) for entry in entries[len(kept) :]]
        self._entries = list(entries)
        return self._lines


def _json(model: BaseModel) -> bytes:
    return model.model_dump_json(exclude_none=True).encode()
