"""A conversation as people read it, the same for every agent."""

import json
from collections.abc import Mapping

from epcv.blocks.agents.base import AgentCall
from epcv.text import one_line
from epcv.workspace.masking import mask

_SUBJECT_ARGUMENTS = ("command", "pattern", "file_path", "filePath", "path", "dir_path", "url", "query", "description")


class Transcript:
    """Writes a call's transcript, and keeps its line of current activity up to date."""

    def __init__(self, call: AgentCall) -> None:
        self._call = call

    def said(self, text: str) -> None:
        """Record a message of the model."""
        self.note(text)
        if text.lstrip().startswith(("{", "```")):
            self._activity("answering")
        elif text.strip():
            self._activity(text)

    def tool(self, name: str, arguments: object) -> None:
        """Record a tool call."""
        self.note(f"> {name} {json.dumps(arguments, ensure_ascii=False)}")
        subject = _subject(arguments).replace(f"{self._call.workspace}/", "")
        self._activity(f"{name} {subject}")

    def result(self, text: str) -> None:
        """Record what a tool returned."""
        self.note(text, prefix="    ")

    def trouble(self, text: str) -> None:
        """Record an error or a retry."""
        self.note(text, prefix="! ")
        self._activity(text)

    def note(self, text: str, prefix: str = "") -> None:
        """Add text to the transcript, without changing the activity."""
        # Masked whole, because a private key spans lines.
        for line in mask(text).splitlines():
            self._call.on_output(prefix + line)

    def _activity(self, text: str) -> None:
        # Masked before it is cut, because half a secret is no longer recognised.
        self._call.on_activity(one_line(mask(text[:4000]), 120))


def _subject(arguments: object) -> str:
    """Return the argument that best says what a tool call is about."""
    if isinstance(arguments, Mapping):
        for key in _SUBJECT_ARGUMENTS:
            if arguments.get(key):
                return str(arguments[key])
    return ""
