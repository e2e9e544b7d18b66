"""Which lines of a spec-kit tasks.md are tasks, and which boxes are only checks or notes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from epcv.change.plan import PlanStatus
from epcv.files import Document
from epcv.formats.checklist.boxes import heading_name, is_deferred, phase_headings, refuse_hidden_tasks
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import BULLET, RULE, Line, indent, words
from epcv.formats.source import check_count, id_key, refusal, refuse_duplicates

TASK_ID = r"T-?\d+(?:\.\d+)*(?:-?[a-z]{1,2}\d?|-\d{1,2})?(?![^\W_])"
_LEAD = r"[^\S\n]*(?:(?:[-*+•]|\d+[.)]|#{2,6})[^\S\n]*)?"
ITEM = re.compile(
    rf"{_LEAD}\**\[(?!P\])(?P<mark>[^\]\n]{{0,2}}|[^\]\n]{{3,20}}(?=\] +{TASK_ID}))\](?![(\[:])"
    r"(?P<tags>(?:[\s*]*\[(?:P|US\d+)\])*)"
    rf"[^\S\n]*(?:[*~`\[]*(?:task )?(?P<id>{TASK_ID})[*~`\]]*)?(?P<rest>.*)",
    re.IGNORECASE,
)
"""A line that opens with a check box. `mark` is what is in the box, and `rest` is what follows the tags and the id."""
_BOXLESS = re.compile(rf"(?:[-*+]\s+|\|\s*)?(?:\[P\] )?[^\w~\s]*\s*(?P<id>{TASK_ID})\**(?:\s*[:|—–-]\s|\s+\[|\s+[A-Z])")
# Under these headings, a task's id may be quoted again.
_NOT_WORK = re.compile(
    r"\b(?:checklists?|notes|dependenc(?:y|ies)|parallel|strategy|summary|definition of done"
    r"|criteria|checkpoints?|legend|examples?)\b"
    r"|^(?:task )?validation$|^format\b"
)
_DROPPED = r"skipped|cancell?ed|dropped|obsolete|superseded|won['’]?t (?:do|fix)"
_DROPPED_TAG = re.compile(
    rf"^(?:[\s*:-]*\[\w+\])*[\s*:-]*\[(?:{_DROPPED})\b[^\]]*\](?!\()"
    rf"|\[(?:{_DROPPED})\b[^\]]*\][*.]*(?:\s*$|\s+[-–—(]|:)",
    re.IGNORECASE,
)
# What may follow struck words if the task is dropped, and not reworded.
_REASON = re.compile(rf"\W*$|\s*\(|.*\b(?:{_DROPPED}|not needed|no longer|removed|duplicate|n/a)\b", re.IGNORECASE)

# Headings over boxes that are not tasks. Each is matched whole, because the same words name real work:
# "Search criteria", "Checkpoint saving".
_QUALIFIER = (
    r"(?:(?:acceptance|success|completion|done|exit|entry|validation|verification|quality|review|release|test"
    r"|independent|final|overall|format|tasks?|phase|user|story|mvp|and|(?:us)?\d+) )*"
)
_CHECKS = re.compile(
    rf"(?:.* checklists?|{_QUALIFIER}(?:checklists?|criteria|checkpoints?|validation|definition of done|done when"
    r"|quality gates?|success metrics|completeness))(?: (?:for|before|after) .*| results?| status|(?: phase)? \d+)?"
)
_WORK_LIST = re.compile(r"(?:implementation|tasks?|todo|work) checklist")
_ABOUT_PLAN = re.compile(
    r"(?:(?:implementation|execution|additional|important|general|technical|tasks?|phase|user|story|team|testing|mvp"
    r"|parallel|progress|completion|status|\d+) )*"
    r"(?:notes?|dependenc(?:y|ies)|strategy|summary|legend|examples?|format|prerequisites|progress|tracking|status"
    r"|execution|opportunities|verification|acceptance|sign off)(?: (?:and )?(?:execution )?(?:order|graph|flow))?"
    r"(?: (?:for|on) .*)?"
)


@dataclass
class Item:
    """A line with a check box."""

    id: str
    index: int
    match: re.Match[str]
    """The match of `ITEM` on the line."""
    status: PlanStatus
    headings: tuple[int, ...]
    """The indexes of the headings above it, outermost first."""
    details: list[Line] = field(default_factory=list)
    """The lines nested in it, up to any nested task."""


def find_items(document: Document, lines: list[Line]) -> tuple[list[Item], set[str]]:
    """Return the tasks, and the `id_key` of each that the author has dropped with `[skipped]` or the like."""
    boxes = _boxes(lines)
    check_count(document.path, sum(1 for item in boxes if item.id))
    finder = _TaskFinder(document, lines, boxes)
    for item in boxes:
        finder.consider(item)
    items = finder.tasks
    known = finder.task_ids | finder.dropped_ids
    refuse_duplicates(document, ((item.id, lines[item.index].start) for item in items))
    refuse_hidden_tasks(document, lines, ITEM, known)
    _refuse_boxless(document, lines, items, known)
    for item, following in pairwise(items):
        del item.details[following.index - item.index - 1 :]
    return items, finder.dropped_ids - finder.task_ids


def names_checks(title: str) -> bool:
    """Return whether a heading or label introduces things to check, and not things to do."""
    name = heading_name(title)
    return bool(_CHECKS.fullmatch(name)) and not _WORK_LIST.fullmatch(name)


@lru_cache(maxsize=1024)
def holds_no_tasks(title: str, *, numbered: bool) -> bool:
    """Return whether a box without an id, under this heading, is no task.

    `numbered` says that the file's tasks have ids. More headings then rule such a box out.
    """
    if not numbered:
        return names_checks(title)
    name = heading_name(title)
    return bool(_CHECKS.fullmatch(name) or _ABOUT_PLAN.fullmatch(name)) or is_deferred(title)


class _TaskFinder:
    """Goes through a file's boxes in order, keeps those that are tasks, and gives an id to each that has none."""

    def __init__(self, document: Document, lines: list[Line], boxes: list[Item]) -> None:
        self.tasks: list[Item] = []
        self.task_ids: set[str] = set()
        self.dropped_ids: set[str] = set()
        self._document = document
        self._lines = lines
        self._is_numbered = any(item.id for item in boxes)
        self._phase_headings = {heading for heading, _ in phase_headings(lines).values()}
        self._among_numbered = _among_numbered(lines, boxes)
        self._labels = _list_labels(lines)
        self._last_id = "T0"
        self._count_since_last_id = 0
        self._last_nested_line = -1

    def consider(self, item: Item) -> None:
        if item.id:
            if self._quotes_a_task(item):
                return
            self._refuse_unclear_mark(item)
            self._last_id = item.id
            self._count_since_last_id = 0
        elif self._is_task_without_id(item):
            item.id = self._next_id()
        else:
            return
        item.details = _nested_in(self._lines, item.index)
        self._last_nested_line = item.index + len(item.details)
        if _is_dropped(item):
            self.dropped_ids.add(id_key(item.id))
            return
        self.task_ids.add(id_key(item.id))
        self.tasks.append(item)
        check_count(self._document.path, len(self.tasks))

    def _quotes_a_task(self, item: Item) -> bool:
        """Return whether a box only mentions an earlier task: in a checklist, or to begin a range or list of ids."""
        if id_key(item.id) not in self.task_ids:
            return False
        if re.match(r"\s*[-–—,]\s*T\d", item.match["rest"]):
            return True
        return any(_NOT_WORK.search(words(title)) for title in self._titles_above(item))

    def _refuse_unclear_mark(self, item: Item) -> None:
        mark = item.match["mark"]
        if len(mark) > 2 and status_of(mark) is None:
            cause = f"cannot tell whether [{mark}] means done. Use [ ] or [x]."
            raise refusal(self._document, self._lines[item.index].start, cause)

    def _is_task_without_id(self, item: Item) -> bool:
        if item.index <= self._last_nested_line:
            return False
        if item.index in self._among_numbered:
            return True
        if any(holds_no_tasks(title, numbered=self._is_numbered) for title in self._titles_above(item)):
            return False
        if not self._is_numbered:
            return True
        stands_for_a_phase = re.match(r"\W*phase \d", item.match["rest"], re.IGNORECASE)
        return not stands_for_a_phase and not names_checks(self._labels[item.index])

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


