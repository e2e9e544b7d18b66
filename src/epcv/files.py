"""Reading files as people save them, and writing files whole or not at all."""

import os
import stat
import threading
from pathlib import Path


def write_atomically(path: Path, data: bytes, *, mode: int | None = None, durable: bool = False) -> None:
    """A reader, or a kill, meets the old content or the new. `durable` holds through a power cut too."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    draft = path.with_name(f".{os.getpid()}-{threading.get_ident()}{DRAFT_SUFFIX}")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as sink:
            sink.write(data)
            if durable:
                sink.flush()
                os.fsync(sink.fileno())
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


DRAFT_SUFFIX = ".epcv-part"


def read_text(path: Path) -> str:
    """The text of a file that a person saved, with `\\n` line ends."""
    return path.read_text(encoding="utf-8-sig")
