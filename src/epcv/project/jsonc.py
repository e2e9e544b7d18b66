"""Adding to a JSON file that has comments. Text is only ever inserted, so all of the user's stays as it was."""

import itertools
import json
import re
import textwrap
from typing import Any

_TOKEN = re.compile(r'(?P<comment>//[^\n]*|/\*.*?\*/)|"(?:\\.|[^"\\])*"|[^\s"/,:\[\]{}\ufeff]+|[^\s\ufeff]', re.DOTALL)


def parse(text: str) -> Any:
    """Raises ValueError. Comments and trailing commas are allowed."""
    tokens = [token[0] for token in _tokens(text)]
    pairs = itertools.pairwise([*tokens, ""])
    return json.loads(" ".join(now for now, then in pairs if not (now == "," and then in ("]", "}"))))


def extend(text: str, key: str, items: list[Any]) -> str:
    """Put `items` first in the list under a top-level key, making the list if there is none."""
    if not items:
        return text
    tokens, depth, opening = _tokens(text), 0, None
    for index, token in enumerate(tokens):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if depth == 1 and token[0] == json.dumps(key) and tokens[index + 1][0] == ":":
            opening = index + 2
    indent = found[1] if (found := re.search(r'(?m)^([ \t]+)"', text)) else "  "
    if opening is None:
        opening, level, block = 0, 1, f"{json.dumps(key)}: {json.dumps(items, indent=indent)}"
    else:
        level, block = 2, ",\n".join(json.dumps(item, indent=indent) for item in items)
    ending = f"\n{indent * (level - 1)}" if tokens[opening + 1][0] in ("]", "}") else ","
    added = f"\n{textwrap.indent(block, indent * level)}{ending}".replace("\n", "\r\n" if "\r\n" in text else "\n")
    # A comment on the bracket's line stays on that line.
    remark = re.compile(r"[ \t]*//[^\r\n]*(?=\r?\n)").match(text, tokens[opening].end())
    position = (remark or tokens[opening]).end()
    return text[:position] + added + text[position:]


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not token["comment"]]
