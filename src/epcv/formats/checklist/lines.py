"""What each box of a checklist is: a task, a part of one, a group of them, or none of these and why."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from epcv.files import Document
from epcv.formats.checklist.boxes import heading_name, phase_headings, refuse_hidden_tasks
from epcv.formats.checklist.groups import find_groups
from epcv.formats.checklist.headings import holds_no_tasks, may_repeat_tasks, names_checks
from epcv.formats.checklist.items import BOXLESS, ITEM, Item, is_dropped, items_in, nested_in
from epcv.formats.fields import status_of
from epcv.formats.markup.markdown import BULLET, Line
from epcv.formats.source import check_count, id_key, refusal, refuse_duplicates
from epcv.text import one_line

_DROPPED = "it is struck through, or marked as skipped or cancelled"


@dataclass
class Boxes:
    """A checklist's boxes, sorted by what they are. A task's parts are in its item."""

    tasks: list[Item] = field(default_factory=list)
    groups: dict[Item, list[Item]] = field(default_factory=dict)
    """Each group, with all the tasks in it."""
    dropped_ids: set[str] = field(default_factory=set)
    """The `id_key` of each task that the author has taken out of the plan."""
    reasons: dict[Item, str] = field(default_factory=dict)
    """Why each other box is no task."""


def sort_boxes(document: Document, lines: list[Line]) -> Boxes:
    """Return what each box is. Raise PlanError if two tasks have one id, or if a task would be missed."""
    items = items_in(lines)
    check_count(document.path, sum(1 for item in items if item.id))
    sorter = _Sorter(document, lines, items)
    for item in items:
        sorter.consider(item)
    boxes = sorter.boxes

    listed = sorted([*boxes.tasks, *boxes.groups], key=lambda item: item.index)
    known = sorter.listed_ids | boxes.dropped_ids
    refuse_duplicates(document, ((item.id, lines[item.index].start) for item in listed if item.id))
    refuse_hidden_tasks(document, lines, ITEM, known)
    _refuse_boxless(document, lines, boxes.tasks, known)
    for item, following in pairwise(listed):
        del item.details[following.index - item.index - 1 :]
    boxes.dropped_ids -= sorter.listed_ids
    return boxes


class _Sorter:
    """Goes through a file's boxes in order, and gives an id to each task that has none."""

    def __init__(self, document: Document, lines: list[Line], items: list[Item]) -> None:
        self.boxes = Boxes()
        self.listed_ids: set[str] = set()
        self._document = document
        self._lines = lines
        self._groups = find_groups(lines, items)
        self._is_numbered = any(item.id for item in items)
        self._phase_headings = {heading for heading, _ in phase_headings(lines).values()}
        self._among_numbered = _among_numbered(lines, items)
        self._labels = _list_labels(lines)
        self._is_one_checklist = not self._is_numbered and all(map(self._is_under_checklist, items))
        self._last_id = "T0" if any(item.match["id"] for item in items) else "0"
        self._count_since_last_id = 0
        self._last_task: Item | None = None
        self._end_of_last_task = -1
        self._end_of_left_out = -1
        """The index of the last line nested in a box that is left out with all that is in it."""
        self._why_left_out = ""

    def consider(self, item: Item) -> None:
        if item.id and self._repeats_a_task(item):
            self.boxes.reasons[item] = f"it only mentions task {item.id}"
        elif item.id or item in self._groups:
            self._list(item)
        elif item.index <= self._end_of_left_out:
            self.boxes.reasons[item] = self._why_left_out
        elif item.index <= self._end_of_last_task:
            self._add_part(item)
        elif reason := self._why_no_task(item):
            self.boxes.reasons[item] = reason
        else:
            self._list(item)

    def _list(self, item: Item) -> None:
        """Take a box as a task or a group, unless the author has dropped it."""
        self._refuse_unclear_mark(item)
        if item.id:
            self._last_id = item.id
            self._count_since_last_id = 0
        elif item not in self._groups:
            item.id = self._next_id()
        item.details = nested_in(self._lines, item.index)
        self._end_of_last_task = -1
        self._end_of_left_out = -1
        if any(map(is_dropped, (*item.groups, item))):
            self.boxes.dropped_ids.add(id_key(item.id))
            self._leave_out(item, _DROPPED)
            return

        self.listed_ids.add(id_key(item.id))
        if item in self._groups:
            self.boxes.groups[item] = []
            return
        self._last_task = item
        self._end_of_last_task = item.index + len(item.details)
        self.boxes.tasks.append(item)
        check_count(self._document.path, len(self.boxes.tasks))
        for group in item.groups:
            if group in self.boxes.groups:
                self.boxes.groups[group].append(item)

    def _add_part(self, item: Item) -> None:
        assert self._last_task
        if is_dropped(item):
            self._leave_out(item, _DROPPED)
        elif item.match["optional"]:
            self._leave_out(item, f"it is an optional part of task {self._last_task.id}")
        else:
            self._last_task.parts.append(item)

    def _leave_out(self, item: Item, reason: str) -> None:
        self.boxes.reasons[item] = reason
        self._why_left_out = reason
        self._end_of_left_out = item.index + len(nested_in(self._lines, item.index))

    def _repeats_a_task(self, item: Item) -> bool:
        """Return whether a box only mentions an earlier task: in a checklist, or to begin a range or list of ids."""
        if id_key(item.id) not in self.listed_ids:
            return False
        if re.match(r"\s*[-–—,]\s*T\d", item.match["rest"]):
            return True
        return any(map(may_repeat_tasks, self._titles_above(item)))

    def _refuse_unclear_mark(self, item: Item) -> None:
        mark = item.match["mark"]
        if len(mark) > 2 and status_of(mark) is None:
            cause = f"cannot tell whether [{mark}] means done. Use [ ] or [x]."
            raise refusal(self._document, self._lines[item.index].start, cause)

    def _why_no_task(self, item: Item) -> str:
        """Return why a box without an id is no task, or "" if it is one."""
        if item.groups or item.index in self._among_numbered or self._is_one_checklist:
            return ""
        for title in self._titles_above(item):
            if holds_no_tasks(title, numbered=self._is_numbered):
                return f'it has no task id, and is under the heading "{one_line(title, 60)}"'
        if not self._is_numbered:
            return ""
        if re.match(r"\W*phase \d", item.match["rest"], re.IGNORECASE):
            return "it stands for a whole phase"
        label = self._labels[item.index]
        if names_checks(label):
            return f'it has no task id, and is under "{one_line(label.partition(":")[0].strip("*_"), 60)}"'
        return ""

    def _is_under_checklist(self, item: Item) -> bool:
        return any(heading_name(title) == "checklist" for title in self._titles_above(item))

    def _next_id(self) -> str:
        """Return `T007+1` for the first task without an id after T007 or, in a file with no ids, its position."""
        self._count_since_last_id += 1
        if self._is_numbered:
            return f"{self._last_id}+{self._count_since_last_id}"
        return str(self._count_since_last_id)

    def _titles_above(self, item: Item) -> Iterator[str]:
        """Yield the headings above a box, apart from the file's title and the phase's."""
        for index in item.headings:
            if self._lines[index].level > 1 and index not in self._phase_headings:
                yield self._lines[index].title


