"""JSON-RPC messages to and from a child of epcv's runner, one to a line."""

import asyncio
import contextlib
import json
import os
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any

from epcv.workspace.process.output import LONGEST_LINE
from epcv.workspace.process.runner import Listener, Result

Message = dict[str, Any]
Start = Callable[..., Result]
"""`Runner.run`, with everything given but `stdin`, `on_line` and `stop`."""

_LONGEST_MESSAGE = 256 * 2**20
# How long a program may take to save its conversation and exit, once its input is closed.
_SECONDS_TO_EXIT = 3.0


class Channel:
    """A transport for the `acp` package. The runner reads the child's output, in a thread of its own."""

    result: Result
    """How the child ended. It is there once `open_channel` has been left."""

    def __init__(self, writer: asyncio.WriteTransport, on_other_line: Listener) -> None:
        self._writer = writer
        self._on_other_line = on_other_line
        self._loop = asyncio.get_running_loop()
        self._received: asyncio.Queue[Message | None] = asyncio.Queue()
        self._unfinished = ""

    async def send(self, message: Message) -> None:
        if self._writer.is_closing():
            raise ConnectionError("The program's input is closed.")
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Message | None:
        return await self._received.get()

    async def close(self) -> None:
        if not self._writer.is_closing():
            self._writer.abort()

    def take_line(self, line: str) -> None:
        """Queue a line of the child's output if it is a message. This is called in the runner's thread."""
        text = self._unfinished + line
        self._unfinished = ""
        message = _message_in(text)
        if message:
            self._loop.call_soon_threadsafe(self._received.put_nowait, message)
        elif len(line.encode()) > LONGEST_LINE and len(text) < _LONGEST_MESSAGE and text.startswith("{"):
            # The runner hands over a very long line in parts.
            self._unfinished = text
        else:
            self._on_other_line(text)

    def end_of_output(self) -> None:
        self._received.put_nowait(None)


@contextlib.asynccontextmanager
async def open_channel(start: Start, on_other_line: Listener) -> AsyncIterator[Channel]:
    """Start the child, and yield the channel to it. Afterwards neither it nor any of its descendants is alive."""
    read_end, write_end = os.pipe()
    stop = threading.Event()
    with open(read_end, "rb") as childs_input, open(write_end, "wb", buffering=0) as our_end:
        writer, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, our_end)
        channel = Channel(writer, on_other_line)
        child = asyncio.create_task(asyncio.to_thread(start, stdin=childs_input, on_line=channel.take_line, stop=stop))
        child.add_done_callback(lambda _: channel.end_of_output())
        try:
            yield channel
            await channel.close()
            await asyncio.wait([child], timeout=_SECONDS_TO_EXIT)
        finally:
            stop.set()
            await channel.close()
            channel.result = await child


def _message_in(line: str) -> Message | None:
    """Return the JSON-RPC message that a line holds. Programs also print banners and logs there."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(message, dict) or "jsonrpc" not in message:
        return None
    error = message.get("error")
    if error is None:
        message.pop("error", None)
        return message
    # The package would read a null `result` beside the error, and needs the error to be an object.
    message.pop("result", None)
    if not isinstance(error, dict):
        message["error"] = {"message": str(error)}
    return message
