"""Holding a child's output in bounded memory."""

from collections.abc import Callable

LONGEST_LINE = 8 * 2**20


class Capture:
    """Keeps the head and the tail of a stream, and hands each line to a listener."""

    def __init__(self, limit: int, on_line: Callable[[str], None] | None = None) -> None:
        self._head_size = limit // 4
        self._tail_size = limit - self._head_size
        self._head = bytearray()
        self._tail = bytearray()
        self._line = bytearray()
        self._size = 0
        self._on_line = on_line

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        room = self._head_size - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self._tail_size]
        if self._on_line:
            self._hand_over_lines(chunk)

    def flush(self) -> None:
        """Hand the listener the line so far, although it has not ended."""
        line = self._line
        self._line = bytearray()
        if self._on_line and line:
            self._on_line(line.decode(errors="replace"))

    def text(self) -> str:
        """Return what was kept, with a note of how much was left out."""
        lost = self._size - len(self._head) - len(self._tail)
        gap = b""
        if lost:
            gap = f"\n[… {lost} bytes left out …]\n".encode()
        return (self._head + gap + self._tail).decode(errors="replace")

    def _hand_over_lines(self, chunk: bytes) -> None:
        *line_ends, rest = chunk.split(b"\n")
        for end in line_ends:
            self._line += end
            self.flush()
        self._line += rest
        if len(self._line) > LONGEST_LINE:
            self.flush()
