"""Edits that last only while a command runs, and that are taken back even if epcv is killed meanwhile."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from epcv.files import write_atomically

_PREFIX = "edit-"


@contextlib.contextmanager
def temporary_edit(file: Path, content: bytes, records: Path | None) -> Iterator[None]:
    """Give a file this content while the block lasts. The edit is first noted in a run's folder of `records`."""
    original = file.read_bytes()
    note = None
    if records:
        note = records / f"{_PREFIX}{os.urandom(8).hex()}"
        saved = [str(file), original.hex(), content.hex()]
        write_atomically(note, json.dumps(saved).encode(), mode=0o600, durable=True)
    try:
        file.write_bytes(content)
        yield
    finally:
        _take_back(file, original, content)
        if note:
            note.unlink(missing_ok=True)


def take_back_temporary_edits(records: Path) -> None:
    """Take back the edits that a dead run noted in `records`."""
    for note in records.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError, ValueError):
            file, original, content = json.loads(note.read_bytes())
            _take_back(Path(file), bytes.fromhex(original), bytes.fromhex(content))
            note.unlink()


def _take_back(file: Path, original: bytes, edited: bytes) -> None:
    """Restore a file, unless somebody else has written to it since. A kill may have cut either write short."""
    with contextlib.suppress(FileNotFoundError):
        current = file.read_bytes()
        if current != original and (edited.startswith(current) or original.startswith(current)):
            file.write_bytes(original)
