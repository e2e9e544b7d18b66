"""Holding a child's output in bounded memory."""

from collections.abc import Callable

LONGEST_LINE = 8 * 2**20


class Capture:
    """Keeps the head and the tail of a stream, and hands each line to a listener."""

    def __init__(self, limit: int, on_line: Callable[[str], None] | None = None) -> None:
        self._head_size, self._tail_size = limit // 4, limit - limit // 4
        self._head, self._tail, self._line = bytearray(), bytearray(), bytearray()
        self._size = 0
        self._on_line = on_line

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        room = self._head_size - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self._tail_size]
        if self._on_line:
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                self._line += end
                self.flush()
            self._line += rest
            if len(self._line) > LONGEST_LINE:
                self.flush()

    def flush(self) -> None:
        line, self._line = self._line, bytearray()
        if self._on_line and line:
            self._on_line(line.decode(errors="replace"))

    def text(self) -> str:
        lost = self._size - len(self._head) - len(self._tail)
        gap = f"\n[… {lost} bytes left out …]\n".encode() if lost else b""
        return (self._head + gap + self._tail).decode(errors="replace")
