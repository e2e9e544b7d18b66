"""spec-kit's tasks.md: one check box for each task, with spec.md and plan.md beside it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from epcv.change.plan import Plan, PlanStatus, Task
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.checklist.boxes import phase_labels, unticked
from epcv.formats.checklist.lines import ITEM, TASK_ID, Item, find_items
from epcv.formats.failing_tests import also_passes, wants_failing_test
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import RULE, Line
from epcv.formats.ordering import in_phases, in_running_order, in_sequence
from epcv.formats.ralphex.sections import TASK_HEADING
from epcv.formats.source import find, id_key, parsed, refusal, refuse_conflicts, text_of
from epcv.text import one_line

_ANY_ID = re.compile(r"\bT\d{3}\b")
_RANGE = re.compile(
    rf"(T\d+(?=-T?\d{{3}})|{TASK_ID})(?:\s*(?:[-–—]|\.\.|to|through)\s*(?:T|(?=\d{{3}}))(\d+)\b)?", re.IGNORECASE
)
_IDS = r"T\d+[a-z]?(?:(?:[\s,&+/–—-]|and\b|through\b|to\b|\([^()]*\))+T\d+[a-z]?|[-–]\d{3})*"
_INLINE = re.compile(
    rf"\b(?:depends?(?: on)?|dependenc(?:y|ies)|deps|blocked by|requires)[*:\s]+({_IDS})|\(after ({_IDS})", re.I
)
_REMARK = r"\**(?: \([^()]*\))?\**"
_STATED = re.compile(
    rf"(?P<late>{_IDS}){_REMARK}:? (?:depends? on|requires?) (?P<early>{_IDS})"
    rf"|(?P<first>{_IDS}){_REMARK} (?:blocks?|(?:must (?:be )?(?:completed?|done){_REMARK} )?"
    rf"before(?: starting)?) (?P<then>{_IDS})",
    re.IGNORECASE,
)
_TESTS_FIRST = re.compile(
    r"\btests?\W+first\b|\b(?:write|written)\b[^.\n]{0,25}\bfirst\b|\b(?:must|should|they) fail\b|\bfailing tests\b",
    re.I,
)


@dataclass(frozen=True)
class _SpecKit:
    document: Document
    plan: Plan
    marks: dict[str, tuple[int, int]]
    """Where the inside of each task's box is."""


class SpecKit:
    name = "spec-kit"
    description = "a spec-kit tasks.md (lines such as - [ ] T001 …)"

    def detect(self, path: Path) -> bool:
        return path.is_file() and parsed(path, _fits)

    def read(self, path: Path) -> Plan:
        plan = parsed(path, _parse).plan
        beside = [file if (file := find(path.parent, name)) != path else None for name in ("spec.md", "plan.md")]
        spec, design = map(text_of, beside)
        # A task is one line, so its coder needs both documents.
        context = "\n\n".join(filter(None, (plan.context, spec, design)))
        return replace(plan, context=context, specification=spec, design=design, files=(path, *filter(None, beside)))

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        found = parsed(path, _parse)
        text = found.document.text
        tick = "X" if text.count("[X]") > text.count("[x]") else "x"
        wanted: dict[str, PlanStatus] = {
            name: "done" if mark.status == "done" else "pending" for name, mark in marks.items()
        }
        tasks = [task for task in found.plan.tasks if task.id in marks]
        changing = [task for task in tasks if task.status != wanted[task.id]]
        found.document.save(
            Edit(*found.marks[task.id], tick if wanted[task.id] == "done" else " ") for task in changing
        )
        return {task.id: wanted[task.id] for task in tasks}


def _fits(document: Document) -> bool:
    lines = markdown.scan_unwrapped(document.text)
    boxes = [box for line in lines if line.kind == "text" and (box := ITEM.match(line.text))]
    named = document.path.name.lower() == "tasks.md" or markdown.words(markdown.first_title(lines)).startswith("tasks")
    if any(box["id"] and (named or len(box["id"]) > 3) for box in boxes):
        return True
    sections = any(
        line.level and (heading := TASK_HEADING.match(line.text)) and re.search(r"\d", heading["id"]) for line in lines
    )
    return (
        named
        and not sections
        and (any(box["mark"] in (" ", "x", "X") for box in boxes) or bool(_ANY_ID.search(document.text)))
    )


