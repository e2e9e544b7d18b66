"""Which lines of a spec-kit tasks.md are tasks."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from epcv.change.plan import PlanStatus
from epcv.files import Document
from epcv.formats import markdown
from epcv.formats.checklists import phase_headings, refuse_hidden_tasks
from epcv.formats.fields import status_of
from epcv.formats.markdown import BULLET, RULE, Line, indent, words
from epcv.formats.source import check_count, id_key, refusal, refuse_duplicates

TASK_ID = r"T-?\d+(?:\.\d+)*(?:-?[a-z]{1,2}\d?|-\d{1,2})?(?![^\W_])"
_LEAD = r"[^\S\n]*(?:(?:[-*+•]|\d+[.)]|#{2,6})[^\S\n]*)?"
ITEM = re.compile(
    rf"{_LEAD}\**\[(?!P\])(?P<mark>[^\]\n]{{0,2}}|[^\]\n]{{3,20}}(?=\] +{TASK_ID}))\](?![(\[:])"
    r"(?P<tags>(?:[\s*]*\[(?:P|US\d+)\])*)"
    rf"[^\S\n]*(?:[*~`\[]*(?:task )?(?P<id>{TASK_ID})[*~`\]]*)?(?P<rest>.*)",
    re.IGNORECASE,
)
_BOXLESS = re.compile(rf"(?:[-*+]\s+|\|\s*)?(?:\[P\] )?[^\w~\s]*\s*(?P<id>{TASK_ID})\**(?:\s*[:|—–-]\s|\s+\[|\s+[A-Z])")
_NOT_WORK = re.compile(
    r"\b(?:checklists?|notes|dependenc(?:y|ies)|parallel|strategy|summary|definition of done"
    r"|criteria|checkpoints?|legend|examples?)\b"
    r"|^(?:task )?validation$|^format\b"
)


@dataclass
class Item:
    id: str
    index: int
    match: re.Match[str]
    status: PlanStatus
    headings: tuple[int, ...]
    """The indexes of the headings above it, outermost first."""
    details: list[Line] = field(default_factory=list)
    """The lines nested in it, up to any nested task."""


def find_items(document: Document, lines: list[Line]) -> tuple[list[Item], set[str]]:
    """The tasks, and the ids that the author has struck from the plan with `[skipped]` or the like."""
    boxes = _boxes(lines)
    check_count(document.path, sum(bool(item.id) for item in boxes))
    numbered = any(item.id for item in boxes)
    phases = phase_headings(lines)
    numbered_phases = {phases.get(item.index) for item in boxes if item.id}
    beside_numbered = _beside_numbered(lines, boxes)
    items: list[Item] = []
    struck: set[str] = set()
    seen: set[str] = set()
    last_id, extra = "", 0
    for item in boxes:
        line, mark = lines[item.index], item.match["mark"]
        titles = [lines[at].title for at in item.headings if lines[at].level > 1 and phases.get(at, (None,))[0] != at]
        aside = any(_NOT_WORK.search(words(title)) for title in titles)
        if item.id:
            if id_key(item.id) in seen and (aside or re.match(r"\s*[-–—,]\s*T\d", item.match["rest"])):
                continue
            if len(mark) > 2 and status_of(mark) == "skipped":
                struck.add(id_key(item.id))
                continue
            if len(mark) > 2 and status_of(mark) is None:
                raise refusal(document, line.start, f"cannot tell whether [{mark}] means done. Use [ ] or [x].")
            last_id, extra = item.id, 0
        else:
            if items and item.index <= items[-1].index + len(items[-1].details):
                continue
            if numbered:
                own_phase = item.index in phases and phases[item.index] not in numbered_phases and not aside
                if not (own_phase or item.index in beside_numbered):
                    continue
            elif aside and re.search(r"checklist|done|criteria|validation|checkpoint", " ".join(titles).lower()):
                continue
            extra += 1
            item.id = f"{last_id or 'T0'}+{extra}" if numbered else str(len(items) + 1)
        seen.add(id_key(item.id))
        item.details = _nested_in(lines, item.index)
        items.append(item)
        check_count(document.path, len(items))
    refuse_duplicates(document, ((item.id, lines[item.index].start) for item in items))
    refuse_hidden_tasks(document, lines, ITEM, seen | struck)
    for item, following in pairwise(items):
        del item.details[following.index - item.index - 1 :]
    _refuse_boxless(document, lines, items, seen | struck)
    return items, struck


def _boxes(lines: list[Line]) -> list[Item]:
    found, headings = [], list[int]()
    for index, line in enumerate(lines):
        match = ITEM.match(line.text) if line.kind == "text" and "[" in line.text else None
        if match and (
            match["id"]
            or (BULLET.match(line.text) and re.fullmatch(r"[\W\s]*|[xX ]+", match["mark"]) and match["rest"])
        ):
            mark = match["mark"].strip()
            status = "done" if mark.lower() == "x" else (status_of(mark) if mark not in "-–—" else None) or "pending"
            found.append(Item(match["id"] or "", index, match, status, tuple(headings)))
        elif line.level:
            headings = [*(at for at in headings if lines[at].level < line.level), index]
    return found


def _nested_in(lines: list[Line], index: int) -> list[Line]:
    if lines[index].level:
        return lines[index + 1 : markdown.section_end(lines, index)]
    end = next((at for at in range(index + 1, len(lines)) if not _is_detail(lines, lines[index], at)), len(lines))
    return lines[index + 1 : end]


def _is_detail(lines: list[Line], head: Line, index: int) -> bool:
    line = lines[index]
    if not line.text.strip() or indent(line.text) > indent(head.text) or line.kind == "code":
        return True
    if line.kind != "text" or line.level or RULE.match(line.text) or ITEM.match(line.text) or _BOXLESS.match(line.text):
        return False
    # A wrapped line, or a bullet under a task that has none itself.
    return bool(lines[index - 1].text.strip()) and not (
        line.text.startswith(("**", ">")) or (BULLET.match(line.text) and BULLET.match(head.text))
    )


def _beside_numbered(lines: list[Line], boxes: list[Item]) -> set[int]:
    """Boxes in one list with numbered tasks: someone added a task and gave it no id."""
    lists: list[list[Item]] = []
    for item in boxes:
        between = lines[lists[-1][-1].index + 1 : item.index] if lists else []
        if not lists or any(line.text[:1].strip() and line.kind == "text" for line in between):
            lists.append([])
        lists[-1].append(item)
    firsts = set({id_key(item.id): item.index for item in reversed(boxes) if item.id}.values())
    return {item.index for group in lists if any(item.index in firsts for item in group) for item in group}


def _refuse_boxless(document: Document, lines: list[Line], items: list[Item], known: set[str]) -> None:
    phases = phase_headings(lines)
    with_tasks = {item.headings[-1] for item in items if item.headings}
    heading = None
    for index, line in enumerate(lines):
        heading = index if line.level else heading
        match = (
            _BOXLESS.match(line.text) if line.kind == "text" and (heading in with_tasks or index in phases) else None
        )
        if match and id_key(match["id"]) not in known:
            raise refusal(document, line.start, f"{match['id']} has no check box. Write it as: - [ ] {match['id']} …")
