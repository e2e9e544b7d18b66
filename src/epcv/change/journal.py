"""The live state's file: a whole state, then the updates to it, so that an update costs the same in any plan.

Each is a JSON object that ends in a seal: a checksum of itself and of all before it. That tells epcv's own writes from
an agent's search-and-replace. It is no defence against forgery.
"""

import os
import re
import zlib
from pathlib import Path

from epcv.change.encoding import Encoded
from epcv.files import write_atomically

_SEAL = re.compile(rb',"seal":(\d{1,10})}')
# The updates may grow to the size of the whole state, or to this, before they are folded into it.
_LEAST_ROOM = 250_000


def entries(data: bytes) -> list[bytes] | None:
    """None if a seal is broken. A last update that was cut short never happened, and is left out."""
    *parts, _unsealed = _SEAL.split(data)
    found, seal = list[bytes](), 0
    for body, stated in zip(parts[::2], parts[1::2], strict=True):
        body = body.removeprefix(b"\n")
        if (seal := zlib.crc32(body, seal)) != int(stated):
            # A power cut can leave the end of a write on disk, and zeros before it.
            return found if found and b"\0" in body and len(found) + 1 == len(parts) // 2 else None
        found.append(body + b"}")
    return found or None


def first_entry(data: bytes) -> bytes:
    """Whatever its seal says."""
    return data[: seal.end()] if (seal := _SEAL.search(data)) else data


class Journal:
    """A file that this process has begun. If anything else writes to it, begin another."""

    def __init__(self, path: Path, state: Encoded) -> None:
        self._path, self.state = path, state
        self.updates = 0
        data, self._seal = _sealed(state, 0)
        self._size, self._limit = len(data), len(data) + max(len(data), _LEAST_ROOM)
        write_atomically(path, data, durable=True)

    def append(self, state: Encoded) -> bool:
        """False if the state must be written whole."""
        if state == self.state:
            return True
        if self._size > self._limit or not (update := state.since(self.state)):
            return False
        data, seal = _sealed(update, self._seal)
        with open(self._path, "ab") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            if file.tell() != self._size + len(data):
                return False
        self.state, self._seal, self._size, self.updates = state, seal, self._size + len(data), self.updates + 1
        return True


def _sealed(state: Encoded, earlier_seal: int) -> tuple[bytes, int]:
    body = state.json()[:-1]
    seal = zlib.crc32(body, earlier_seal)
    return b'%b,"seal":%d}\n' % (body, seal), seal
