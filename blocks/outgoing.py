"""Markdown on its way to a service: within the service's size limit, and with no side effects there."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt

from epcv.text import plain
from epcv.workspace.masking import mask

CUT = "_Shortened to fit. The whole text is in the change folder._"
_JOINER = "\u2060"
_CODE_OR_MENTION = re.compile(r"(?<![\\`])(`+)(?!`).+?(?<!`)\1(?!`)|https?://\S+|(?<![A-Za-z0-9])(@)(?=\w)")


def parser() -> MarkdownIt:
    """Return a Markdown parser that knows tables and treats HTML as text."""
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def publishable(markdown: str) -> str:
    """Remove secrets and control characters, and close an open code block, which would take in what follows."""
    text = plain(mask(markdown)).strip()
    last = parser().parse(f"{text}\n\nend")[-1]
    return f"{text}\n{last.markup}" if last.type == "fence" else text


def inert(markdown: str) -> str:
    """Return text that reads the same, but in which `@name` notifies nobody and `/merge` is no GitLab quick action."""
    blocks = [token.map for token in parser().parse(markdown) if token.type in ("fence", "code_block") and token.map]
    code = {number for start, end in blocks for number in range(start, end)}
    lines = markdown.split("\n")
    for number, line in enumerate(lines):
        if number not in code:
            line = _CODE_OR_MENTION.sub(lambda match: f"@{_JOINER}" if match[2] else match[0], line)
            lines[number] = re.sub(r"^(\s*)/(?=\w)", rf"\1{_JOINER}/", line)
    return "\n".join(lines)


def shortened(markdown: str, limit: int, size: Callable[[str], int] = len) -> str:
    """Cut off the end of the text until it is within `limit`, as `size` measures it."""
    text = markdown
    keep = len(markdown)
    while keep and (measured := size(text)) > limit:
        keep = int(keep * min(0.95, max(limit, 0) / measured))
        head = markdown[:keep]
        whole_lines = head.rpartition("\n")[0]
        if len(whole_lines) > keep / 2:
            head = whole_lines
        text = f"{publishable(head)}\n\n{CUT}"
    return text
