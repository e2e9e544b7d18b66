"""Finding the file paths in a Markdown list or table."""

import re
from collections.abc import Sequence

from epcv.formats.markup.markdown import BULLET, CODE_SPAN, Line, indent, whole_span
from epcv.formats.markup.table import cells

_PATH = re.compile(r"[\w.*!/@~\[{$(+-][^\s`|<>]*")
_SEPARATOR = re.compile(r"\s*(?:,\s*(?:and\s|or\s)?|and\s|or\s|&)\s*")
_BARE_NAMES = {"makefile", "dockerfile", "justfile", "license", "readme", "gemfile", "procfile", "rakefile"}
_SEPARATOR_AFTER_SPAN = re.compile(r"\s*(?:→|->)\s*|\s*(?=`)")
_VERB = r"create|modify|update|edit|add|new|delete|remove|test|rename"
# What may come before an item's paths: a verb, or the opening of bold text or of a link.
_ITEM_PREFIX = re.compile(
    rf"^[*_\[(]*(?:{_VERB})(?: files?)?[*_:\])]*\s+|^\*\*(?=`|[\w./-]+\*\*)|^\[(?=.*\]\()", re.IGNORECASE
)
_WORD_END = re.compile(r"\s|\]\(|(?<=\w)\*\*(?=:|\s|$)")
_ITEM_END = re.compile(r"\.?$|,|\s+(?:\(|and\s)")
_LINE_NUMBERS = re.compile(r":\d+(?:-\d+)?$")


def is_path(text: str) -> bool:
    """Return whether `text` looks like a path or a glob, and not like a word or a URL."""
    if "://" in text or text.lower() in ("n/a", "and/or") or not _PATH.fullmatch(text):
        return False
    return bool(re.search(r"[/*]|\.\w+$", text)) or text.lower() in _BARE_NAMES


def paths_in(lines: Sequence[Line]) -> tuple[str, ...]:
    """Return the paths that open the items of a list, or the rows of a table. Those in a later remark do not count."""
    found = []
    for line in lines:
        if line.kind == "text":
            found += _paths_in_line(line.text)
    return tuple(dict.fromkeys(found))


def _paths_in_line(text: str) -> list[str]:
    bullet = BULLET.match(text)
    if bullet:
        only_span = whole_span(bullet[2])
        if only_span and indent(text) < 2:
            return [only_span]
        return leading_paths(bullet[2])
    if text.lstrip().startswith("|"):
        return paths_in_row(text)
    if text.startswith("`"):
        return leading_paths(text)
    return []


def paths_in_row(row: str) -> list[str]:
    """Return the paths that open a table row's first cell, or else its second."""
    for cell in cells(row)[:2]:
        paths = leading_paths(cell.text)
        if paths:
            return paths
    return []


def leading_paths(text: str) -> list[str]:
    """Return the paths that open `text`, after any verb such as "Create"."""
    names, _ = leading_names(_ITEM_PREFIX.sub("", text))
    return [name for name in names if _is_spaced_path(name)]


def _is_spaced_path(name: str) -> bool:
    """Do as `is_path`, but allow spaces in a name that has a slash."""
    if "/" in name:
        name = name.replace(" ", "_")
    return is_path(name)


def leading_names(text: str) -> tuple[list[str], str]:
    """Return the list of code spans or single words that opens `text`, and the text after the last of them."""
    names: list[str] = []
    rest = text
    while True:
        span = CODE_SPAN.match(text)
        if span:
            name = span[2].strip()
            after = text[span.end() :]
        else:
            name = _WORD_END.split(text, maxsplit=1)[0].rstrip(":,;.)")
            after = text[len(name) :]
            # A word that begins a phrase is no item: "`a.py`, use the other one".
            begins_phrase = not is_path(name) and not _ITEM_END.match(after)
            if not name or (names and begins_phrase):
                return names, rest
        names.append(_LINE_NUMBERS.sub("", name))
        rest = after
        separator = _SEPARATOR.match(rest)
        if span and not separator:
            separator = _SEPARATOR_AFTER_SPAN.match(rest)
        if not separator:
            return names, rest
        text = rest[separator.end() :]
