"""ralphex plans: `### Task N:` sections, each done when all its boxes are ticked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from epcv.change.plan import Plan, PlanStatus, Task
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.checklist.boxes import phase_labels, unticked
from epcv.formats.failing_tests import wants_failing_test
from epcv.formats.fields import paths_in, shell_lines
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import BULLET, CODE_SPAN, Line
from epcv.formats.ordering import in_phases, in_sequence
from epcv.formats.ralphex.sections import BOX, DONE_LINE, boxes_in, find_sections, is_ticked
from epcv.formats.source import load, parsed, refuse_conflicts
from epcv.text import one_line

_ANY_BOX = re.compile(r"\[[ xX\xa0~/-]?\]")
_MUST_PASS = re.compile(
    r"(?:(?:must|should|has to|needs to) (?:\w+ )?)?"
    r"(?:pass(?:es)?|succeeds?|exits? (?:with )?0|(?:be|is) (?:green|clean))\b",
    re.IGNORECASE,
)
# What a remark says of the command itself sets no condition on running it.
_DESCRIPTION = re.compile(
    r"\b(?:fails?|errors?|exits? \S+) (?:only )?if\b[^;]*|\b(?:tests?|checks?|lint|packages?|files|code) only\b"
    r"|\b(?:runs|wraps|uses|calls|includes|covers) (?:only\b|`[^`]*`(?:(?:,| and) `[^`]*`)*)",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"`|\b(?:manual\w*|browser|visual\w*|optional\w*|if|only|open)\b", re.IGNORECASE)
_STATEFUL = re.compile(r"(?:cd|export|source|set|pushd|if|for|while|case|\.)\s|\w+=\S*$|.*<<")
_LEAVES_REPOSITORY = re.compile(r"\b(?:cd|pushd)\s+[\"']?(?:[~/]|\$\{?HOME|[A-Za-z]:)")


@dataclass(frozen=True)
class _Ralphex:
    document: Document
    plan: Plan
    sections: dict[str, list[Line]]


class Ralphex:
    name = "ralphex"
    description = "a ralphex plan (### Task 1: headings over check boxes)"

    def detect(self, path: Path) -> bool:
        return path.is_file() and bool(_ANY_BOX.search(load(path).text)) and bool(parsed(path, _parse).sections)

    def read(self, path: Path) -> Plan:
        return parsed(path, _parse).plan

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        found = parsed(path, _parse)
        tasks = [task for task in found.plan.tasks if task.id in marks]
        changing = [task for task in tasks if (task.status == "done") != (marks[task.id].status == "done")]
        found.document.save(
            edit for task in changing for edit in _toggle(found.sections[task.id], task.status != "done")
        )
        return {task.id: "done" if marks[task.id].status == "done" else "pending" for task in tasks}


def _toggle(section: list[Line], done: bool) -> list[Edit]:
    boxes = boxes_in(section)
    if not boxes:
        return [Edit(section[-1].end, section[-1].end, f"\n{DONE_LINE}")]
    return [
        Edit(line.start - 1, line.end, "")
        if line.text == DONE_LINE and not done
        else Edit(line.start + box.start(1), line.start + box.end(1), "x" if done else " ")
        for line, box in boxes
        if is_ticked(box) != done
    ]


def _parse(document: Document) -> _Ralphex:
    refuse_conflicts(document)
    lines = markdown.scan_unwrapped(document.text)
    found = find_sections(document, lines)
    ordered = in_sequence([_task(section.id, section.title, section.lines)] for section in found)
    tasks, phases = in_phases(ordered, phase_labels(lines, {section.id: section.at for section in found}))
    taken = {line.start for section in found for line in section.lines}
    rest = [line for line in lines if line.start not in taken]
    plan = Plan(
        format=Ralphex.name,
        path=document.path,
        title=markdown.plan_title(lines) or document.path.stem,
        tasks=tasks,
        phases=phases,
        context=re.sub(r"\n{3,}", "\n\n", unticked(rest)),
        checks=_checks(markdown.sections(rest, r"validation commands?")),
        files=(document.path,),
    )
    return _Ralphex(document, plan, {section.id: section.lines for section in found})


def _task(name: str, title: str, section: list[Line]) -> Task:
    boxes = boxes_in(section)
    own = [line for line in section if line.text != DONE_LINE]
    text = unticked(own)
    steps = (box[2].strip() for line, box in boxes if line.text != DONE_LINE)
    criteria = tuple(
        step for step in steps if step and not re.fullmatch(r"mark (?:\w+ ){0,3}?(?:completed?|done)\W*", step, re.I)
    )
    return Task(
        id=name,
        title=one_line(title.strip("* ")) or f"Task {name}",
        text=text,
        status="done" if boxes and all(is_ticked(box) for _, box in boxes) else "pending",
        files=paths_in(_files_list(section)),
        criteria=criteria or (text,),
        test_first=wants_failing_test(title, criteria),
    )


def _files_list(section: list[Line]) -> list[Line]:
    start = next((index for index, line in enumerate(section) if markdown.field_of(line)[0] == "files"), None)
    if start is None:
        return []
    listed = [Line(0, f"- {markdown.field_of(section[start])[1]}")]
    for line in section[start + 1 :]:
        if BOX.match(line.text) or not (BULLET.match(line.text) or (len(listed) == 1 and not line.text.strip())):
            break
        listed += [line] if line.text.strip() else []
    return listed


def _listed_checks(item: str) -> list[str]:
    """The code spans that open an item, unless its remark makes them prose, or a step for a person."""
    spans = []
    while span := CODE_SPAN.match(item):
        spans.append(span[2].strip())
        item = re.sub(r"^(?:,|,? ?and|, ?then)\s+(?=`)", "", item[span.end() :].strip())
    if _CONDITION.search(_DESCRIPTION.sub("", item)):
        return []
    if re.match(r"[.;,]?$|[-—–:(#]", item):
        return spans
    # "`test_sum` must pass" names a test, not a command.
    is_command = all(re.match(r"\S+ |\./|[a-z][a-z-]*$", span) for span in spans)
    return spans if is_command and _MUST_PASS.match(item) else []


def _checks(lines: list[Line]) -> tuple[str, ...]:
    """Items that open with a code span, and fenced scripts. One that leaves the repository would test other code."""
    commands = []
    for line in lines:
        if line.kind == "text" and (bullet := BULLET.match(line.text)):
            commands += _listed_checks(bullet[2])
    for info, body in markdown.blocks(lines):
        rows = shell_lines(info, body)
        commands += ["\n".join(["set -e", *rows])] if len(rows) > 1 and any(map(_STATEFUL.match, rows)) else rows
    return tuple(command for command in commands if not _LEAVES_REPOSITORY.search(command))