def _boxes(lines: list[Line]) -> list[Item]:
    """Return every line with a check box, whether or not it is a task."""
    found = []
    headings: list[int] = []
    for index, line in enumerate(lines):
        match = _match_box(line)
        if match:
            found.append(Item(match["id"] or "", index, match, _box_status(match["mark"]), tuple(headings)))
        elif line.level:
            headings = [outer for outer in headings if lines[outer].level < line.level]
            headings.append(index)
    return found


def _match_box(line: Line) -> re.Match[str] | None:
    if line.kind != "text" or "[" not in line.text:
        return None
    match = ITEM.match(line.text)
    if not match or match["id"]:
        return match
    # Without an id, only a list item with some text and a usual mark is a box.
    if BULLET.match(line.text) and match["rest"] and re.fullmatch(r"[\W\s]*|[xX ]+", match["mark"]):
        return match
    return None


def _box_status(mark: str) -> PlanStatus:
    mark = mark.strip()
    if mark.lower() == "x":
        return "done"
    return status_of(mark) or "pending"


def _is_dropped(item: Item) -> bool:
    """Return whether the author has taken a task out of the plan, with a tag or by striking it through."""
    # A ticked task stays listed: some people strike through what is done.
    if item.status == "done":
        return False
    if item.status == "skipped" and len(item.match["mark"]) > 2:
        return True
    without_code = markdown.CODE_SPAN.sub("_", item.match["rest"])
    return bool(_DROPPED_TAG.search(without_code)) or _is_struck_through(item.match)


