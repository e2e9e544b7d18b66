"""Keeping other people's text short, and keeping it text."""

import re
import unicodedata

_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_MARKDOWN_SIGNS = re.compile(r"([\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;))")


def plain(text: str) -> str:
    """Without terminal escape codes, control characters and bytes that were not UTF-8."""
    return _TERMINAL_CODES.sub("", text).encode(errors="replace").decode()


def clip(text: str, limit: int) -> str:
    """About `limit` characters, keeping the head and the tail."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[… {len(text) - limit} characters left out …]\n{text[head - limit :]}"


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(plain(text).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def inline(text: str, limit: int = 200) -> str:
    """One line that Markdown shows as typed, in a table cell too."""
    return _MARKDOWN_SIGNS.sub(r"\\\1", one_line(text, limit))


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def slug(text: str, limit: int = 40) -> str:
    """Lower-case ASCII words joined by hyphens; empty if `text` has none."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    joined = "-".join(re.findall(r"[a-z0-9]+", letters.lower()))
    return joined if len(joined) <= limit else joined[: limit + 1].rpartition("-")[0] or joined[:limit]


def some(names: list[str], limit: int = 8) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
