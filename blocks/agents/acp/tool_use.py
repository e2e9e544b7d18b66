"""One use of a tool, put together from the updates and permission requests that mention it."""

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from acp import schema

Mention = schema.ToolCallStart | schema.ToolCallUpdate | schema.ToolCallProgress

# The protocol leaves a tool's input to the agent. These are the usual names, in lower case and without underscores.
_PATH_KEYS = ("path", "filepath", "filename", "abspath", "absolutepath", "oldpath", "newpath", "source", "destination")
_COMMAND_KEYS = ("command", "cmd")
_OUTPUT_KEYS = ("content", "output", "message", "error")
_SHELLS = ("sh", "bash", "zsh", "dash")
_LABEL = re.compile(r"^(?:Run|Running|Execute|Executing|Shell|Bash|Terminal)(?: command)?:? +")


@dataclass
class ToolUse:
    """What is known so far of one tool call. A later mention may leave out whatever an earlier one said."""

    kind: str = "other"
    title: str = ""
    status: str = "pending"
    arguments: dict[str, Any] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    has_diff: bool = False
    output: str = ""

    def update(self, mention: Mention) -> None:
        if mention.kind and mention.kind != "other":
            self.kind = mention.kind
        self.title = mention.title or self.title
        self.status = mention.status or self.status
        if isinstance(mention.raw_input, dict):
            self.arguments |= mention.raw_input
        elif self.kind == "execute" and isinstance(mention.raw_input, str | list):
            self.arguments["command"] = mention.raw_input

        contents = mention.content or []
        changed = [content.path for content in contents if isinstance(content, schema.FileEditToolCallContent)]
        located = [location.path for location in mention.locations or []]
        named = [path for path in self._arguments_named(_PATH_KEYS) if isinstance(path, str)]
        self.paths = list(dict.fromkeys([*self.paths, *changed, *located, *named]))
        self.has_diff = self.has_diff or bool(changed)

        if mention.content is not None or mention.raw_output is not None:
            self.output = _text_of(contents) or _raw_text(mention.raw_output)

    @property
    def command(self) -> str | None:
        """The shell script among the arguments, if there is one."""
        for command in self._arguments_named(_COMMAND_KEYS):
            more = self.arguments.get("args")
            if isinstance(command, list):
                return _script([str(word) for word in command])
            if isinstance(more, list) and more:
                return _script([*str(command).split(), *map(str, more)])
            return str(command)
        return None

    @property
    def command_in_title(self) -> str:
        """The title without its decoration. An agent that sends no arguments shows the command there."""
        title = _LABEL.sub("", self.title.strip())
        if title.startswith("`") and title.endswith("`"):
            return title[1:-1]
        return title

    def _arguments_named(self, keys: tuple[str, ...]) -> list[Any]:
        return [value for key, value in self.arguments.items() if value and key.lower().replace("_", "") in keys]


def _script(words: list[str]) -> str:
    """Return what a list of arguments runs. For `bash -lc SCRIPT` that is the script."""
    if len(words) == 3 and PurePath(words[0]).name in _SHELLS and re.fullmatch(r"-\w*c", words[1]):
        return words[2]
    return shlex.join(words)


def _text_of(contents: list[Any]) -> str:
    blocks = [content.content for content in contents if isinstance(content, schema.ContentToolCallContent)]
    return "\n".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))


def _raw_text(output: object) -> str:
    if output is None:
        return ""
    if isinstance(output, str):
        return output
    if isinstance(output, dict):
        for key in _OUTPUT_KEYS:
            if isinstance(output.get(key), str):
                return str(output[key])
    return json.dumps(output, ensure_ascii=False)