def _list_labels(lines: list[Line]) -> list[str]:
    """Return, for each line, the label such as `**Checkpoint**:` that opens the list it is in."""
    labels = []
    label = ""
    for line in lines:
        if _is_unindented_text(line) and not ITEM.match(line.text):
            if line.level:
                label = ""
            elif not BULLET.match(line.text):
                label = line.text.strip("*_> ")[:100]
        elif not line.text.strip() and label.partition(":")[2].strip("*_ "):
            # A paragraph that goes on after its colon does not introduce the list below it.
            label = ""
        labels.append(label)
    return labels


def _is_unindented_text(line: Line) -> bool:
    return line.kind == "text" and bool(line.text[:1].strip())


def _among_numbered(lines: list[Line], boxes: list[Item]) -> set[int]:
    """Return the indexes of the boxes in a list with numbered tasks. There, someone added a task and gave it no id."""
    first_index_of_id = {id_key(item.id): item.index for item in reversed(boxes) if item.id}
    numbered_tasks = set(first_index_of_id.values())
    found = set()
    for indexes in _lists(lines, boxes):
        if not numbered_tasks.isdisjoint(indexes):
            found.update(indexes)
    return found


def _lists(lines: list[Line], boxes: list[Item]) -> list[list[int]]:
    """Group the boxes' indexes into lists. Unindented text between two boxes begins a new list."""
    lists: list[list[int]] = []
    previous = None
    for item in boxes:
        if previous is None or any(map(_is_unindented_text, lines[previous + 1 : item.index])):
            lists.append([])
        lists[-1].append(item.index)
        previous = item.index
    return lists


def _refuse_boxless(document: Document, lines: list[Line], items: list[Item], known: set[str]) -> None:
    """Raise PlanError for a line with a new id and no box, in a phase or under a heading that has tasks."""
    in_phases = phase_headings(lines)
    headings_with_tasks = {item.headings[-1] for item in items if item.headings}
    heading = None
    for index, line in enumerate(lines):
        if line.level:
            heading = index
        is_among_tasks = heading in headings_with_tasks or index in in_phases
        if line.kind != "text" or not is_among_tasks:
            continue
        match = BOXLESS.match(line.text)
        if match and id_key(match["id"]) not in known:
            raise refusal(document, line.start, f"{match['id']} has no check box. Write it as: - [ ] {match['id']} …")
