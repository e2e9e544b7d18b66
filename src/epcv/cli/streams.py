"""Standard streams that may be closed, or whose reader may go away."""

import errno
import io
import os
import sys
from typing import Any, TextIO

# A pipe whose reader has gone, a terminal that was closed, and a descriptor that is not open for writing.
_NO_READER = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF)


class _Output(io.FileIO):
    """A file that drops what nobody can read, so that a command goes on to its end and its own exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _NO_READER:
                raise
            return len(data)


def prepare_streams() -> None:
    """Make printing safe for epcv and its libraries, whatever the standard streams are connected to."""
    _fill_closed_descriptors()
    sys.stdout = _text_output(1, sys.stdout)
    sys.stderr = _text_output(2, sys.stderr)


def _fill_closed_descriptors() -> None:
    """Open /dev/null in place of each closed stream. Otherwise the next file opened would receive the output."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _text_output(descriptor: int, original: TextIO | None) -> TextIO:
    encoding = original.encoding if original else "utf-8"
    buffer = io.BufferedWriter(_Output(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, encoding, errors="replace", line_buffering=True)