def _is_struck_through(match: re.Match[str]) -> bool:
    before, _, after = match.string[match.end("tags") :].partition("~~")
    struck, closing, remark = after.partition("~~")
    begins_with_strike = re.fullmatch(rf"(?:\[\w+\]|{TASK_ID}|\W)*+", before)
    if not closing or not begins_with_strike:
        return False
    task_id = match["id"]
    if task_id and task_id in struck and task_id not in before:
        return True
    # Struck words followed by new ones are a rewording.
    return bool(_REASON.match(remark))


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


def _nested_in(lines: list[Line], index: int) -> list[Line]:
    """Return the lines that belong to the box at `index`."""
    if lines[index].level:
        return markdown.section_body(lines, index)
    end = index + 1
    while end < len(lines) and _is_detail(lines[end], box=lines[index], previous=lines[end - 1]):
        end += 1
    return lines[index + 1 : end]


def _is_detail(line: Line, *, box: Line, previous: Line) -> bool:
    if not line.text.strip() or indent(line.text) > indent(box.text) or line.kind == "code":
        return True
    if line.kind != "text" or line.level:
        return False
    if RULE.match(line.text) or ITEM.match(line.text) or _BOXLESS.match(line.text):
        return False
    if not previous.text.strip() or line.text.startswith(("**", ">")):
        return False
    # What is left is a wrapped line, or a bullet. A bullet is a detail only under a task that has none itself.
    return not (BULLET.match(line.text) and BULLET.match(box.text))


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
        match = _BOXLESS.match(line.text)
        if match and id_key(match["id"]) not in known:
            raise refusal(document, line.start, f"{match['id']} has no check box. Write it as: - [ ] {match['id']} …")
