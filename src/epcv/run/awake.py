"""Keeping a laptop awake while a run works."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator

# Each holds its lock while `cat` reads our pipe, so the lock ends with this process, however that ends.
_TOOLS = (
    ["caffeinate", "-i", "cat"],
    ["systemd-inhibit", "--what=idle:sleep", "--who=epcv", "--why=A change is being worked on", "cat"],
)


@contextlib.contextmanager
def awake() -> Iterator[None]:
    """Keep the machine from sleeping during the block, if it has a tool for that."""
    command = _installed_tool()
    if not command:
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as tool:
        try:
            yield
        finally:
            tool.terminate()


def _installed_tool() -> list[str] | None:
    for command in _TOOLS:
        if shutil.which(command[0]):
            return command
    return None
