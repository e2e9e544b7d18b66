"""ralphex plans: `### Task N:` sections, each done when all its boxes are ticked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from epcv.change.plan import Capabilities, IgnoredBox, Plan, PlanStatus, Task
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.checklist.boxes import TASK_HEADING, phase_labels, unticked
from epcv.formats.failing_tests import wants_failing_test
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import BULLET, Line
from epcv.formats.open_boxes import ignored_boxes
from epcv.formats.ordering import in_phases, in_sequence
from epcv.formats.path_lists import paths_in
from epcv.formats.ralphex.checks import checks_in
from epcv.formats.ralphex.sections import BOX, DONE_LINE, Section, boxes_in, find_sections, is_ticked
from epcv.formats.source import load, parsed, refuse_conflicts
from epcv.text import one_line

_ANY_BOX = re.compile(r"\[[ xX\xa0~/-]?\]")
_BOOKKEEPING = re.compile(r"mark (?:\w+ ){0,3}?(?:completed?|done)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class _PlanFile:
    """A parsed ralphex plan."""

    document: Document
    plan: Plan
    sections: dict[str, list[Line]]
    """The lines of each task, by id."""


class Ralphex:
    name = "ralphex"
    description = "a ralphex plan (### Task 1: headings)"

    def detect(self, path: Path) -> bool:
        if not path.is_file():
            return False
        text = load(path).text
        if not _ANY_BOX.search(text) and not TASK_HEADING.search(text):
            return False
        return bool(parsed(path, _parse).sections)

    def read(self, path: Path) -> Plan:
        return parsed(path, _parse).plan

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        file = parsed(path, _parse)
        statuses: dict[str, PlanStatus] = {}
        edits = []
        for task in file.plan.tasks:
            if task.id not in marks:
                continue
            is_done = marks[task.id].status == "done"
            statuses[task.id] = "done" if is_done else "pending"
            if task.status != statuses[task.id]:
                section = file.sections[task.id]
                edits += _tick(section) if is_done else _untick(section)
        file.document.save(edits)
        return statuses


def _tick(section: list[Line]) -> list[Edit]:
    """Return the edits that tick all of a task's boxes, or that add a ticked box if it has none."""
    boxes = boxes_in(section)
    if not boxes:
        end = section[-1].end
        return [Edit(end, end, f"\n{DONE_LINE}")]
    return [markdown.replace_group(line, box, 1, "x") for line, box in boxes if not is_ticked(box)]


def _untick(section: list[Line]) -> list[Edit]:
    """Return the edits that clear all of a task's boxes, and that remove the one that `_tick` added."""
    edits = []
    for line, box in boxes_in(section):
        if line.text == DONE_LINE:
            edits.append(Edit(line.start - 1, line.end, ""))
        elif is_ticked(box):
            edits.append(markdown.replace_group(line, box, 1, " "))
    return edits


def _parse(document: Document) -> _PlanFile:
    refuse_conflicts(document)
    lines = markdown.scan_unwrapped(document.text)
    sections = find_sections(document, lines)
    ordered = in_sequence([_task(section)] for section in sections)
    tasks, phases = in_phases(ordered, phase_labels(lines, {section.id: section.at for section in sections}))
    in_tasks = {line.start for section in sections for line in section.lines}
    other_lines = [line for line in lines if line.start not in in_tasks]
    plan = Plan(
        format=Ralphex.name,
        path=document.path,
        title=markdown.plan_title(lines) or document.path.stem,
        tasks=tasks,
        phases=phases,
        context=re.sub(r"\n{3,}", "\n\n", unticked(other_lines)),
        checks=checks_in(markdown.sections(other_lines, r"validation commands?")),
        files=(document.path,),
        ignored=_ignored(document, lines, sections),
        capabilities=Capabilities(may_be_request=not _ANY_BOX.search(document.text)),
    )
    return _PlanFile(document, plan, {section.id: section.lines for section in sections})


def _ignored(document: Document, lines: list[Line], sections: list[Section]) -> tuple[IgnoredBox, ...]:
    steps = {line.start for section in sections for line, _ in boxes_in(section.lines)}
    in_tasks = {line.start for section in sections for line in section.lines}

    def reason(line: Line) -> str:
        if line.start in in_tasks:
            return "it is struck through, or is not written as a list item"
        return "it is in no task's section"

    return ignored_boxes(document, lines, steps, reason)


def _task(section: Section) -> Task:
    ticks = [is_ticked(box) for _, box in boxes_in(section.lines)]
    own_lines = [line for line in section.lines if line.text != DONE_LINE]
    text = unticked(own_lines)
    steps = [box[2].strip() for _, box in boxes_in(own_lines)]
    criteria = tuple(step for step in steps if step and not _BOOKKEEPING.fullmatch(step))
    return Task(
        id=section.id,
        title=one_line(section.title.strip("* ")) or f"Task {section.id}",
        text=text,
        status="done" if ticks and all(ticks) else "pending",
        files=paths_in(_files_list(section.lines)),
        criteria=criteria or (text,),
        test_first=wants_failing_test(section.title, criteria),
    )


def _files_list(section: list[Line]) -> list[Line]:
    """Return the value of a task's `Files:` field as a list item, and the items that follow it."""
    start = next((index for index, line in enumerate(section) if markdown.label_of(line) == "files"), None)
    if start is None:
        return []
    _, value = markdown.field_of(section[start])
    listed = [Line(0, f"- {value}")]
    # Blank lines may come between the field and its list.
    for line in dropwhile(lambda line: not line.text.strip(), section[start + 1 :]):
        if BOX.match(line.text) or not BULLET.match(line.text):
            break
        listed.append(line)
    return listed
