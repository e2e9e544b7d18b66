"""Reading files as people save them, and writing files whole or not at all."""

import codecs
import math
import os
import re
import stat
import threading
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

DRAFT_SUFFIX = ".epcv-part"
"""Ends the name of a file that `write_atomically` has not finished."""
SETTLING_NS = 2_000_000_000
"""Timestamps are coarse, so a file this young can change again and keep them."""

_ENCODINGS = {"utf_8": 1, "cp1252": 2, "latin_1": 3, "utf_16": 4, "utf_16_le": 4, "utf_16_be": 4, "utf_32": 4}
"""The supported encodings, and which to prefer if several fit. Latin-1 fits any bytes, so there is always a match."""
_MAX_CHAOS = 2
"""Above this score of charset-normalizer's, text is full of control characters, as UTF-16 is when read as UTF-8."""
_SAMPLE_BYTES = 128
"""How much of a file is scored. It is little, because a plan may have thousands of files."""


class Edit(NamedTuple):
    """A change to a document: `Document.text[start:end]` becomes `text`."""

    start: int
    end: int
    text: str


class Document:
    """A file's text with `\\n` line ends, which can be edited without changing the file's other bytes."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path = path
        self.data = data
        decoded = _decode(data)
        self._encoding = decoded.encoding
        self._has_bom = decoded.bom
        self._raw_text = str(decoded)
        self.text = self._raw_text.replace("\r\n", "\n").replace("\r", "\n")

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls(path, path.read_bytes())

    def line_at(self, offset: int) -> int:
        """Return the number, from 1, of the line that holds this offset of `text`."""
        return self.text.count("\n", 0, offset) + 1

    def writable(self, text: str) -> str:
        """Return `text` without the characters that this file's encoding lacks."""
        if self._encoding.startswith("utf"):
            return text
        return text.encode(self._encoding, "ignore").decode(self._encoding)

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """Return the file's bytes with these edits, which must not overlap. Every other byte stays."""
        line_end = self._line_end()
        # Each CRLF is one character of `text` and two of the raw text.
        crlf_offsets = [crlf.start() - count for count, crlf in enumerate(re.finditer("\r\n", self._raw_text))]
        parts = []
        copied_to = 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            raw_start = edit.start + bisect_left(crlf_offsets, edit.start)
            parts.append(self._raw_text[copied_to:raw_start])
            parts.append(self.writable(edit.text).replace("\n", line_end))
            copied_to = edit.end + bisect_left(crlf_offsets, edit.end)
        parts.append(self._raw_text[copied_to:])
        return self._encode("".join(parts))

    def save(self, edits: Iterable[Edit]) -> None:
        """Write these edits in the file's own encoding and line ends. If nothing changes, nothing is written."""
        data = self.edited(edits)
        if data != self.data:
            write_atomically(self.path, data)

    def _line_end(self) -> str:
        first = re.search(r"\r\n?|\n", self._raw_text)
        return first[0] if first else "\n"

    def _encode(self, text: str) -> bytes:
        encoding = self._encoding
        if encoding in ("utf_16", "utf_32"):
            # These two codecs would write the machine's byte order, and not the file's.
            is_big_endian = self.data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
            encoding += "_be" if is_big_endian else "_le"
        if self._has_bom:
            text = "\ufeff" + text
        return text.encode(encoding, "replace")


def _decode(data: bytes) -> "CharsetMatch":
    """Decode `data` in the most usual of the supported encodings that fit it.

    The library's own `best()` knows no preference. It takes some short files for UTF-16, and some UTF-8 files that are
    rich in symbols for Windows-1252.
    """
    from charset_normalizer import from_bytes

    matches = from_bytes(
        data,
        cp_isolation=list(_ENCODINGS),
        steps=1,
        chunk_size=_SAMPLE_BYTES,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # Encodings whose texts have the same hash are nested under the first of them.
    candidates = [candidate for match in matches for candidate in (match, *match.submatch)]
    return min(candidates, key=lambda match: (match.chaos > _MAX_CHAOS, _ENCODINGS[match.encoding]))


def read_text(path: Path) -> str:
    """Return the text of a file that a person saved, with `\\n` line ends."""
    return Document.read(path).text


def readable_names(folder: Path) -> list[str]:
    """Return the names in a folder, or none if it is missing or cannot be read."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def write_text(path: Path, text: str) -> None:
    """Write a whole file as UTF-8, unless it already holds just that."""
    data = text.encode(errors="replace")
    if not path.is_file() or path.read_bytes() != data:
        write_atomically(path, data)


def write_atomically(path: Path, data: bytes, *, mode: int | None = None, durable: bool = False) -> None:
    """Replace a file in one step, so that a reader, or a kill, finds the old content or the new.

    The file keeps its permissions unless `mode` is given. With `durable`, the promise holds through a power cut too.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    draft = path.with_name(f".{os.getpid()}-{threading.get_ident()}{DRAFT_SUFFIX}")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
