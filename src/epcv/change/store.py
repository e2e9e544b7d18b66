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
    """A state file cannot be read or trusted, so it must be rebuilt."""

    def __init__(self, message: str = "", *, problem: str = "") -> None:
        super().__init__(message or f"{problem} The next run rebuilds it from PROGRESS.md and git.")
        self.problem = problem or message
        """What is wrong with which file, without what happens next."""


def parse_state(data: bytes, where: object) -> State:
    """Parse a state.json, which errors call `where`. Raise Refused if it is damaged or of a newer format."""
    try:
        state = State.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
        version: object = state.version
    except ValidationError:
        state = None
        version = _stated_version(data)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise Refused(
            f"{where} is in state format {version}, and this epcv reads up to {FORMAT_VERSION}. Upgrade epcv."
        )
    if state is None:
        raise DamagedState(problem=f"{where} is damaged.")
    return state


def is_state(data: bytes) -> bool:
    """Return whether this is a state.json of epcv's, and not another program's file of that name."""
    try:
        parse_state(data, STATE_FILE)
    except Refused:
        return False
    return True


def _stated_version(data: bytes) -> object:
    """Return the version of a file that did not validate, since a newer format is not damage."""
    with contextlib.suppress(ValueError, AttributeError, RecursionError):
        return json.loads(data).get("version")
    return None


class Store:
    """A change's state file, shared safely between threads and processes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / STATE_FILE
        self.run_lock = folder / "run.lock"
        self.watch_lock = folder / "watch.lock"
        self.question_lock = folder / "question.lock"
        """Held by `epcv ask`, whose guard would undo a commit that was made meanwhile."""
        self._guard = threading.RLock()
        self._state: State | None = None
        self._signature: tuple[int, ...] | None = None
        self._encoder = Encoder()
        self._journal: journal.Journal | None = None

    def exists(self) -> bool:
        return self._state is not None or self.path.exists()

    def read(self) -> State:
        """Return the current state. It is shared between callers: change it only inside `update`."""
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
        """Yield the state under the lock, and write it afterwards unless the block raises.

        Name the `only` tasks that the block changes, and the cost does not grow with the plan.
        """
        with self._guard, lock.exclusively(self.folder / "state.lock"):
            state = self.read()
            try:
                yield state
                self._write(state, only)
            except BaseException:
                # The state may be half changed. No file has this signature, so the next read loads it afresh.
                self._signature = ()
                raise

    @contextlib.contextmanager
    def update_task(self, task_id: str) -> Iterator[TaskRecord]:
        """Like `update`, for a block that changes only this task's record."""
        with self.update(only=[task_id]) as state:
            yield state.tasks[task_id]

    def replace(self, state: State) -> None:
        """Write this state whole, whatever the file holds."""
        with self._guard, lock.exclusively(self.folder / "state.lock"):
            self._journal = None
            self._write(state)

    def fold_updates(self) -> None:
        """Rewrite the file as one JSON object. If that fails, it reads as well as it did."""
        with contextlib.suppress(OSError), self._guard:
            if not self._journal or not self._journal.updates:
                return
            with lock.exclusively(self.folder / "state.lock"):
                if self._stat() == self._signature:
                    self._journal = None
                    self._write(self.read())

    def _load(self) -> None:
        signature = self._stat()
        data = self.path.read_bytes() if signature else b""
        state = parse_state(journal.first_entry(data), self.path)
        entries = journal.entries(data)
        if not entries:
            raise DamagedState(problem=f"{self.path} was changed by hand.")
        for entry in entries[1:]:
            state = _updated(state, parse_state(entry, self.path))
        self._state = state
        self._signature = signature
        self._journal = None

    def _write(self, state: State, only: Collection[str] | None = None) -> None:
        """Append to the journal if nothing else has touched the file. Otherwise write the state whole."""
        if self._journal and self._stat() == self._signature:
            encoded = self._encoder.encode(state, self._journal.state, only)
            appended = self._journal.append(encoded)
        else:
            encoded = self._encoder.encode(state)
            appended = False
        if not appended:
            self._journal = journal.Journal(self.path, encoded)
        self._state = state
        self._signature = self._stat()

    def as_json(self, state: State) -> bytes:
        """Return the state as the text of the state.json that is committed."""
        with self._guard:
            return self._encoder.encode(state).json()

    def _stat(self) -> tuple[int, ...] | None:
        """Return a signature that changes whenever the file is written, or None if there is no file."""
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_ctime_ns, status.st_size


def _updated(state: State, update: State) -> State:
    """Return the state after one journal entry, which holds only the tasks, calls and log entries that are new."""
    update.tasks = state.tasks | update.tasks
    update.calls = state.calls + update.calls
    update.log = state.log + update.log
    return update
