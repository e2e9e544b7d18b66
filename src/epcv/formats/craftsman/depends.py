"""What a `Depends on` line names."""

import re
from collections.abc import Mapping
from functools import lru_cache

from epcv.formats.markup.markdown import CODE_SPAN, code_span
from epcv.formats.source import id_key

_NOTHING = re.compile(
    r"\W*$|\W*(?:none|no|n/?a|nothing|nil|independent|geen|nenhuma?|ninguna?|aucune?|keine|无)\b", re.I
)
_ID = r"(?:phase\d+-)?\d{1,9}(?:\.\d+)?[a-z]?\b"
_TASK = r"(?:(?:tasks?|taak|taken|tarefas?)[\s_-]*#?|t(?=\d)|#)"
_ITEM = rf"({_ID})(?:\s*(?:[-–—]|\.\.+|to|through|thru)\s*{_TASK}?(\d{{1,9}})\b)?"
_LIST = re.compile(rf"(?:^\W*|\b{_TASK}|#){_ITEM}(?:(?:[\s,;&+/]|\band\b|\ben\b|\be\b)+{_ITEM})*", re.I)
# These words disown the tasks that follow in their clause. With none there, they are part of a title.
_DISOWNED = re.compile(
    r"\b(?:(?:can|may) (?:be )?(?:run|done|start)|parallel|independent of|blocks|not)\b(?!-)"
    rf"(?=(?:(?!\band\b)[^,;&+]){{0,80}}?\b(?:{_TASK}|phases?\s+)\d|[\s:]*#?\d|\s*:)(?:\s*:.*|[^;]*)",
    re.I,
)


def written(ids: list[str]) -> str:
    """The line's value for these ids. What is not a number goes in a code span, which is read back as it stands."""
    return (
        ", ".join(f"Task {name}" if re.fullmatch(r"[0-9]{1,9}[a-z]?", name) else code_span(name) for name in ids)
        or "None"
    )


def resolve(text: str, own: str, ids: Mapping[str, str], phases: Mapping[str, str]) -> tuple[str, ...]:
    """`ids` maps each `id_key` to its id, in the plan's order; `phases` maps each id to its phase's label."""
    found: list[str] = []
    for kind, first, last in _references(text):
        if kind == "earlier":
            order = list(ids.values())
            found += order[: order.index(own)]
        elif kind == "phase":
            found += [name for name in ids.values() if phases.get(name) == first and name != own] or [f"Phase {first}"]
        elif last and first.isdigit():
            between = (name for key, name in ids.items() if int(first) < _number(key) < int(last))
            found += [ids.get(id_key(first), first), *between, ids.get(id_key(last), last)]
        else:
            found += [ids.get(id_key(name), name) for name in (first, last) if name]
    return tuple(dict.fromkeys(found))


def _number(key: str) -> int:
    return int(match[0]) if (match := re.match(r"\d{1,9}", key)) else -1


@lru_cache(maxsize=8192)
def _references(text: str) -> tuple[tuple[str, str, str], ...]:
    if not CODE_SPAN.match(text) and _NOTHING.match(text):
        return ()
    found: list[tuple[str, str, str]] = []
    rest = ""
    # Remarks in parentheses hold numbers that are not dependencies.
    depth = 0
    for token in re.finditer(rf"{CODE_SPAN.pattern}|.", text):
        if token[2] and not depth and re.search(r"(?:^|,)\s*$", rest):
            name = re.sub(r"^\d\d-tasks?-(\d+[a-z]?)\b.*", r"\1", token[2].strip())
            found += [*_in_prose(rest), ("task", name, "")]
            rest = ""
        elif token[0] in ("(", ")"):
            depth = max(0, depth + (1 if token[0] == "(" else -1))
        elif not depth:
            rest += token[2] or token[0]
    found += _in_prose(rest)
    if found and found[0][0] == "earlier" and (listed := re.search(r"\((?:tasks? )?([\d\s,–-]+)\)", text, re.I)):
        return tuple(_in_prose(listed[1]) or found)
    # Words that name no task are kept, so that the run is refused by name and not started in the wrong order.
    return tuple(found) or (("task", text, ""),)


def _in_prose(text: str) -> list[tuple[str, str, str]]:
    text = re.sub(r"\b\d\d-tasks?-(?=\d)", "Task ", text.replace("*", ""))
    text = _DISOWNED.sub("", text)
    # Titles: "Task 1 - 404 page" is no range, and "01: Pages, 02: Router" is a list.
    text = re.sub(r"(\btask\s+\d+)\s+[-–—]\s+(?=\d+[ -](?!and\b)[^\W\d])", r"\1: ", text, flags=re.I)
    text = re.sub(r"(?<=[,;])\s*(?=\d+(?::\s| [-–—] \D))", " Task ", text)
    found = [
        ("task", item[1], item[2] or "") for run in _LIST.finditer(text) for item in re.finditer(_ITEM, run[0], re.I)
    ]
    if found:
        return found
    if phases := re.findall(r"\bphases?\s+(\d+)", text, re.I):
        return [("phase", label.lstrip("0") or "0", "") for label in phases]
    return [("earlier", "", "")] if re.match(r"\W*(?:all|alle|todas|every\w*|previous tasks)\b", text, re.I) else []
