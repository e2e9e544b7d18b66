"""The dependencies that a checklist states in words."""

import re
from collections.abc import Iterator
from itertools import product

from epcv.formats.checklist.items import TASK_ID, Item
from epcv.formats.checklist.lines import Boxes
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Line
from epcv.formats.source import MAX_TASKS, id_key

# One id, and the number that ends its range if it begins one.
_RANGE = re.compile(
    rf"(T\d+(?=-T?\d{{3}})|{TASK_ID})(?:\s*(?:[-–—]|\.\.|to|through)\s*(?:T|(?=\d{{3}}))(\d+)\b)?", re.IGNORECASE
)
_IDS = r"T\d+[a-z]?(?:(?:[\s,&+/–—-]|and\b|through\b|to\b|\([^()]*\))+T\d+[a-z]?|[-–]\d{3})*"
# On a task's own lines: "depends on T002", "(after T002)".
_INLINE = re.compile(
    rf"\b(?:depends?(?: on)?|dependenc(?:y|ies)|deps|blocked by|requires)[*:\s]+({_IDS})|\(after ({_IDS})", re.I
)
# The same with numbers: "depends on 1.2 and 2", "_Depends: 1.2_", "(after task 3)". "Depends on 2 servers" is none.
_NUMBER = r"\d+(?:\.\d+)*[a-z]?"
_INLINE_NUMBERS = re.compile(
    r"(?:(?<![^\W_])(?:depends?(?: on)?|dependenc(?:y|ies)|deps|blocked by|requires(?= task))[*_:\s]+|\(after )"
    rf"((?:(?:[\s,&–-]|and\b|tasks?\b)*+(?>{_NUMBER}))+)(?!\s*[^\W_])",
    re.IGNORECASE,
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


def find_dependencies(lines: list[Line], boxes: Boxes) -> dict[str, tuple[str, ...]]:
    """Return the dependencies of each task, by id. To depend on a group is to depend on its tasks.

    Those on a task's own lines count, and so do plain statements such as "T008 blocks T009" that agree with the order.
    """
    ids = _Ids(boxes)
    found: dict[str, list[str]] = {}
    for task in boxes.tasks:
        named = [name for item in (*task.groups, task) for name in _on_own_lines(item, ids)]
        found[task.id] = [name for name in named if name != task.id and id_key(name) not in boxes.dropped_ids]
    places = {task.id: task.index for task in boxes.tasks}
    for later, earlier in _stated(lines, ids):
        if later in places and earlier in places and places[earlier] < places[later]:
            found[later].append(earlier)
    return {task_id: tuple(dict.fromkeys(names)) for task_id, names in found.items()}


class _Ids:
    """The ids of a plan's tasks and groups."""

    def __init__(self, boxes: Boxes) -> None:
        self._ids = [task.id for task in boxes.tasks]
        self._positions = {task_id: position for position, task_id in enumerate(self._ids)}
        self._tasks = {id_key(task_id): [task_id] for task_id in self._ids}
        for group, tasks in boxes.groups.items():
            self._tasks[id_key(group.id)] = [task.id for task in tasks]
        self._by_number: dict[int, list[str]] = {}
        for task_id in self._ids:
            self._by_number.setdefault(_number_in(task_id), []).append(task_id)

    def named_in(self, text: str) -> list[str]:
        """Return the ids in a list such as `T001, T003-T007`. An unknown one stays as written."""
        without_remarks = re.sub(r"\([^()]*\)", "", text)
        found: list[str] = []
        for first, last in _RANGE.findall(without_remarks):
            found += self._tasks.get(id_key(first), [first])
            if last and id_key(first) in self._tasks:
                end = min(int(last[:9]), _number_in(first) + MAX_TASKS)
                for number in range(_number_in(first) + 1, end + 1):
                    found += self._by_number.get(number, [])
        return found

    def numbered_in(self, text: str) -> list[str]:
        """Return the ids in a list such as `1.1, 2.1-2.3`. An unknown one stays as written."""
        found: list[str] = []
        for first, last in re.findall(rf"({_NUMBER})(?:\s*[-–]\s*({_NUMBER}))?", text):
            ends = [name for end in (first, last) if end for name in self._tasks.get(id_key(end), [end])]
            if last and ends and ends[0] in self._positions and ends[-1] in self._positions:
                found += self._ids[self._positions[ends[0]] : self._positions[ends[-1]]]
            found += ends
        return found


def _number_in(task_id: str) -> int:
    digits = re.search(r"\d{1,9}", task_id)
    return int(digits[0]) if digits else 0


def _on_own_lines(item: Item, ids: _Ids) -> Iterator[str]:
    texts = [item.match["rest"]]
    texts += [line.text for line in item.details if line.kind == "text"]
    for text in texts:
        for match in _INLINE.finditer(text):
            yield from ids.named_in(match[1] or match[2])
        if item.number_end:
            for match in _INLINE_NUMBERS.finditer(text):
                yield from ids.numbered_in(match[1])


def _stated(lines: list[Line], ids: _Ids) -> Iterator[tuple[str, str]]:
    """Yield each pair of a task and its dependency that a section on dependencies states."""
    for line in markdown.sections(lines, _SECTION):
        if line.kind != "text":
            continue
        for match in _STATED.finditer(line.text[:1000]):
            earlier = ids.named_in(match["early"] or match["first"])
            later = ids.named_in(match["late"] or match["then"])
            yield from product(later, earlier)
