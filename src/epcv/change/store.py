"""The live state of a change, which changes only through one locked, atomic update."""

import contextlib
import json
import os
import threading
from collections.abc import Collection, Iterator
from pathlib import Path

from pydantic import ValidationError

from epcv.change import journal, lock
from epcv.change.encoding import Encoder
from epcv.change.state import FORMAT_VERSION, State, TaskRecord
from epcv.errors import Refused

STATE_FILE = "state.json"


class DamagedState(Refused):
    pass


def parse_state(data: bytes, where: object) -> State:
    try:
        state = State.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
        version: object = state.version
    except ValidationError:
        state, version = None, _stated_version(data)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise Refused(
            f"{where} is in state format {version}, and this epcv reads up to {FORMAT_VERSION}. Upgrade epcv."
        )
    if state is None:
        raise DamagedState(f"{where} is damaged. The next run rebuilds it from PROGRESS.md and git.")
    return state


def is_state(data: bytes) -> bool:
    """Whether this is a state.json of epcv's, and not another program's file of that name."""
    try:
        parse_state(data, STATE_FILE)
    except Refused:
        return False
    return True


def _stated_version(data: bytes) -> object:
    with contextlib.suppress(ValueError, AttributeError, RecursionError):
        return json.loads(data).get("version")
    return None


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / STATE_FILE
        self.run_lock = folder / "run.lock"
        self._guard = threading.RLock()
        self._state: State | None = None
        self._signature: tuple[int, ...] | None = None
        self._encoder = Encoder()
        self._journal: journal.Journal | None = None

    def exists(self) -> bool:
        return self._state is not None or self.path.exists()

    def read(self) -> State:
        """Shared between callers: change it only inside `update`."""
        with self._guard:
            if self._state is None or self._stat() != self._signature:
                try:
                    self._load()
                except DamagedState:
                    # Something other than epcv wrote or removed it; what this process holds is still good.
                    if self._state is None:
                        raise
                    self._write(self._state)
            assert self._state is not None
            return self._state

    @contextlib.contextmanager
    def update(self, *, only: Collection[str] | None = None) -> Iterator[State]:
        """Name the `only` tasks that it changes, and its cost does not grow with the plan."""
        with self._guard, lock.exclusively(self.folder / "state.lock"):
            state = self.read()
            try:
                yield state
                self._write(state, only)
            except BaseException:
                self._signature = ()
                raise

    @contextlib.contextmanager
    def update_task(self, task_id: str) -> Iterator[TaskRecord]:
        with self.update(only=[task_id]) as state:
            yield state.tasks[task_id]

    def replace(self, state: State) -> None:
        with self._guard, lock.exclusively(self.folder / "state.lock"):
            self._journal = None
            self._write(state)

    def fold_updates(self) -> None:
        """Leave the file as one JSON object. If that fails, it reads as well as it did."""
        with contextlib.suppress(OSError), self._guard:
            if self._journal and self._journal.updates:
                with lock.exclusively(self.folder / "state.lock"):
                    if self._stat() == self._signature:
                        self._journal = None
                        self._write(self.read())

    def _load(self) -> None:
        signature = self._stat()
        data = self.path.read_bytes() if signature else b""
        state = parse_state(journal.first_entry(data), self.path)
        if not (entries := journal.entries(data)):
            raise DamagedState(f"{self.path} was changed by hand. The next run rebuilds it from PROGRESS.md and git.")
        for entry in entries[1:]:
            state = _updated(state, parse_state(entry, self.path))
        self._state, self._signature, self._journal = state, signature, None

    def _write(self, state: State, only: Collection[str] | None = None) -> None:
        ours = self._journal if self._stat() == self._signature else None
        encoded = self._encoder.encode(state, ours.state if ours else None, only)
        if not (ours and ours.append(encoded)):
            self._journal = journal.Journal(self.path, encoded)
        self._state, self._signature = state, self._stat()

    def as_json(self, state: State) -> bytes:
        with self._guard:
            return self._encoder.encode(state).json()

    def _stat(self) -> tuple[int, ...] | None:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_ctime_ns, status.st_size


def _updated(state: State, update: State) -> State:
    update.tasks, update.calls, update.log = (
        state.tasks | update.tasks,
        state.calls + update.calls,
        state.log + update.log,
    )
    return update
