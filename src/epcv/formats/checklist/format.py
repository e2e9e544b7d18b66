"""Checklists, with one box for each task: the tasks.md of spec-kit, Kiro and OpenSpec, and any plain one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from epcv.change.plan import Capabilities, EarlierReading, IgnoredBox, Plan, PlanStatus, Task
from epcv.errors import PlanError
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.checklist.boxes import TASK_HEADING, phase_labels, unticked
from epcv.formats.checklist.depends import find_dependencies
from epcv.formats.checklist.documents import is_document_of_tasks_file, read_documents
from epcv.formats.checklist.items import ITEM, Item
from epcv.formats.checklist.lines import Boxes, sort_boxes
from epcv.formats.checklist.sections import Sections
from epcv.formats.failing_tests import also_passes, wants_failing_test
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import BULLET, Line
from epcv.formats.open_boxes import ignored_boxes
from epcv.formats.ordering import in_phases, in_running_order, in_sequence
from epcv.formats.source import load, parsed, prose_hint, refusal, refuse_conflicts
from epcv.text import clip, one_line

_ANY_ID = re.compile(r"\bT\d{3}\b")
_SPEC_KIT = "spec-kit"
_CHECKLIST = "checklist"
_LONGEST_CONTEXT = 40_000


@dataclass(frozen=True)
class _ChecklistFile:
    """A parsed checklist."""

    document: Document
    plan: Plan
    lines: list[Line]
    boxes: Boxes


class SpecKit:
    """A file that says by its name, its title or its ids that it is a list of tasks."""

    name = _SPEC_KIT
    description = "a tasks.md of spec-kit, Kiro or OpenSpec (lines such as - [ ] T001 … or - [ ] 2.1 …)"

    def detect(self, path: Path) -> bool:
        return path.is_file() and parsed(path, _is_tasks_file)

    def read(self, path: Path) -> Plan:
        plan = parsed(path, _parse).plan
        is_tasks_file = parsed(path, _is_tasks_file)
        documents = read_documents(path, spec_kit=is_tasks_file)
        texts = (plan.context, documents.specification, documents.design, documents.others)
        # The files beside a plain list may be the project's own, which its tasks are to change.
        files = (path, *documents.files) if is_tasks_file else (path,)
        return replace(
            plan,
            context="\n\n".join(text for text in texts if text),
            specification=documents.specification,
            design=documents.design,
            files=files,
        )

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        file = parsed(path, _parse)
        wanted = {item: marks[item.id].status == "done" for item in file.boxes.tasks if item.id in marks}
        text = file.document.text
        tick = "X" if text.count("[X]") > text.count("[x]") else "x"
        edits: list[Edit] = []
        for item, is_ticked in _ticks(file.boxes, wanted).items():
            if is_ticked != (item.status == "done"):
                mark = tick if is_ticked else " "
                edits.append(markdown.replace_group(file.lines[item.index], item.match, "mark", mark))
        file.document.save(edits)
        return {task.id: task.status for task in parsed(path, _parse).plan.tasks if task.id in marks}


class Checklist(SpecKit):
    """Any other Markdown file with boxes."""

    name = _CHECKLIST
    description = "any other Markdown checklist (lines such as - [ ] …)"

    def detect(self, path: Path) -> bool:
        if not path.is_file() or is_document_of_tasks_file(path):
            return False
        lines = markdown.scan_unwrapped(load(path).text)
        return any(BULLET.match(box.string) and box["mark"] in (" ", "x", "X") for box in _boxes(lines))


def _ticks(boxes: Boxes, wanted: Mapping[Item, bool]) -> dict[Item, bool]:
    """Return which boxes are to be ticked and which open, if these tasks are to be done or not."""
    ticks: dict[Item, bool] = {}
    for task, is_done in wanted.items():
        if is_done:
            ticks |= dict.fromkeys([task, *task.parts], True)
        elif task.is_done:
            ticks[task] = False
    for group, tasks in boxes.groups.items():
        if any(task in wanted for task in tasks):
            required = [task for task in tasks if not task.is_optional] or tasks
            ticks[group] = all(wanted.get(task, task.is_done) for task in required)
    return ticks


def _boxes(lines: list[Line]) -> list[re.Match[str]]:
    return [box for _, box in markdown.matching_lines(lines, ITEM)]


def _is_tasks_file(document: Document) -> bool:
    lines = markdown.scan_unwrapped(document.text)
    boxes = _boxes(lines)
    ids = [box["id"] for box in boxes if box["id"]]
    title = markdown.words(markdown.first_title(lines))
    if document.path.name.lower() != "tasks.md" and not title.startswith("tasks"):
        # Under another name, only a full id such as T001 shows the format.
        return any(len(task_id) > 3 for task_id in ids)
    if ids:
        return True
    if any(map(_is_ralphex_heading, lines)):
        return False
    return any(box["mark"] in (" ", "x", "X") for box in boxes) or bool(_ANY_ID.search(document.text))


def _is_ralphex_heading(line: Line) -> bool:
    if not line.level:
        return False
    heading = TASK_HEADING.match(line.text)
    return bool(heading and re.search(r"\d", heading["id"]))


def _parse(document: Document) -> _ChecklistFile:
    refuse_conflicts(document)
    lines = markdown.scan_unwrapped(document.text)
    boxes = sort_boxes(document, lines)
    ignored = _ignored(document, lines, boxes)
    if not boxes.tasks:
        raise _no_tasks(document, ignored)

    by_id = {item.id: item for item in boxes.tasks}
    has_own_ids = any(item.match["id"] for item in boxes.tasks)
    sections = Sections(lines, [*boxes.tasks, *boxes.groups])
    dependencies = find_dependencies(lines, boxes)
    unordered = [_task(item, sections, dependencies[item.id], has_own_ids) for item in boxes.tasks]
    batches = groupby(in_running_order(unordered), lambda task: _parallel_group(by_id[task.id]))
    labels = phase_labels(lines, {item.id: item.index for item in boxes.tasks})
    tasks, phases = in_phases(in_sequence(list(batch) for _, batch in batches), labels)

    is_tasks_file = _is_tasks_file(document)
    plan = Plan(
        format=_SPEC_KIT if has_own_ids else _CHECKLIST,
        path=document.path,
        title=markdown.plan_title(lines) or (document.path.parent.name if is_tasks_file else document.path.stem),
        tasks=tasks,
        phases=phases,
        context=_introduction(lines, boxes) if is_tasks_file else _all_but_tasks(lines, boxes),
        ignored=ignored,
        capabilities=Capabilities(may_be_request=not is_tasks_file),
    )
    return _ChecklistFile(document, plan, lines, boxes)


def _ignored(document: Document, lines: list[Line], boxes: Boxes) -> tuple[IgnoredBox, ...]:
    accounted = [item for task in boxes.tasks for item in (task, *task.parts)]
    reasons = {lines[item.index].start: reason for item, reason in boxes.reasons.items()}
    for group, tasks in boxes.groups.items():
        if all(task.is_done for task in tasks):
            reasons[lines[group.index].start] = "it is a group, and has no task left to do"
        else:
            accounted.append(group)
    unreadable = "it is not written as a list item with a text, such as - [ ] Add a form"
    starts = {lines[item.index].start for item in accounted}
    return ignored_boxes(document, lines, starts, lambda line: reasons.get(line.start, unreadable))


def _no_tasks(document: Document, ignored: tuple[IgnoredBox, ...]) -> PlanError:
    hint = prose_hint(document.path)
    if ignored:
        first = ignored[0]
        return PlanError(f"{document.path}:{first.line}: no box is a task. Of this one: {first.reason}.\n{hint}")
    first_id = _ANY_ID.search(document.text)
    cause = "no task has a check box, so none could be ticked. Write each as: - [ ] T001 …"
    return refusal(document, first_id.start() if first_id else 0, f"{cause}\n{hint}")


def _introduction(lines: list[Line], boxes: Boxes) -> str:
    """Return the text before the first section of tasks."""
    first = min([boxes.tasks[0], *boxes.groups], key=lambda item: item.index)
    end = next((index for index in first.headings if lines[index].level > 1), first.index)
    return unticked(lines[:end])


def _all_but_tasks(lines: list[Line], boxes: Boxes) -> str:
    """Return the text around the tasks. A saved plan has its design there, before and after them."""
    in_tasks: set[int] = set()
    for item in [*boxes.tasks, *boxes.groups]:
        in_tasks.update(range(item.index, item.index + len(item.details) + 1))
    text = unticked(line for index, line in enumerate(lines) if index not in in_tasks)
    return clip(re.sub(r"\n{3,}", "\n\n", text), _LONGEST_CONTEXT)


def _parallel_group(item: Item) -> object:
    """Return a key that neighbours share if they may run together: both have `[P]`, under the same headings."""
    if "[P]" in item.match.string.upper():
        return item.headings
    return item.id


def _task(item: Item, sections: Sections, depends_on: tuple[str, ...], has_own_ids: bool) -> Task:
    own_text = _text(item) or item.id
    paragraphs = [f"{item.id}: {own_text}"]
    above = [*sections.introductions(item), *map(_text, item.groups)]
    if above:
        paragraphs += ["It is one of the tasks under:", *above]
    return Task(
        id=item.id,
        title=one_line(item.title) or item.id,
        text="\n\n".join(paragraphs),
        status=_status(item),
        depends_on=depends_on,
        criteria=(own_text,),
        test_first=_is_test_first(item, sections),
        optional=item.is_optional,
        earlier=_earlier_reading(item, has_own_ids),
    )


def _text(item: Item) -> str:
    return f"{item.title}\n{unticked(item.details)}".strip()


def _status(item: Item) -> PlanStatus:
    if item.is_done:
        return "done"
    if item.is_optional:
        return "skipped"
    if item.status == "done":
        return "pending"  # A part of it is open.
    return item.status


def _is_test_first(item: Item, sections: Sections) -> bool:
    if wants_failing_test(item.title):
        return True
    is_about_tests = re.search("test|spec", _text(item), re.IGNORECASE)
    return sections.want_failing_tests(item) and bool(is_about_tests) and not also_passes(item.title)


def _earlier_reading(item: Item, has_own_ids: bool) -> EarlierReading:
    """Return how state format 1 knew a task. It took no number for an id, and an indented box for no task."""
    if has_own_ids:
        return EarlierReading(ticked=item.status == "done")
    outermost = item
    for group in reversed(item.groups):
        if markdown.indent(group.match.string) < markdown.indent(outermost.match.string):
            outermost = group
    return EarlierReading(ticked=outermost.status == "done", title=one_line(outermost.title_with_number))
