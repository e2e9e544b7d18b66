"""Shortening, cleaning and quoting text that came from a person, a model or a program."""

import re
import unicodedata
from collections.abc import Iterator

_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
_MARKDOWN_SIGNS = re.compile(r"([\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;))")
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)")
# Control characters, and those that change the direction of text and so can make code read as other code.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """Spell out the characters that a screen would hide or act on, as in `<U+001B>`."""
    return _INVISIBLE.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)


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


def with_code(text: str, limit: int = 200, *, in_table: bool = False) -> str:
    """Return `text` as `inline` does, except that what stands between backticks is shown as code."""
    pieces = []
    for piece, is_code in split_at_code(one_line(text, limit)):
        # In a table's cell, renderers disagree on a backslash before a bar.
        if not is_code or (in_table and "\\|" in piece):
            pieces.append(_MARKDOWN_SIGNS.sub(r"\\\1", piece))
        elif in_table:
            pieces.append(piece.replace("|", "\\|"))
        else:
            pieces.append(piece)
    return "".join(pieces)


def split_at_code(text: str) -> Iterator[tuple[str, bool]]:
    """Yield the pieces of `text`, each with whether it is a code span. A span has its backticks."""
    end = 0
    for span in _CODE_SPAN.finditer(text):
        yield text[end : span.start()], False
        yield span[0], True
        end = span.end()
    yield text[end:], False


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


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, as in "1 file" and "2 files"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"
