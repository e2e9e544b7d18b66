"""Reading files as people save them, and writing files whole or not at all."""

import codecs
import os
import re
import stat
import threading
from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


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
SETTLING_NS = 2_000_000_000
"""Timestamps are coarse, so a file this young can change again and keep them."""


# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


class Edit(NamedTuple):
    """`Document.text[start:end]` becomes `text`."""

    start: int
    end: int
    text: str


class Document:
    """A file's text with `\\n` line ends, and the way back to its own bytes."""

    def __init__(self, path: Path, data: bytes) -> None:
        self.path, self.data = path, data
        self._mark, self._encoding = _encoding(data)
        try:
            self._raw = data[len(self._mark) :].decode(self._encoding)
            text, self._legacy = self._raw, False
        except UnicodeDecodeError:
            if self._encoding != "utf-8":
                self._mark, self._encoding = b"", "utf-8"
            # Bytes that are not UTF-8 are shown as Windows-1252, and written back as they were.
            self._raw = data[len(self._mark) :].decode("utf-8", "surrogateescape")
            text = _STRAY_BYTE.sub(
                lambda byte: chr(ord(byte[0]) - 0xDC00).encode("latin-1").decode("cp1252", "replace"), self._raw
            )
            self._legacy = _STRAY_BYTE.sub("", self._raw).isascii()
        first_end = re.search(r"\r\n?|\n", text)
        self._line_end = first_end[0] if first_end else "\n"
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls(path, path.read_bytes())

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def writable(self, text: str) -> str:
        """`text` without the characters that this file's encoding lacks."""
        return text.encode("cp1252", "ignore").decode("cp1252") if self._legacy else text

    def edited(self, edits: Iterable[Edit]) -> bytes:
        """The file with these edits, which must not overlap. Every other byte stays."""
        pairs = [match.start() - count for count, match in enumerate(re.finditer("\r\n", self._raw))]
        parts, done = [self._mark], 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            parts.append(self._raw[done : start + bisect_left(pairs, start)].encode(self._encoding, "surrogateescape"))
            new = self.writable(text).replace("\n", self._line_end)
            parts.append(new.encode("cp1252" if self._legacy else self._encoding, "replace"))
            done = end + bisect_left(pairs, end)
        return b"".join([*parts, self._raw[done:].encode(self._encoding, "surrogateescape")])

    def save(self, edits: Iterable[Edit]) -> None:
        """Write these edits in the file's own encoding and line ends. If nothing changes, nothing is written."""
        if (data := self.edited(edits)) != self.data:
            write_atomically(self.path, data)


def _encoding(data: bytes) -> tuple[bytes, str]:
    for mark, name in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return mark, name
    # With no mark, UTF-16 shows in the zero byte of each ASCII character.
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > min(len(data), 4096) / 40:
        return b"", "utf-16-be" if even > odd else "utf-16-le"
    return b"", "utf-8"


def readable_names(folder: Path) -> list[str]:
    """Empty for a folder that is missing or closed."""
    try:
        return os.listdir(folder)
    except OSError:
        return []


def read_text(path: Path) -> str:
    """The text of a file that a person saved, with `\\n` line ends."""
    return Document.read(path).text


def write_text(path: Path, text: str) -> None:
    """Write a whole file as UTF-8, unless it already holds just that."""
    data = text.encode(errors="replace")
    if not path.is_file() or path.read_bytes() != data:
        write_atomically(path, data)
