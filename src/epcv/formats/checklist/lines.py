"""Which lines of a spec-kit tasks.md are tasks."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from epcv.change.plan import PlanStatus
from epcv.files import Document
from epcv.formats.checklist.boxes import phase_headings, refuse_hidden_tasks
from epcv.formats.checklist.headings import holds_no_tasks, names_checks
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
_REASON = re.compile(rf"\W*$|\s*\(|.*\b(?:{_DROPPED}|not needed|no longer|removed|duplicate|n/a)\b", re.IGNORECASE)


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
    beside_numbered = _beside_numbered(lines, boxes)
    labels = _labels(lines)
    items: list[Item] = []
    struck: set[str] = set()
    seen: set[str] = set()
    last_id, extra, nested_until = "", 0, -1
    for item in boxes:
        line, mark = lines[item.index], item.match["mark"]
        titles = [lines[at].title for at in item.headings if lines[at].level > 1 and phases.get(at, (None,))[0] != at]
        if item.id:
            quoted = any(_NOT_WORK.search(words(title)) for title in titles)
            if id_key(item.id) in seen and (quoted or re.match(r"\s*[-–—,]\s*T\d", item.match["rest"])):
                continue
            if len(mark) > 2 and status_of(mark) is None:
                raise refusal(document, line.start, f"cannot tell whether [{mark}] means done. Use [ ] or [x].")
            last_id, extra = item.id, 0
        else:
            if item.index <= nested_until:
                continue
            if item.index not in beside_numbered and (
                any(holds_no_tasks(title, numbered=numbered) for title in titles)
                or (numbered and names_checks(labels[item.index]))
                or (numbered and re.match(r"\W*phase \d", item.match["rest"], re.IGNORECASE))
            ):
                continue
            extra += 1
            item.id = f"{last_id or 'T0'}+{extra}" if numbered else str(extra)
        item.details = _nested_in(lines, item.index)
        nested_until = item.index + len(item.details)
        if _is_struck(item):
            struck.add(id_key(item.id))
            continue
        seen.add(id_key(item.id))
        items.append(item)
        check_count(document.path, len(items))
    refuse_duplicates(document, ((item.id, lines[item.index].start) for item in items))
    refuse_hidden_tasks(document, lines, ITEM, seen | struck)
    for item, following in pairwise(items):
        del item.details[following.index - item.index - 1 :]
    _refuse_boxless(document, lines, items, seen | struck)
    return items, struck - seen


def _is_struck(item: Item) -> bool:
    """A ticked task stays listed: some people strike through what is done."""
    match = item.match
    if item.status == "done" or (len(match["mark"]) > 2 and item.status == "skipped"):
        return item.status == "skipped"
    if _DROPPED_TAG.search(markdown.CODE_SPAN.sub("_", match["rest"])):
        return True
    before, _, after = match.string[match.end("tags") :].partition("~~")
    inside, closed, remark = after.partition("~~")
    if not closed or not re.fullmatch(rf"(?:\[\w+\]|{TASK_ID}|\W)*+", before):
        return False
    # Struck words followed by new ones are a rewording.
    return bool((match["id"] and match["id"] not in before and match["id"] in inside) or _REASON.match(remark))


def _labels(lines: list[Line]) -> list[str]:
    """For each line, the label such as `**Checkpoint**:` that opens the list it is in."""
    labels, label = [], ""
    for line in lines:
        if line.kind == "text" and line.text[:1].strip() and not ITEM.match(line.text):
            label = "" if line.level else label if BULLET.match(line.text) else line.text.strip("*_> ")[:100]
        elif not line.text.strip() and label.partition(":")[2].strip("*_ "):
            # A paragraph that says all it has to say does not introduce the list below it.
            label = ""
        labels.append(label)
    return labels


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
