"""The paths in a do-not-touch list.

An item protects a path that it names as its subject. One that it only mentions (as the thing to use instead, or as the
home of a function) stays open: protecting that would fail every task that does as it is told.
"""

import re
from collections.abc import Sequence

from epcv.formats.fields import is_path, leading_names, leading_paths
from epcv.formats.markup.markdown import BULLET, RULE, Line, cells, indent, whole_span

_PLACE = r"(?:sub)?(?:folders?|director(?:y|ies)|dirs?|files?|trees?|packages?|modules?)"
_CONTENT = (
    rf"(?:{_PLACE}|anything|everything|nothing|contents?|code|sources?|tests?|migrations|scripts|fixtures|snapshots"
    r"|assets|docs|data|configs?|configuration|librar(?:y|ies)|workflows|output)"
)
_ORDER = re.compile(r"(?:do not|don['’]t|never) (?:(?:touch|edit|modify|change|delete)(?:,? or |, |:? ))+", re.I)
_OPENING = re.compile(
    rf"(?:(?:[\w-]+ ){{0,3}}{_CONTENT} (?:under|in|inside|within|below|beneath|matching|of) |all of )?"
    rf"(?:(?:the|any|all|every|whole|entire|existing|generated|vendored|legacy) )*(?:{_PLACE} )?",
    re.I,
)
_LABEL = re.compile(r"([\w -]{1,60}?)(?::\s+| \(| [-–—] )")
_REMARK = re.compile(r"\s*(?:$|[(),:;#—–]|[.-](?:\s|$)|(?:except|unless|because|and|or)\b)")
_ELSEWHERE = re.compile(
    r"\b(?:use|instead|prefer|see|put|add|new|keep|only|except\w*|outside|may|can|allowed|ok|fine|but|other than)\b",
    re.I,
)
_PART = re.compile(
    r"\b(?:apis?|signatures?|functions?|methods?|class(?:es)?|interfaces?|exports?|behaviou?r|names?|keys?|sections?)\b",
    re.I,
)
_NO_NAME = re.compile(r"none|nothing|n/a|tbd|todo|everything|anything|etc", re.I)


def protected_in(lines: Sequence[Line]) -> tuple[str, ...]:
    """In .gitignore syntax."""
    found: list[str] = []
    allowed = False
    for line in lines:
        text = line.text.strip()
        bullet = BULLET.match(line.text)
        if line.kind == "code":
            found += [text] if is_path(text) and not allowed else []
        elif line.kind != "text" or not text or RULE.match(text):
            continue
        elif not bullet and (line.level or text.rstrip("*").endswith(":")):
            # "Use these instead:" opens a list of what may be changed.
            allowed = bool(_ELSEWHERE.search(text)) and not re.search(r"\b(?:not|never|don.t)\b", text, re.I)
        elif allowed:
            continue
        elif bullet:
            found += _in_item(bullet[2].strip(), outermost=indent(line.text) < 2)
        elif text.startswith("|"):
            found += next(filter(None, (leading_paths(cell.text) for cell in cells(text)[:2])), [])
        elif text.startswith("`") or _ORDER.match(text):
            found += _in_item(text, outermost=False)
    return tuple(dict.fromkeys(map(_pattern, found)))


def _in_item(text: str, *, outermost: bool) -> list[str]:
    if outermost and (alone := whole_span(text)):
        return [alone]
    text = re.sub(r"^\*\*([^*/]+)\*\*(?!/)", r"\1", text)
    text = text[order.end() :] if (order := _ORDER.match(text)) else text
    names, rest = leading_names(text)
    # `vendor` has no mark of a path, but nothing else stands alone in such a list.
    if outermost and names and _REMARK.match(rest) and all(_is_name(name) or is_path(name) for name in names):
        return [*names, *_labelled(text)] if not any(map(is_path, names)) else names
    return leading_paths(text) or _subject(text) or _labelled(text)


def _is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z_.][\w.-]*|[A-Z_]{4,}", text)) and not _NO_NAME.fullmatch(text)


def _labelled(text: str) -> list[str]:
    """As in "Lock files: `a.lock`, `b.lock`"."""
    label = _LABEL.match(text)
    if not label or _ELSEWHERE.search(label[1]) or _PART.search(label[1]):
        return []
    return _subject(text[label.end() :])


def _subject(text: str) -> list[str]:
    """As in "Anything under `config/`" or "The `vendor` folder"."""
    opening = _OPENING.match(text)
    if not opening or _ELSEWHERE.search(opening[0]) or _PART.search(opening[0]):
        return []
    names, rest = leading_names(text[opening.end() :])
    if re.match(rf"\s+{_PLACE}\b", rest, re.I):
        return [name for name in names if is_path(name) or (f"`{name}`" in text and _is_name(name))]
    return list(filter(is_path, names)) if _REMARK.match(rest) else []


def _pattern(path: str) -> str:
    path = re.sub(r"(?<=[\w.])\\(?=\w|\*\*|$)", "/", path)
    return path.removeprefix(".") if path.startswith("./") else path
