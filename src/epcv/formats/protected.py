"""Finding the paths that a do-not-touch list protects.

An item protects a path that it names as its subject. One that it only mentions (as the thing to use instead, or as the
home of a function) stays open: protecting that would fail every task that does as it is told.
"""

import re
from collections.abc import Sequence

from epcv.formats.markup.markdown import BULLET, RULE, Line, indent, whole_span
from epcv.formats.path_lists import is_path, leading_names, leading_paths, paths_in_row

_PLACE = r"(?:sub)?(?:folders?|director(?:y|ies)|dirs?|files?|trees?|packages?|modules?)"
_CONTENT = (
    rf"(?:{_PLACE}|anything|everything|nothing|contents?|code|sources?|tests?|migrations|scripts|fixtures|snapshots"
    r"|assets|docs|data|configs?|configuration|librar(?:y|ies)|workflows|output)"
)
_PROHIBITION = re.compile(r"(?:do not|don['’]t|never) (?:(?:touch|edit|modify|change|delete)(?:,? or |, |:? ))+", re.I)
# What may come before the paths that are a subject: "All the tests under".
_OPENING = re.compile(
    rf"(?:(?:[\w-]+ ){{0,3}}{_CONTENT} (?:under|in|inside|within|below|beneath|matching|of) |all of )?"
    rf"(?:(?:the|any|all|every|whole|entire|existing|generated|vendored|legacy) )*(?:{_PLACE} )?",
    re.I,
)
_LABEL = re.compile(r"([\w -]{1,60}?)(?::\s+| \(| [-–—] )")
# What may come after them.
_REMARK = re.compile(r"\s*(?:$|[(),:;#—–]|[.-](?:\s|$)|(?:except|unless|because|and|or)\b)")
# Words which say that a path may be changed.
_PERMISSION = re.compile(
    r"\b(?:use|instead|prefer|see|put|add|new|keep|only|except\w*|outside|may|can|allowed|ok|fine|but|other than)\b",
    re.I,
)
# Words which say that only a part of a file is meant.
_PART = re.compile(
    r"\b(?:apis?|signatures?|functions?|methods?|class(?:es)?|interfaces?|exports?|behaviou?r|names?|keys?|sections?)\b",
    re.I,
)
_NO_NAME = re.compile(r"none|nothing|n/a|tbd|todo|everything|anything|etc", re.I)


def protected_in(lines: Sequence[Line]) -> tuple[str, ...]:
    """Return the protected paths, in .gitignore syntax."""
    found = []
    in_allowed_list = False
    for line in lines:
        if _is_list_title(line):
            in_allowed_list = _allows_changes(line.text)
        elif not in_allowed_list:
            found += _in_line(line)
    return tuple(dict.fromkeys(map(_as_pattern, found)))


def _is_list_title(line: Line) -> bool:
    if line.kind != "text" or BULLET.match(line.text):
        return False
    return bool(line.level) or line.text.strip().rstrip("*").endswith(":")


def _allows_changes(title: str) -> bool:
    """Return whether a title opens a list of what may be changed, as "Use these instead:" does."""
    return bool(_PERMISSION.search(title)) and not re.search(r"\b(?:not|never|don.t)\b", title, re.I)


def _in_line(line: Line) -> list[str]:
    text = line.text.strip()
    if line.kind == "code" and is_path(text):
        return [text]
    if line.kind != "text" or RULE.match(text):
        return []
    bullet = BULLET.match(line.text)
    if bullet:
        return _in_item(bullet[2].strip(), outermost=indent(line.text) < 2)
    if text.startswith("|"):
        return paths_in_row(text)
    if text.startswith("`") or _PROHIBITION.match(text):
        return _in_item(text, outermost=False)
    return []


def _in_item(text: str, *, outermost: bool) -> list[str]:
    only_span = whole_span(text)
    if outermost and only_span:
        return [only_span]
    text = re.sub(r"^\*\*([^*/]+)\*\*(?!/)", r"\1", text)
    prohibition = _PROHIBITION.match(text)
    if prohibition:
        text = text[prohibition.end() :]
    names, rest = leading_names(text)
    # `vendor` has no mark of a path, but nothing else stands alone in such a list.
    if outermost and _stand_alone(names, rest):
        if any(map(is_path, names)):
            return names
        # The word may be a label as well, as in "migrations: `db/old/`".
        return names + _after_label(text)
    return leading_paths(text) or _subject(text) or _after_label(text)


def _stand_alone(names: list[str], rest: str) -> bool:
    """Return whether all of `names` can name a file, and nothing but a remark follows them."""
    if not names or not _REMARK.match(rest):
        return False
    return all(_is_name(name) or is_path(name) for name in names)


def _is_name(text: str) -> bool:
    """Return whether a single word can be the name of a file or folder."""
    return bool(re.fullmatch(r"[a-z_.][\w.-]*|[A-Z_]{4,}", text)) and not _NO_NAME.fullmatch(text)


def _after_label(text: str) -> list[str]:
    """Return the paths in an item such as "Lock files: `a.lock`, `b.lock`"."""
    label = _LABEL.match(text)
    if not label or _only_mentions(label[1]):
        return []
    return _subject(text[label.end() :])


def _subject(text: str) -> list[str]:
    """Return the paths in an item such as "Anything under `config/`" or "The `vendor` folder"."""
    opening = _OPENING.match(text)
    if not opening or _only_mentions(opening[0]):
        return []
    names, rest = leading_names(text[opening.end() :])
    if re.match(rf"\s+{_PLACE}\b", rest, re.I):
        return [name for name in names if is_path(name) or (f"`{name}`" in text and _is_name(name))]
    if _REMARK.match(rest):
        return [name for name in names if is_path(name)]
    return []


def _only_mentions(introduction: str) -> bool:
    """Return whether the words before a path show that the file itself is not protected."""
    return bool(_PERMISSION.search(introduction) or _PART.search(introduction))


def _as_pattern(path: str) -> str:
    """Turn Windows backslashes into slashes, and `./a` into `/a`."""
    path = re.sub(r"(?<=[\w.])\\(?=\w|\*\*|$)", "/", path)
    if path.startswith("./"):
        return path.removeprefix(".")
    return path
