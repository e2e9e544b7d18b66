"""The dependencies that a spec-kit tasks.md states in words."""

import re
from collections.abc import Iterator
from itertools import product

from epcv.formats.checklist.lines import TASK_ID, Item
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Line
from epcv.formats.source import id_key

# One id, and the number that ends its range if it begins one.
_RANGE = re.compile(
    rf"(T\d+(?=-T?\d{{3}})|{TASK_ID})(?:\s*(?:[-–—]|\.\.|to|through)\s*(?:T|(?=\d{{3}}))(\d+)\b)?", re.IGNORECASE
)
_IDS = r"T\d+[a-z]?(?:(?:[\s,&+/–—-]|and\b|through\b|to\b|\([^()]*\))+T\d+[a-z]?|[-–]\d{3})*"
# On a task's own lines: "depends on T002", "(after T002)".
_INLINE = re.compile(
    rf"\b(?:depends?(?: on)?|dependenc(?:y|ies)|deps|blocked by|requires)[*:\s]+({_IDS})|\(after ({_IDS})", re.I
)
_REMARK = r"\**(?: \([^()]*\))?\**"
# In a section on dependencies: "T004 depends on T001", "T001 blocks T004".
_STATED = re.compile(
    rf"(?P<late>{_IDS}){_REMARK}:? (?:depends? on|requires?) (?P<early>{_IDS})"
    rf"|(?P<first>{_IDS}){_REMARK} (?:blocks?|(?:must (?:be )?(?:completed?|done){_REMARK} )?"
    rf"before(?: starting)?) (?P<then>{_IDS})",
    re.IGNORECASE,
)
_SECTION = r"(?!phase \d).*\bdependenc.*"


def find_dependencies(lines: list[Line], items: list[Item], dropped: set[str]) -> dict[str, tuple[str, ...]]:
    """Return the dependencies of each task, by id. `dropped` has the `id_key` of each task that has left the plan.

    Those on a task's own lines count, and so do plain statements such as "T008 blocks T009" that agree with the order.
    """
    ids = _Ids(items)
    found = {}
    for item in items:
        found[item.id] = [name for name in _on_own_lines(item, ids) if name != item.id and id_key(name) not in dropped]
    places = {item.id: item.index for item in items}
    for later, earlier in _stated(lines, ids):
        if later in places and earlier in places and places[earlier] < places[later]:
            found[later].append(earlier)
    return {task_id: tuple(dict.fromkeys(names)) for task_id, names in found.items()}


class _Ids:
    """The ids of a plan's tasks."""

    def __init__(self, items: list[Item]) -> None:
        self._by_key = {id_key(item.id): item.id for item in items}
        self._numbers = {item.id: int(digits[0]) for item in items if (digits := re.search(r"\d{1,9}", item.id))}

    def named_in(self, text: str) -> list[str]:
        """Return the ids in a list such as `T001, T003-T007`. An unknown one stays as written."""
        without_remarks = re.sub(r"\([^()]*\)", "", text)
        found = []
        for first, last in _RANGE.findall(without_remarks):
            first = self._by_key.get(id_key(first), first)
            found.append(first)
            if last and first in self._numbers:
                rest_of_range = range(self._numbers[first] + 1, int(last[:9]) + 1)
                found += [task_id for task_id, number in self._numbers.items() if number in rest_of_range]
        return found


def _on_own_lines(item: Item, ids: _Ids) -> Iterator[str]:
    texts = [item.match["rest"]]
    texts += [line.text for line in item.details if line.kind == "text"]
    for text in texts:
        for match in _INLINE.finditer(text):
            yield from ids.named_in(match[1] or match[2])


def _stated(lines: list[Line], ids: _Ids) -> Iterator[tuple[str, str]]:
    """Yield each pair of a task and its dependency that a section on dependencies states."""
    for line in markdown.sections(lines, _SECTION):
        if line.kind != "text":
            continue
        for match in _STATED.finditer(line.text[:1000]):
            earlier = ids.named_in(match["early"] or match["first"])
            later = ids.named_in(match["late"] or match["then"])
            yield from product(later, earlier)
