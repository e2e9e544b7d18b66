"""The state as JSON, with a line for each task, call and log entry. Only the lines that have changed are made anew."""

import json
from collections.abc import Sequence

from pydantic import BaseModel

from epcv.change.state import State, TaskRecord

_BY_LINE = {"tasks", "calls", "log"}


class Encoder:
    def __init__(self) -> None:
        self._tasks: dict[str, tuple[dict[str, object], bytes]] = {}
        self._calls, self._log = _Entries(), _Entries()

    def encode(self, state: State) -> bytes:
        known, lines = self._tasks, []
        for task_id, record in state.tasks.items():
            if not (entry := known.get(task_id)) or entry[0] != record.__dict__:
                entry = known[task_id] = (_fields(record), f"{json.dumps(task_id)}:".encode() + _json(record))
            lines.append(entry[1])
        head = state.model_dump_json(exclude_none=True, exclude=_BY_LINE).encode()[:-1]
        parts = (head, b",\n".join(lines), self._calls.encode(state.calls), self._log.encode(state.log))
        return b'%b,\n"tasks":{\n%b},\n"calls":[\n%b],\n"log":[\n%b]}' % parts


def _fields(record: TaskRecord) -> dict[str, object]:
    """What to compare the record with later. Its lists and its `work` are changed in place; nothing deeper is."""
    fields = {name: list(value) if isinstance(value, list) else value for name, value in vars(record).items()}
    return {} if record.work else fields


class _Entries:
    """A list whose entries never change, and to which new ones are added."""

    def __init__(self) -> None:
        self._entries: Sequence[BaseModel] = []
        self._lines: list[bytes] = []

    def encode(self, entries: Sequence[BaseModel]) -> bytes:
        if entries[: len(self._entries)] != self._entries:
            self._lines = []
        self._lines += map(_json, entries[len(self._lines) :])
        self._entries = list(entries)
        return b",\n".join(self._lines)


def _json(model: BaseModel) -> bytes:
    return model.model_dump_json(exclude_none=True).encode()
