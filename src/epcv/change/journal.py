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
    """Return the file's JSON objects, or None if a seal is broken. A last update that was cut short is left out."""
    *parts, _unsealed = _SEAL.split(data)
    bodies = parts[::2]
    stated_seals = parts[1::2]
    found: list[bytes] = []
    seal = 0
    for body, stated in zip(bodies, stated_seals, strict=True):
        body = body.removeprefix(b"\n")
        seal = zlib.crc32(body, seal)
        if seal != int(stated):
            is_last = len(found) + 1 == len(bodies)
            # A power cut can leave the end of a write on disk, and zeros before it.
            if is_last and b"\0" in body:
                break
            return None
        found.append(body + b"}")
    return found or None


def first_entry(data: bytes) -> bytes:
    """Return the whole state that begins the file, without checking its seal."""
    seal = _SEAL.search(data)
    if not seal:
        return data
    return data[: seal.end()]


class Journal:
    """A file that this process has begun. If anything else writes to it, begin another."""

    def __init__(self, path: Path, state: Encoded) -> None:
        self._path = path
        self.state = state
        self.updates = 0
        data, self._seal = _sealed(state, 0)
        self._size = len(data)
        self._limit = len(data) + max(len(data), _LEAST_ROOM)
        write_atomically(path, data, durable=True)

    def append(self, state: Encoded) -> bool:
        """Append what has changed. Return False if the state must be written whole instead."""
        if state == self.state:
            return True
        if self._size > self._limit:
            return False
        update = state.since(self.state)
        if not update:
            return False
        data, seal = _sealed(update, self._seal)
        with open(self._path, "ab") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            if file.tell() != self._size + len(data):
                return False  # Something else has written to the file.
        self.state = state
        self._seal = seal
        self._size += len(data)
        self.updates += 1
        return True


def _sealed(state: Encoded, earlier_seal: int) -> tuple[bytes, int]:
    """Return the entry as it is written, and its seal."""
    body = state.json()[:-1]
    seal = zlib.crc32(body, earlier_seal)
    return b'%b,"seal":%d}\n' % (body, seal), seal
