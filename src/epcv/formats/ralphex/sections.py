"""Which lines of a ralphex plan belong to which task."""

import re
from typing import NamedTuple

from epcv.files import Document
from epcv.formats.checklist.boxes import TASK_HEADING, is_deferred, refuse_hidden_tasks
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import RULE, Line
from epcv.formats.source import id_key, refuse_duplicates

# ralphex would not take these, but a person does: "### Task 2 Add the form", "**Task 4: Style it**".
_LOOSE_HEADING = re.compile(
    r"(?: {0,3}#{2,6}[^\w#]*|\*\*|__|(?=\w+ \d+[:：]))(?:task|iteration)[\s_-]*#?"
    r"(?P<id>\d+(?:\.\d+)*[a-z]?)(?![^\W_])[*_\s:：.)—–-]*(?P<title>.*)",
    re.IGNORECASE,
)
# Older plans number their tasks under "## Tasks", without the word.
_NUMBERED = re.compile(r" {0,3}###\s+(?:step\s+)?(?P<id>\d+[a-z]?)[.:)]\s+(?P<title>.*)", re.IGNORECASE)
BOX = re.compile(r"\s*(?:[-*+]|\d+[.)])\s*\[([ xX\xa0]?|[^\w\s\]]\ufe0f?(?=\]\s+(?!~~)\S))\](?!\()\s*(.*)")
"""A mark such as `~`, `/` or `-` is an open box, unless its text is struck through."""
DONE_LINE = "- [x] Completed by epcv"
"""Added to a task that has no box to tick."""


_Headings = dict[int, re.Match[str]]
"""Task headings by their index in the lines. Each match has the groups `id` and `title`."""


class Section(NamedTuple):
    """One task's part of the plan."""

    id: str
    title: str
    at: int
    """The index of its heading."""
    lines: list[Line]
    """The heading, and the lines under it."""


def boxes_in(lines: list[Line]) -> list[tuple[Line, re.Match[str]]]:
    """Return each line that has a check box, with its match of `BOX`."""
    return [(lines[index], box) for index, box in markdown.matching_lines(lines, BOX)]


def is_ticked(box: re.Match[str]) -> bool:
    return box[1] in ("x", "X") or status_of(box[1]) == "done"


def find_sections(document: Document, lines: list[Line]) -> list[Section]:
    """Return the tasks in file order. Raise PlanError if two have one id, or if one would be missed."""
    headings = {index: match for index, match in markdown.matching_lines(lines, TASK_HEADING) if lines[index].level}
    if not headings:
        headings = _numbered_headings(lines)
    headings |= _loose_headings(lines, headings)
    found = []
    for index, heading in sorted(headings.items()):
        section = _without_deferred(_task_lines(lines, index, headings))
        while not section[-1].text.strip() or RULE.match(section[-1].text):
            section.pop()
        # "### Task summary:" is no task, unless it has boxes.
        if re.search(r"\d|^\w$", heading["id"]) or boxes_in(section):
            found.append(Section(heading["id"].strip("* "), heading["title"] or "", index, section))
    refuse_duplicates(document, ((section.id, section.lines[0].start) for section in found))
    refuse_hidden_tasks(document, lines, TASK_HEADING, (section.id for section in found))
    return found


def _task_lines(lines: list[Line], index: int, headings: _Headings) -> list[Line]:
    """Return the lines of the task at `index`. As in ralphex, a `###` heading that is no task is part of it."""
    # A task in bold text counts as a heading below `###`.
    level = lines[index].level or 4
    closing_level = max(2, level - 1)
    for end in range(index + 1, len(lines)):
        if end in headings or 0 < lines[end].level <= closing_level:
            return lines[index:end]
    return lines[index:]


def _numbered_headings(lines: list[Line]) -> _Headings:
    """Return the headings such as `### 1. Name` in a section of tasks that has boxes."""
    listed = markdown.sections(lines, "(?:implementation )?tasks|implementation steps")
    if not boxes_in(listed):
        return {}
    headings = {line for line in listed if line.level}
    return {index: match for index, match in markdown.matching_lines(lines, _NUMBERED) if lines[index] in headings}


def _loose_headings(lines: list[Line], strict: _Headings) -> _Headings:
    """Return the lines that begin a task although ralphex would not take them, as it takes the `strict` ones."""
    candidates = dict(markdown.matching_lines(lines, _LOOSE_HEADING)) | strict
    used_ids = {id_key(match["id"]) for match in strict.values()}
    found = {}
    current_id = ""
    for index, match in sorted(candidates.items()):
        key = id_key(match["id"].strip("* "))
        if index not in strict:
            if _is_part_of(current_id, key, lines[index]):
                continue
            if not _is_loose_task(_task_lines(lines, index, candidates), key, used_ids):
                continue
            found[index] = match
            used_ids.add(key)
        current_id = key
    return found


def _is_part_of(task_id: str, key: str, heading: Line) -> bool:
    """Return whether a heading belongs to the task above it, as "#### Task 2 notes" and "**Task 2.1**" do to task 2."""
    if key == task_id:
        return True
    if not task_id or 0 < heading.level <= 3:
        return False
    return bool(re.match(rf"{re.escape(task_id)}[.a-z]", key))


def _is_loose_task(section: list[Line], key: str, used_ids: set[str]) -> bool:
    is_heading = section[0].level > 0
    boxes = boxes_in(section)
    if key in used_ids:
        # Open work under a used id counts, so that it is refused as a duplicate.
        return is_heading and not all(is_ticked(box) for _, box in boxes)
    return bool(boxes) or (is_heading and bool(used_ids))


def _without_deferred(section: list[Line]) -> list[Line]:
    """Remove the parts such as "Future ideas", whose boxes are not the task's to do, or to tick."""
    kept = section[:1]
    index = 1
    while index < len(section):
        if _defers_boxes(section, index):
            index = markdown.section_end(section, index)
        else:
            kept.append(section[index])
            index += 1
    return kept


def _defers_boxes(section: list[Line], index: int) -> bool:
    if not section[index].level or not is_deferred(section[index].title):
        return False
    return any(line.text != DONE_LINE for line, _ in boxes_in(markdown.section_body(section, index)))
