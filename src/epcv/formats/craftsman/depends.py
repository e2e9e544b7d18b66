"""Reading and writing the value of a task's `Depends on` line."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from epcv.formats.markup.markdown import CODE_SPAN, code_span
from epcv.formats.source import id_key

_NOTHING = re.compile(
    r"\W*$|\W*(?:none|no|n/?a|nothing|nil|independent|geen|nenhuma?|ninguna?|aucune?|keine|无)\b", re.I
)
_ID = r"(?:phase\d+-)?\d{1,9}(?:\.\d+)?[a-z]?\b"
_TASK = r"(?:(?:tasks?|taak|taken|tarefas?)[\s_-]*#?|t(?=\d)|#)"
# One id, or a range of ids.
_ITEM = rf"({_ID})(?:\s*(?:[-–—]|\.\.+|to|through|thru)\s*{_TASK}?(\d{{1,9}})\b)?"
_LIST = re.compile(rf"(?:^\W*|\b{_TASK}|#){_ITEM}(?:(?:[\s,;&+/]|\band\b|\ben\b|\be\b)+{_ITEM})*", re.I)
# These words say that the tasks in their clause are not dependencies. With no task there, they are part of a title.
_DENIAL = re.compile(
    r"\b(?:(?:can|may) (?:be )?(?:run|done|start)|parallel|independent of|blocks|not)\b(?!-)"
    rf"(?=(?:(?!\band\b)[^,;&+]){{0,80}}?\b(?:{_TASK}|phases?\s+)\d|[\s:]*#?\d|\s*:)(?:\s*:.*|[^;]*)",
    re.I,
)
_TOKEN = re.compile(rf"{CODE_SPAN.pattern}|.")
_ALL_EARLIER = re.compile(r"\W*(?:all|alle|todas|every\w*|previous tasks)\b", re.I)


class _Reference(NamedTuple):
    """A task or a range of tasks, a whole phase, or all earlier tasks."""

    kind: Literal["task", "phase", "earlier"]
    name: str = ""
    last: str = ""
    """The id that ends a range."""


def depends_text(ids: list[str]) -> str:
    """Return the line's value for these ids."""
    if not ids:
        return "None"
    return ", ".join(map(_written_id, ids))


def _written_id(task_id: str) -> str:
    if re.fullmatch(r"[0-9]{1,9}[a-z]?", task_id):
        return f"Task {task_id}"
    # A code span is read back as it stands.
    return code_span(task_id)


def resolve(text: str, own: str, ids: Mapping[str, str], phases: Mapping[str, str]) -> tuple[str, ...]:
    """Return the ids of the tasks that the value `text`, of the task `own`, names. An unknown one stays as written.

    `ids` maps each `id_key` to its id, in the plan's order. `phases` maps each id to its phase's label.
    """
    found = []
    for reference in _references(text):
        if reference.kind == "earlier":
            order = list(ids.values())
            found += order[: order.index(own)]
        elif reference.kind == "phase":
            members = [name for name in ids.values() if phases.get(name) == reference.name and name != own]
            found += members or [f"Phase {reference.name}"]
        else:
            found += _task_range(reference.name, reference.last, ids)
    return tuple(dict.fromkeys(found))


def _task_range(first: str, last: str, ids: Mapping[str, str]) -> list[str]:
    """Return the ids from `first` to `last`, or only `first` if there is no `last`."""
    found = []
    if first:
        found.append(ids.get(id_key(first), first))
    if last and first.isdigit():
        found += [name for key, name in ids.items() if int(first) < _number(key) < int(last)]
    if last:
        found.append(ids.get(id_key(last), last))
    return found


def _number(key: str) -> int:
    digits = re.match(r"\d{1,9}", key)
    return int(digits[0]) if digits else -1


@lru_cache(maxsize=8192)
def _references(text: str) -> tuple[_Reference, ...]:
    if not CODE_SPAN.match(text) and _NOTHING.match(text):
        return ()
    found = _outside_parentheses(text)
    if not found:
        # Words that name no task are kept, so that the run is refused by name and not started in the wrong order.
        return (_Reference("task", text),)
    if found[0].kind == "earlier":
        # "All previous tasks (1-7)" says which they are.
        listed = re.search(r"\((?:tasks? )?([\d\s,–-]+)\)", text, re.I)
        if listed:
            return tuple(_in_prose(listed[1]) or found)
    return tuple(found)


def _outside_parentheses(text: str) -> list[_Reference]:
    """Return the references in `text`. Remarks in parentheses are skipped, as their numbers are not dependencies."""
    found = []
    prose = ""
    depth = 0
    for token in _TOKEN.finditer(text):
        code = token[2]
        if token[0] == "(":
            depth += 1
        elif token[0] == ")":
            depth = max(0, depth - 1)
        elif depth:
            continue
        elif code and re.search(r"(?:^|,)\s*$", prose):
            # A code span that opens an item of the list is an id, or the name of a task file.
            task_id = re.sub(r"^\d\d-tasks?-(\d+[a-z]?)\b.*", r"\1", code.strip())
            found += _in_prose(prose)
            found.append(_Reference("task", task_id))
            prose = ""
        else:
            prose += code or token[0]
    return found + _in_prose(prose)


def _in_prose(text: str) -> list[_Reference]:
    """Return the tasks that `text` names or, with none, the phases, or else all earlier tasks if it says so."""
    text = re.sub(r"\b\d\d-tasks?-(?=\d)", "Task ", text.replace("*", ""))
    text = _DENIAL.sub("", text)
    # Titles: "Task 1 - 404 page" is no range, and "01: Pages, 02: Router" is a list.
    text = re.sub(r"(\btask\s+\d+)\s+[-–—]\s+(?=\d+[ -](?!and\b)[^\W\d])", r"\1: ", text, flags=re.I)
    text = re.sub(r"(?<=[,;])\s*(?=\d+(?::\s| [-–—] \D))", " Task ", text)
    tasks = []
    for listed in _LIST.finditer(text):
        tasks += [_Reference("task", first, last) for first, last in re.findall(_ITEM, listed[0], re.I)]
    if tasks:
        return tasks
    phases = re.findall(r"\bphases?\s+(\d+)", text, re.I)
    if phases:
        return [_Reference("phase", label.lstrip("0") or "0") for label in phases]
    if _ALL_EARLIER.match(text):
        return [_Reference("earlier")]
    return []
