"""A conversation as people read it, the same for every agent."""

import json
from collections.abc import Mapping

from epcv.blocks.agents.base import AgentCall
from epcv.text import one_line
from epcv.workspace.masking import mask

_TELLING_ARGUMENTS = ("command", "pattern", "file_path", "filePath", "path", "dir_path", "url", "query", "description")


class Transcript:
    def __init__(self, call: AgentCall) -> None:
        self._call = call

    def said(self, text: str) -> None:
        self.note(text)
        if text.strip():
            self._activity("answering" if text.lstrip().startswith(("{", "```")) else text)

    def tool(self, name: str, arguments: object) -> None:
        self.note(f"> {name} {json.dumps(arguments, ensure_ascii=False)}")
        named = arguments if isinstance(arguments, Mapping) else {}
        subject = next((str(named[key]) for key in _TELLING_ARGUMENTS if named.get(key)), "")
        self._activity(f"{name} {subject.replace(f'{self._call.workspace}/', '')}")

    def result(self, text: str) -> None:
        self.note(text, prefix="    ")

    def trouble(self, text: str) -> None:
        self.note(text, prefix="! ")
        self._activity(text)

    def note(self, text: str, prefix: str = "") -> None:
        # Masked whole, because a private key spans lines.
        for line in mask(text).splitlines():
            self._call.on_output(prefix + line)

    def _activity(self, text: str) -> None:
        # Masked before it is cut, because half a secret is no longer recognised.
        self._call.on_activity(one_line(mask(text[:4000]), 120))
