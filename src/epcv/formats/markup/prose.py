"""Writing a model's text as Markdown that cannot pass for a file's own structure."""

import re
from collections.abc import Iterable

from epcv.formats.markup import markdown
from epcv.text import plain

_HIDDEN_COMMENT = "<\0"
"""Stands for `<!--` while a text is scanned, so that a comment cannot hide the lines in it."""
_BLOCK_OPENING = re.compile(rf"^([\s>]*)(#|{_HIDDEN_COMMENT}|(?:-+|=+)\s*$)")


def line(text: str) -> str:
    """Return `text` as one plain line, however long."""
    return " ".join(plain(re.sub(r"\s", " ", text)).split())


def prose(text: str) -> str:
    """Return `text` with headings as bold lines, and with whatever would open a block escaped.

    Closed code blocks stay as they are.
    """
    text = plain(re.sub(r"\r\n?", "\n", text)).strip()
    rows = markdown.scan(text.replace("<!--", _HIDDEN_COMMENT))
    text = "\n".join(map(_escaped, rows)).replace(_HIDDEN_COMMENT, "<!--")
    # git's conflict markers would make the file look half merged.
    return re.sub(r"^(?=<{7} )", " ", text, flags=re.MULTILINE)


def _escaped(row: markdown.Line) -> str:
    text = row.text
    if row.kind != "text":
        return text
    if row.title:
        text = f"**{row.title}**"
    fence = markdown.FENCE.match(text)
    if fence:
        text = f"{fence[1]}\\{text[fence.start(2) :]}"
    return _BLOCK_OPENING.sub(r"\1\\\2", text)


def bullets(texts: Iterable[str], marker: str = "-") -> str:
    """Return a list with one item for each text that is not blank."""
    return "\n".join(prose(f"{marker} {text}") for text in _lines(texts))


def numbered(texts: Iterable[str]) -> str:
    """Return a numbered list with one item for each text that is not blank."""
    return "\n".join(prose(f"{number}. {text}") for number, text in enumerate(_lines(texts), 1))


def _lines(texts: Iterable[str]) -> list[str]:
    return [text for text in map(line, texts) if text]


def spans(texts: Iterable[str]) -> str:
    """Return a list of paths, each in a code span."""
    paths = (plain(re.sub(r"[\r\n]", " ", text)).strip() for text in texts)
    return "\n".join(f"- {markdown.code_span(path)}" for path in paths if path)


def parts(sections: dict[str, str], level: int = 2) -> str:
    """Return each section that has text, under its name as a heading."""
    return "\n\n".join(f"{'#' * level} {name}\n\n{text}" for name, text in sections.items() if text)
