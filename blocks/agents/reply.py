"""Finding the reply in what an agent wrote."""

import json
import re
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*+'
# A brace and a key, or a key that the end of the text cut off. Any other brace is prose.
_OPENING = re.compile(rf'\{{\s*+{_STRING}(?:"\s*+:|["\\]?\s*+\Z)')
_TOKEN = re.compile(rf'{_STRING}"?(?:\s*+:)?|[{{}}\[,]|[^\s"{{}}\[,]++')


def last_json_object(text: str) -> dict[str, Any] | None:
    """Return the last top-level JSON object that has keys, or None if it is missing, malformed or cut short."""
    last = ""
    position = 0
    while opening := _OPENING.search(text, position):
        position = _end_of_object(text, opening.start())
        last = text[opening.start() : position]
    try:
        found: dict[str, Any] = json.loads(last)
    except (ValueError, RecursionError):
        return None
    return found


def _end_of_object(text: str, start: int) -> int:
    """Return where the object closes, or where another one begins because this one was abandoned."""
    depth = 0
    value_may_follow = True
    for match in _TOKEN.finditer(text, start):
        token = match[0]
        if token == "{":
            if not value_may_follow and _OPENING.match(text, match.start()):
                return match.start()
            depth += 1
        elif token == "}":
            depth -= 1
            if not depth:
                return match.end()
        is_key = token.startswith('"') and token.endswith(":")
        value_may_follow = is_key or token in ("[", ",")
    return len(text)
