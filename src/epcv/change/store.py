"""The live state of a change, which changes only through one locked, atomic update."""

import contextlib
import json
import os
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from epcv.change import lock
from epcv.change.encoding import Encoder
from epcv.change.state import FORMAT_VERSION, State
from epcv.errors import Refused
from epcv.files import write_atomically

STATE_FILE = "state.json"
_SEAL = b',"seal":'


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
        self._written: tuple[bytes, tuple[int, ...] | None] | None = None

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
    def update(self) -> Iterator[State]:
        with self._guard, lock.exclusively(self.folder / "state.lock"):
            state = self.read()
            try:
                yield state
                self._write(state)
            except BaseException:
                self._signature = ()
                raise

    def replace(self, state: State) -> None:
        with self._guard, lock.exclusively(self.folder / "state.lock"):
            self._write(state)

    def _load(self) -> None:
        signature = self._stat()
        data = self.path.read_bytes() if signature else b""
        state = parse_state(data, self.path)
        if data != _sealed(data.rpartition(_SEAL)[0]):
            raise DamagedState(f"{self.path} was changed by hand. The next run rebuilds it from PROGRESS.md and git.")
        self._state, self._signature = state, signature

    def _write(self, state: State) -> None:
        body = self._encoder.encode(state)[:-1]
        if self._written != (body, self._stat()):
            write_atomically(self.path, _sealed(body), durable=True)
        self._state, self._signature = state, self._stat()
        self._written = (body, self._signature)

    def as_json(self, state: State) -> bytes:
        with self._guard:
            return self._encoder.encode(state)

    def _stat(self) -> tuple[int, ...] | None:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_ctime_ns, status.st_size


def _sealed(body: bytes) -> bytes:
    """A checksum tells epcv's own writes from an agent's search-and-replace. It is no defence against forgery."""
    return body + _SEAL + str(zlib.crc32(body)).encode() + b"}\n"
