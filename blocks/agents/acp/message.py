"""An agent's message, told apart from the status lines and errors that some programs send in the same way."""

import re
from dataclasses import dataclass, field
from typing import Any

from epcv.blocks.agents.reply import last_json_object

_STATUS_LINE = re.compile(r"Info: [^\n]*\n?")
_ERROR = re.compile(r"\s*(?:API )?Error: ")


@dataclass
class Message:
    """The chunks of one message."""

    reply_schema: dict[str, Any]
    id: str | None = None
    _chunks: list[str] = field(default_factory=list)
    _after_status: int = 0
    """The index of the first chunk that followed the last status line."""

    def add(self, chunk: str) -> str | None:
        """Add a chunk. If it begins with a status line, leave that out and return it."""
        status = _STATUS_LINE.match(chunk)
        if not status or self._reply_in(status[0]):
            self._chunks.append(chunk)
            return None
        self._after_status = len(self._chunks)
        if rest := chunk[status.end() :]:
            self._chunks.append(rest)
        return status[0]

    @property
    def text(self) -> str:
        whole = _joined(self._chunks)
        # A status line may mean that the model began again, after a stream that was cut short.
        since_status = _joined(self._chunks[self._after_status :])
        if not self._reply_in(whole) and self._reply_in(since_status):
            return since_status
        return whole

    @property
    def has_reply(self) -> bool:
        return self._reply_in(self.text) is not None

    @property
    def error(self) -> str | None:
        """The program's own error, if the message is one or ends with one. Text within a reply is the model's."""
        if _ERROR.match(self.text) and not self.has_reply:
            return self.text.strip()
        if not self._chunks or not _ERROR.match(self._chunks[-1]):
            return None
        if self.has_reply and self._reply_in(self.text) != self._reply_in(_joined(self._chunks[:-1])):
            return None
        return self._chunks[-1].strip()

    def _reply_in(self, text: str) -> dict[str, Any] | None:
        """Return the text's last JSON object, unless it has none of a reply's keys, like a provider's error."""
        found = last_json_object(text)
        keys = self.reply_schema.get("properties")
        if found and keys and not found.keys() & keys.keys():
            return None
        return found


def _joined(chunks: list[str]) -> str:
    # A program in JavaScript may end a chunk between the halves of a surrogate pair.
    return "".join(chunks).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
