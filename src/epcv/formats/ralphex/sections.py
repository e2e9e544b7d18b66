"""Which lines of a ralphex plan belong to which task."""

import re
from typing import NamedTuple

from epcv.files import Document
from epcv.formats.checklist.boxes import is_deferred, refuse_hidden_tasks
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import RULE, Line
from epcv.formats.source import id_key, refuse_duplicates

TASK_HEADING = re.compile(
    r" {0,3}#{2,4}[^\w#\n]*(?:(?:task|iteration)[^\S\n]+#?|(?=T\d{2}))"
    r"(?P<id>T?\d+(?:\.\d+)*[a-z]?(?=\**[^\S\n]*(?:[:：—–(\[]|[-.]\s|$))|[^:：\n]+?(?=[:：]))[*\s:：.—–-]*?(?P<title>[^*\s:：.—–-].*)?$",
    re.IGNORECASE | re.MULTILINE,
)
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


class Section(NamedTuple):
    id: str
    title: str
    at: int
    """The index of its heading."""
    lines: list[Line]


def boxes_in(lines: list[Line]) -> list[tuple[Line, re.Match[str]]]:
    return [(line, box) for line in lines if line.kind == "text" and (box := BOX.match(line.text))]


def is_ticked(box: re.Match[str]) -> bool:
    return box[1] in ("x", "X") or status_of(box[1]) == "done"


def find_sections(document: Document, lines: list[Line]) -> list[Section]:
    headings = {
        index: match for index, line in enumerate(lines) if line.level and (match := TASK_HEADING.match(line.text))
    }
    if not headings and boxes_in(listed := markdown.sections(lines, "(?:implementation )?tasks|implementation steps")):
        numbered = {line.start: match for line in listed if line.level and (match := _NUMBERED.match(line.text))}
        headings = {index: numbered[line.start] for index, line in enumerate(lines) if line.start in numbered}
    headings |= _loose_headings(lines, headings)
    found = []
    for index, heading in sorted(headings.items()):
        own = _without_deferred(lines[index : _end(lines, index, headings)])
        while not own[-1].text.strip() or RULE.match(own[-1].text):
            own.pop()
        # "### Task summary:" is no task, unless it has boxes.
        if re.search(r"\d|^\w$", heading["id"]) or boxes_in(own):
            found.append(Section(heading["id"].strip("* "), heading["title"] or "", index, own))
    refuse_duplicates(document, ((section.id, section.lines[0].start) for section in found))
    refuse_hidden_tasks(document, lines, TASK_HEADING, (section.id for section in found))
    return found


def _end(lines: list[Line], index: int, headings: dict[int, re.Match[str]]) -> int:
    """As in ralphex, a `###` heading that is no task is part of the task above it."""
    outer = max(2, lines[index].level - 1) if lines[index].level else 3
    return next(
        (at for at in range(index + 1, len(lines)) if at in headings or 0 < lines[at].level <= outer), len(lines)
    )


def _loose_headings(lines: list[Line], strict: dict[int, re.Match[str]]) -> dict[int, re.Match[str]]:
    loose = {
        index: match
        for index, line in enumerate(lines)
        if line.kind == "text" and index not in strict and (match := _LOOSE_HEADING.match(line.text))
    }
    every = strict | loose
    known = {id_key(match["id"]) for match in strict.values()}
    found, current = {}, ""
    for index, match in sorted(every.items()):
        key = id_key(match["id"].strip("* "))
        if index in loose:
            boxes = boxes_in(lines[index : _end(lines, index, every)])
            # "#### Task 2 notes" and "**Task 2.1**" are parts of task 2.
            is_part = key == current or (
                not 0 < lines[index].level <= 3 and current and re.match(rf"{re.escape(current)}[.a-z]", key)
            )
            if key in known:
                # Open work under a used id goes on, to be refused as a duplicate.
                is_task = bool(lines[index].level) and not all(is_ticked(box) for _, box in boxes)
            else:
                is_task = bool(boxes or (lines[index].level and known))
            if is_part or not is_task:
                continue
            found[index] = match
            known.add(key)
        current = key
    return found


def _without_deferred(section: list[Line]) -> list[Line]:
    """Boxes under "Future ideas" or the like are not the task's to do, or to tick."""
    kept, index = section[:1], 1
    while index < len(section):
        line = section[index]
        if line.level and is_deferred(line.title):
            end = markdown.section_end(section, index)
            if any(row.text != DONE_LINE for row, _ in boxes_in(section[index:end])):
                index = end
                continue
        kept.append(line)
        index += 1
    return kept
