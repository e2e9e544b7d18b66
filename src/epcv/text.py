"""Shortening, cleaning and quoting text that came from a person, a model or a program."""

import re
import unicodedata

_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_MARKDOWN_SIGNS = re.compile(r"([\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;))")


def plain(text: str) -> str:
    """Remove terminal escape codes and control characters, and replace bytes that were not UTF-8."""
    return _TERMINAL_CODES.sub("", text).encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """Shorten `text` to about `limit` characters, keeping its beginning and its end."""
    if len(text) <= limit:
        return text
    head_length = limit // 3
    head = text[:head_length]
    tail = text[head_length - limit :]
    return f"{head}\n[… {len(text) - limit} characters left out …]\n{tail}"


def one_line(text: str, limit: int = 200) -> str:
    """Return `text` as one plain line of at most `limit` characters."""
    line = " ".join(plain(text).split())
    if len(line) <= limit:
        return line
    return line[: limit - 1].rstrip() + "…"


def inline(text: str, limit: int = 200) -> str:
    """Return `text` as one line that Markdown shows as typed, in a table cell too."""
    return _MARKDOWN_SIGNS.sub(r"\\\1", one_line(text, limit))


def fenced(text: str, language: str = "") -> str:
    """Put `text` in a Markdown code block that it cannot close."""
    longest_run = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def slug(text: str, limit: int = 40) -> str:
    """Return the ASCII words of `text` in lower case, joined by hyphens. It is empty if there are none."""
    unaccented = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    joined = "-".join(re.findall(r"[a-z0-9]+", unaccented.lower()))
    if len(joined) <= limit:
        return joined
    whole_words = joined[: limit + 1].rpartition("-")[0]
    return whole_words or joined[:limit]


def some(names: list[str], limit: int = 8) -> str:
    """List the first few names, and say how many more there are."""
    listed = ", ".join(names[:limit])
    if len(names) <= limit:
        return listed
    return f"{listed} and {len(names) - limit} more"
