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
    if not (command := next((tool for tool in _TOOLS if shutil.which(tool[0])), None)):
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as tool:
        try:
            yield
        finally:
            tool.terminate()
