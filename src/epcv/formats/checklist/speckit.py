"""spec-kit's tasks.md: one check box for each task, with spec.md and plan.md beside it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from epcv.change.plan import Plan, PlanStatus, Task
from epcv.files import Document
from epcv.formats.base import Mark
from epcv.formats.checklist.boxes import TASK_HEADING, phase_labels, unticked
from epcv.formats.checklist.depends import find_dependencies
from epcv.formats.checklist.lines import ITEM, Item, find_items
from epcv.formats.failing_tests import also_passes, wants_failing_test
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import RULE, Line
from epcv.formats.ordering import in_phases, in_running_order, in_sequence
from epcv.formats.source import find, parsed, refusal, refuse_conflicts, text_of
from epcv.text import one_line

_ANY_ID = re.compile(r"\bT\d{3}\b")
_TAG = re.compile(r"\[(?:P|US\d+|depends[^\]]*)\]", re.IGNORECASE)
_TESTS_FIRST = re.compile(
    r"\btests?\W+first\b|\b(?:write|written)\b[^.\n]{0,25}\bfirst\b|\b(?:must|should|they) fail\b|\bfailing tests\b",
    re.I,
)


@dataclass(frozen=True)
class _TasksFile:
    """A parsed tasks.md."""

    document: Document
    plan: Plan
    lines: list[Line]
    items: dict[str, Item]
    """By id."""


class SpecKit:
    name = "spec-kit"
    description = "a spec-kit tasks.md (lines such as - [ ] T001 …)"

    def detect(self, path: Path) -> bool:
        return path.is_file() and parsed(path, _is_tasks_file)

    def read(self, path: Path) -> Plan:
        plan = parsed(path, _parse).plan
        specification_file = _beside(path, "spec.md")
        design_file = _beside(path, "plan.md")
        specification = text_of(specification_file)
        design = text_of(design_file)
        # A task is one line, so its coder needs both documents.
        context = "\n\n".join(text for text in (plan.context, specification, design) if text)
        files = tuple(file for file in (path, specification_file, design_file) if file)
        return replace(plan, context=context, specification=specification, design=design, files=files)

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        file = parsed(path, _parse)
        text = file.document.text
        tick = "X" if text.count("[X]") > text.count("[x]") else "x"
        statuses: dict[str, PlanStatus] = {}
        edits = []
        for task in file.plan.tasks:
            if task.id not in marks:
                continue
            is_done = marks[task.id].status == "done"
            statuses[task.id] = "done" if is_done else "pending"
            if task.status != statuses[task.id]:
                item = file.items[task.id]
                edits.append(
                    markdown.replace_group(file.lines[item.index], item.match, "mark", tick if is_done else " ")
                )
        file.document.save(edits)
        return statuses


def _beside(path: Path, name: str) -> Path | None:
    """Return the file of this name beside the plan, unless it is the plan itself."""
    file = find(path.parent, name)
    return None if file == path else file


def _is_tasks_file(document: Document) -> bool:
    lines = markdown.scan_unwrapped(document.text)
    boxes = [box for _, box in markdown.matching_lines(lines, ITEM)]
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


def _parse(document: Document) -> _TasksFile:
    refuse_conflicts(document)
    lines = markdown.scan_unwrapped(document.text)
    items, dropped = find_items(document, lines)
    if not items:
        first_id = _ANY_ID.search(document.text)
        offset = first_id.start() if first_id else 0
        raise refusal(document, offset, "no task has a check box, so none could be ticked. Write each as: - [ ] T001 …")
    by_id = {item.id: item for item in items}
    sections = _Sections(lines, items)
    dependencies = find_dependencies(lines, items, dropped)
    ordered = in_running_order([_task(item, sections, dependencies[item.id]) for item in items])
    groups = (list(group) for _, group in groupby(ordered, lambda task: _parallel_group(by_id[task.id])))
    labels = phase_labels(lines, {item.id: item.index for item in items})
    tasks, phases = in_phases(in_sequence(groups), labels)
    first = items[0]
    introduction_end = next((index for index in first.headings if lines[index].level > 1), first.index)
    plan = Plan(
        format=SpecKit.name,
        path=document.path,
        title=markdown.plan_title(lines) or document.path.parent.name,
        tasks=tasks,
        phases=phases,
        context=unticked(lines[:introduction_end]),
    )
    return _TasksFile(document, plan, lines, by_id)


def _parallel_group(item: Item) -> object:
    """Return a key that neighbours share if they may run together: both have `[P]`, under the same headings."""
    if "[P]" in item.match.string.upper():
        return item.headings
    return item.id


class _Sections:
    """What the headings above a task, and the text under them, say of it."""

    def __init__(self, lines: list[Line], items: list[Item]) -> None:
        self._lines = lines
        self._task_lines = {item.index for item in items}
        headings = {index for item in items for index in item.headings if lines[index].level > 1}
        self._introductions = {index: self._introduction(index) for index in headings}
        self._tests_first = {index: self._puts_tests_first(index) for index in headings}

    def introductions(self, item: Item) -> list[str]:
        """Return each heading above a task, with the text that opens its section."""
        return [self._introductions[index] for index in item.headings if index in self._introductions]

    def want_failing_tests(self, item: Item) -> bool:
        """Return whether the task is in a section of tests that come before their code. The nearest heading wins."""
        for index in reversed(item.headings):
            answer = self._tests_first.get(index)
            if answer is not None:
                return answer
        return False

    def _introduction(self, index: int) -> str:
        lines = self._lines
        end = index + 1
        while end < len(lines) and end not in self._task_lines and not lines[end].level:
            end += 1
        return unticked(line for line in lines[index:end] if not RULE.match(line.text))

    def _puts_tests_first(self, index: int) -> bool | None:
        """Return whether a section's tests come before their code, or None if it leaves that to the headings above."""
        heading = self._lines[index]
        without_phase = re.sub(r"^\W*phase \S+", "", heading.title, flags=re.IGNORECASE)
        name = re.sub(r"\(.*|\s[—–-]\s.*", "", without_phase)
        if re.search(r"\bimplement", name, re.IGNORECASE):
            return False
        if not re.search(r"\b(?:tests?|tdd)\b", name, re.IGNORECASE):
            return None
        if _TESTS_FIRST.search(self._introductions[index]) or re.search(r"\b(?:TDD|RED)\b", heading.title):
            return True
        # The template puts a story's tests ahead of its implementation, where they cannot pass yet.
        end = markdown.section_end(self._lines, index)
        if heading.level > 2 and end < len(self._lines):
            following = self._lines[end]
            if following.level == heading.level and "implementation" in following.title.lower():
                return True
        return None


def _task(item: Item, sections: _Sections, depends_on: tuple[str, ...]) -> Task:
    with_tags = f"{item.match['tags']} {item.match['rest']}".strip(" -–—:.*\xa0")
    title = _TAG.sub("", with_tags).strip(" -–—:*\xa0")
    own_text = f"{title}\n{unticked(item.details)}".strip() or item.id
    paragraphs = [f"{item.id}: {own_text}"]
    introductions = sections.introductions(item)
    if introductions:
        paragraphs += ["It is one of the tasks under:", *introductions]
    test_first = wants_failing_test(title)
    if sections.want_failing_tests(item) and re.search("test|spec", own_text, re.IGNORECASE) and not also_passes(title):
        test_first = True
    return Task(
        id=item.id,
        title=one_line(title) or item.id,
        text="\n\n".join(paragraphs),
        status=item.status,
        depends_on=depends_on,
        criteria=(own_text,),
        test_first=test_first,
    )