def _parse(document: Document) -> _SpecKit:
    refuse_conflicts(document)
    lines = markdown.scan_unwrapped(document.text)
    items, struck = find_items(document, lines)
    if not items:
        at = first.start() if (first := _ANY_ID.search(document.text)) else 0
        raise refusal(document, at, "no task has a check box, so none could be ticked. Write each as: - [ ] T001 …")
    sections = _Sections(lines, items)
    needs = _dependencies(lines, items, struck)
    tasks = {item.id: _task(item, sections, needs[item.id]) for item in items}
    by_id = {item.id: item for item in items}
    ordered = in_running_order(list(tasks.values()))

    def run_of(task: Task) -> object:
        item = by_id[task.id]
        return item.headings if "[P]" in lines[item.index].text.upper() else task.id

    grouped = in_sequence(list(run) for _, run in groupby(ordered, run_of))
    numbered, phases = in_phases(grouped, phase_labels(lines, {item.id: item.index for item in items}))
    opening = next((index for index in items[0].headings if lines[index].level > 1), items[0].index)
    title = markdown.plan_title(lines) or document.path.parent.name
    plan = Plan(SpecKit.name, document.path, title, numbered, phases, context=unticked(lines[:opening]))
    starts = {item.id: lines[item.index].start for item in items}
    marks = {
        item.id: (starts[item.id] + item.match.start("mark"), starts[item.id] + item.match.end("mark"))
        for item in items
    }
    return _SpecKit(document, plan, marks)


class _Sections:
    """What each heading above a task says of it."""

    def __init__(self, lines: list[Line], items: list[Item]) -> None:
        self.lines = lines
        self.notes: dict[int, str] = {}
        starts = {item.index for item in items}
        for index in {index for item in items for index in item.headings if lines[index].level > 1}:
            end = next((at for at in range(index + 1, len(lines)) if at in starts or lines[at].level), len(lines))
            self.notes[index] = unticked(line for line in lines[index:end] if not RULE.match(line.text))
        self.tests_first = {index: self._tests_first(index) for index in self.notes}

    def _tests_first(self, index: int) -> bool | None:
        """None where the heading leaves it to those above."""
        heading = self.lines[index]
        name = re.sub(r"\(.*|\s[—–-]\s.*", "", re.sub(r"^\W*phase \S+", "", heading.title, flags=re.IGNORECASE))
        if re.search(r"\bimplement", name, re.IGNORECASE):
            return False
        if not re.search(r"\b(?:tests?|tdd)\b", name, re.IGNORECASE):
            return None
        if _TESTS_FIRST.search(self.notes[index]) or re.search(r"\b(?:TDD|RED)\b", heading.title):
            return True
        # The template puts a story's tests ahead of its implementation, where they cannot pass yet.
        end = markdown.section_end(self.lines, index)
        following = self.lines[end] if end < len(self.lines) else None
        return (
            bool(following and following.level == heading.level > 2 and "implementation" in following.title.lower())
            or None
        )

    def wants_failing_tests(self, item: Item) -> bool:
        said = (self.tests_first.get(index) for index in reversed(item.headings))
        return next((answer for answer in said if answer is not None), False)


def _task(item: Item, sections: _Sections, needs: tuple[str, ...]) -> Task:
    said = f"{item.match['tags']} {item.match['rest']}".strip(" -–—:.*\xa0")
    title = re.sub(r"\[(?:P|US\d+|depends[^\]]*)\]", "", said, flags=re.IGNORECASE).strip(" -–—:*\xa0")
    own = f"{title}\n{unticked(item.details)}".strip() or item.id
    notes = [sections.notes[index] for index in item.headings if index in sections.notes]
    in_section = (
        sections.wants_failing_tests(item) and re.search("test|spec", own, re.IGNORECASE) and not also_passes(title)
    )
    return Task(
        id=item.id,
        title=one_line(title) or item.id,
        text=f"{item.id}: {own}" + ("\n\nIt is one of the tasks under:\n\n" + "\n\n".join(notes) if notes else ""),
        status=item.status,
        depends_on=needs,
        criteria=(own,),
        test_first=bool(in_section) or wants_failing_test(title),
    )


def _dependencies(lines: list[Line], items: list[Item], struck: set[str]) -> dict[str, tuple[str, ...]]:
    """Those on a task's own lines, and plain statements such as "T008 blocks T009" that agree with the order."""
    ids = {id_key(item.id): item.id for item in items}
    places = {item.id: item.index for item in items}
    numbers = {item.id: int(digits[0]) for item in items if (digits := re.search(r"\d{1,9}", item.id))}

    def named(text: str) -> Iterator[str]:
        for first, last in _RANGE.findall(re.sub(r"\([^()]*\)", "", text)):
            yield ids.get(id_key(first), first)
            if last and (start := numbers.get(ids.get(id_key(first), ""))) is not None:
                yield from (name for name, number in numbers.items() if start < number <= int(last[:9]))

    needs: dict[str, list[str]] = {}
    for item in items:
        own = [item.match["rest"], *(line.text for line in item.details if line.kind == "text")]
        lists = (match[1] or match[2] for text in own for match in _INLINE.finditer(text))
        needs[item.id] = [
            name for text in lists for name in named(text) if name != item.id and id_key(name) not in struck
        ]
    for line in markdown.sections(lines, r"(?!phase \d).*\bdependenc.*"):
        for match in _STATED.finditer(line.text[:1000]) if line.kind == "text" else ():
            earlier = [name for name in named(match["early"] or match["first"]) if name in places]
            for later in named(match["late"] or match["then"]):
                needs.get(later, []).extend(name for name in earlier if places[name] < places.get(later, 0))
    return {name: tuple(dict.fromkeys(found)) for name, found in needs.items()}
