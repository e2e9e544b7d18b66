"""ralphex plans: `### Task N:` sections, each done when all its boxes are ticked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from epcv.change.plan import Plan, PlanStatus, Task
from epcv.files import Document, Edit
from epcv.formats import markdown
from epcv.formats.base import Mark
from epcv.formats.checklists import phase_labels, refuse_hidden_tasks, unticked
from epcv.formats.failing_tests import wants_failing_test
from epcv.formats.fields import paths_in, shell_lines
from epcv.formats.markdown import BULLET, CODE_SPAN, RULE, Line
from epcv.formats.ordering import in_phases, in_sequence
from epcv.formats.source import load, parsed, refuse_conflicts, refuse_duplicates
from epcv.text import one_line

TASK_HEADING = re.compile(
    r" {0,3}#{2,4}[^\w#\n]*(?:(?:task|iteration)[^\S\n]+#?|(?=T\d{2}))"
    r"(?P<id>T?\d+(?:\.\d+)*[a-z]?(?=\**[^\S\n]*(?:[:：—–(\[]|[-.]\s|$))|[^:：\n]+?(?=[:：]))[*\s:：.—–-]*?(?P<title>[^*\s:：.—–-].*)?$",
    re.IGNORECASE | re.MULTILINE,
)
# Older plans number their tasks under "## Tasks", without the word.
_NUMBERED = re.compile(r" {0,3}###\s+(?:step\s+)?(?P<id>\d+[a-z]?)[.:)]\s+(?P<title>.*)", re.IGNORECASE)
_BOX = re.compile(r"\s*(?:[-*+]|\d+[.)])\s*\[([ xX\xa0]?)\](?!\()\s*(.*)")
_ANY_BOX = re.compile(r"\[[ xX\xa0]?\]")
_DONE_LINE = "- [x] Completed by epcv"
"""Added to a task that has no box to tick."""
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


def _boxes(lines: list[Line]) -> list[tuple[Line, re.Match[str]]]:
    return [(line, box) for line in lines if line.kind == "text" and (box := _BOX.match(line.text))]


def _toggle(section: list[Line], done: bool) -> list[Edit]:
    boxes = _boxes(section)
    if not boxes:
        return [Edit(section[-1].end, section[-1].end, f"\n{_DONE_LINE}")]
    return [
        Edit(line.start - 1, line.end, "")
        if line.text == _DONE_LINE and not done
        else Edit(line.start + box.start(1), line.start + box.end(1), "x" if done else " ")
        for line, box in boxes
        if bool(box[1].strip()) != done
    ]


def _parse(document: Document) -> _Ralphex:
    refuse_conflicts(document)
    lines = markdown.scan_unwrapped(document.text)
    headings = {
        index: match for index, line in enumerate(lines) if line.level and (match := TASK_HEADING.match(line.text))
    }
    if not headings and _boxes(listed := markdown.sections(lines, "(?:implementation )?tasks|implementation steps")):
        numbered = {line.start: match for line in listed if line.level and (match := _NUMBERED.match(line.text))}
        headings = {index: numbered[line.start] for index, line in enumerate(lines) if line.start in numbered}
    found: list[tuple[str, int, list[Line]]] = []
    for index, heading in headings.items():
        outer = max(2, lines[index].level - 1)
        end = next(
            (at for at in range(index + 1, len(lines)) if at in headings or 0 < lines[at].level <= outer), len(lines)
        )
        while not lines[end - 1].text.strip() or RULE.match(lines[end - 1].text):
            end -= 1
        # "### Task summary:" is no task, unless it has boxes.
        if re.search(r"\d|^\w$", heading["id"]) or _boxes(lines[index:end]):
            found.append((heading["id"].strip("* "), index, lines[index:end]))
    refuse_duplicates(document, ((name, section[0].start) for name, _, section in found))
    refuse_hidden_tasks(document, lines, TASK_HEADING, (name for name, _, _ in found))
    ordered = in_sequence([_task(name, headings[index]["title"] or "", section)] for name, index, section in found)
    tasks, phases = in_phases(ordered, phase_labels(lines, {name: index for name, index, _ in found}))
    taken = {line.start for _, _, section in found for line in section}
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
    return _Ralphex(document, plan, {name: section for name, _, section in found})


def _task(name: str, title: str, section: list[Line]) -> Task:
    boxes = _boxes(section)
    own = [line for line in section if line.text != _DONE_LINE]
    text = unticked(own)
    steps = (box[2].strip() for line, box in boxes if line.text != _DONE_LINE)
    criteria = tuple(
        step for step in steps if step and not re.fullmatch(r"mark (?:\w+ ){0,3}?(?:completed?|done)\W*", step, re.I)
    )
    return Task(
        id=name,
        title=one_line(title.strip("* ")) or f"Task {name}",
        text=text,
        status="done" if boxes and all(box[1].strip() for _, box in boxes) else "pending",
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
        if _BOX.match(line.text) or not (BULLET.match(line.text) or (len(listed) == 1 and not line.text.strip())):
            break
        listed += [line] if line.text.strip() else []
    return listed


def _checks(lines: list[Line]) -> tuple[str, ...]:
    """Items that open with a code span, and fenced scripts. One that leaves the repository would test other code."""
    commands = []
    for line in lines:
        bullet = BULLET.match(line.text) if line.kind == "text" else None
        if bullet and (span := CODE_SPAN.match(bullet[2])):
            remark = bullet[2][span.end() :].strip()
            manual = re.search(r"`|\b(?:manual\w*|browser|visual\w*|optional\w*|if|only|open)\b", remark, re.IGNORECASE)
            if re.match(r"[.;,]?$|[-—–:(#]", remark) and not manual:
                commands.append(span[2].strip())
    for info, body in markdown.blocks(lines):
        rows = shell_lines(info, body)
        commands += ["\n".join(["set -e", *rows])] if len(rows) > 1 and any(map(_STATEFUL.match, rows)) else rows
    return tuple(command for command in commands if not _LEAVES_REPOSITORY.search(command))
