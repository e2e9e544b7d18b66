"""The lines of a checklist that have a box: each one's id and mark, and the lines nested in it."""

import re
from dataclasses import dataclass, field

from epcv.change.plan import PlanStatus
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import BULLET, RULE, Line, indent

TASK_ID = r"T-?\d+(?:\.\d+)*(?:-?[a-z]{1,2}\d?|-\d{1,2})?(?![^\W_])"
_LEAD = r"[^\S\n]*(?:(?:[-*+•]|\d+[.)]|#{2,6})[^\S\n]*)?"
ITEM = re.compile(
    rf"{_LEAD}\**\[(?!P\])(?P<mark>[^\]\n]{{0,2}}|[^\]\n]{{3,20}}(?=\] +{TASK_ID}))\](?![(\[:])"
    r"(?P<optional>\\?\*(?=\s))?(?P<tags>(?:[\s*]*\[(?:P|US\d+)\])*)"
    rf"[^\S\n]*(?:[*~`\[]*(?:task )?(?P<id>{TASK_ID})[*~`\]]*)?(?P<rest>.*)",
    re.IGNORECASE,
)
"""A line that opens with a check box. `mark` is what is in the box, and `rest` is what follows the tags and the id."""
BOXLESS = re.compile(rf"(?:[-*+]\s+|\|\s*)?(?:\[P\] )?[^\w~\s]*\s*(?P<id>{TASK_ID})\**(?:\s*[:|—–-]\s|\s+\[|\s+[A-Z])")
"""A line that opens with a task's id, and has no box."""
_NUMBER = re.compile(
    r"\s*[*_`~]*(?:task )?(?P<id>\d{1,4}(?:\.\d{1,4})*[a-z]?)(?P<sign>[*_`]*[.):：]?)[*_`]*(?:\s+|$|(?=[^\x00-\x7f]))",
    re.IGNORECASE,
)
_TAG = re.compile(r"\[(?:P|US\d+|depends[^\]]*)\]", re.IGNORECASE)
_DROPPED = r"skipped|cancell?ed|dropped|obsolete|superseded|won['’]?t (?:do|fix)"
_DROPPED_TAG = re.compile(
    rf"^(?:[\s*:-]*\[\w+\])*[\s*:-]*\[(?:{_DROPPED})\b[^\]]*\](?!\()"
    rf"|\[(?:{_DROPPED})\b[^\]]*\][*.]*(?:\s*$|\s+[-–—(]|:)",
    re.IGNORECASE,
)
# What may follow struck words if the task is dropped, and not reworded.
_REASON = re.compile(rf"\W*$|\s*\(|.*\b(?:{_DROPPED}|not needed|no longer|removed|duplicate|n/a)\b", re.IGNORECASE)


@dataclass(eq=False)
class Item:
    """A line with a check box."""

    id: str
    index: int
    match: re.Match[str]
    """The match of `ITEM` on the line."""
    status: PlanStatus
    """What its own box says."""
    headings: tuple[int, ...]
    """The indexes of the headings above it, outermost first."""
    details: list[Line] = field(default_factory=list)
    """The lines nested in it, up to any nested task."""
    parts: list["Item"] = field(default_factory=list)
    """The boxes among those lines. The task is done only when they are ticked too."""
    groups: tuple["Item", ...] = ()
    """The groups that it is in, outermost first."""
    number_end: int = 0
    """Where an id such as `2.1` ends in the match's `rest`."""

    @property
    def title(self) -> str:
        """Its text, without the id and the tags."""
        return _clean(f"{self.match['tags']} {self.match['rest'][self.number_end :]}")

    @property
    def title_with_number(self) -> str:
        return _clean(f"{self.match['tags']} {self.match['rest']}")

    @property
    def is_optional(self) -> bool:
        """Whether it, or a group that it is in, has Kiro's `*` after its box."""
        return any(item.match["optional"] for item in (*self.groups, self))

    @property
    def is_done(self) -> bool:
        return all(item.status == "done" for item in (self, *self.parts))


def _clean(text: str) -> str:
    return _TAG.sub("", text.strip(" -–—:.*")).strip(" -–—:*")


def items_in(lines: list[Line]) -> list[Item]:
    """Return every line with a check box, whether or not it is a task."""
    found = []
    headings: list[int] = []
    for index, line in enumerate(lines):
        match = _match_box(line)
        if match:
            found.append(Item(match["id"] or "", index, match, _box_status(match["mark"]), tuple(headings)))
        elif line.level:
            headings = [outer for outer in headings if lines[outer].level < line.level]
            headings.append(index)
    if not any(item.id for item in found):
        _take_numbers_as_ids(found)
    return found


def _take_numbers_as_ids(items: list[Item]) -> None:
    """Give each box its number, such as `2.1`, as its id, unless the numbers only begin sentences or count steps."""
    numbers = {item: number for item in items if (number := _NUMBER.match(item.match["rest"]))}
    dotted = [item for item, number in numbers.items() if "." in number["id"]]
    group_numbers = {numbers[item]["id"].partition(".")[0] for item in dotted}
    whole = []
    for item, number in numbers.items():
        # "2. Add a form" has a number, and "2 forms" has none.
        if "." not in number["id"] and (number["sign"].strip("*_`") or number["id"] in group_numbers):
            whole.append(item)
    if _has_repeats([numbers[item]["id"] for item in whole]):
        whole = [item for item in whole if not indent(item.match.string)]
    if _has_repeats([numbers[item]["id"] for item in whole]):
        whole = []

    numbered = [*dotted, *whole]
    if len(numbered) == 1 and numbered[0] is not items[0]:
        return
    for item in numbered:
        item.id = numbers[item]["id"]
        item.number_end = numbers[item].end()


def _has_repeats(ids: list[str]) -> bool:
    return len(set(ids)) < len(ids)


def _match_box(line: Line) -> re.Match[str] | None:
    if line.kind != "text" or "[" not in line.text:
        return None
    match = ITEM.match(line.text)
    if not match or match["id"]:
        return match
    if re.match(r"\s*\d+\.\d", match["rest"]):
        return match
    # Without an id, only a list item with some text and a usual mark is a box.
    if BULLET.match(line.text) and match["rest"] and re.fullmatch(r"[\W\s]*|[xX ]+", match["mark"]):
        return match
    return None


def _box_status(mark: str) -> PlanStatus:
    mark = mark.strip()
    if mark.lower() == "x":
        return "done"
    return status_of(mark) or "pending"


def is_dropped(item: Item) -> bool:
    """Return whether the author has taken a task out of the plan, with a tag or by striking it through."""
    # A ticked task stays listed: some people strike through what is done.
    if item.status == "done":
        return False
    if item.status == "skipped" and len(item.match["mark"]) > 2:
        return True
    without_code = markdown.CODE_SPAN.sub("_", item.match["rest"][item.number_end :])
    return bool(_DROPPED_TAG.search(without_code)) or _is_struck_through(item.match)


def _is_struck_through(match: re.Match[str]) -> bool:
    before, _, after = match.string[match.end("tags") :].partition("~~")
    struck, closing, remark = after.partition("~~")
    begins_with_strike = re.fullmatch(rf"(?:\[\w+\]|{TASK_ID}|\d|\W)*+", before)
    if not closing or not begins_with_strike:
        return False
    task_id = match["id"]
    if task_id and task_id in struck and task_id not in before:
        return True
    # Struck words followed by new ones are a rewording.
    return bool(_REASON.match(remark))


def nested_in(lines: list[Line], index: int) -> list[Line]:
    """Return the lines that belong to the box at `index`."""
    if lines[index].level:
        return markdown.section_body(lines, index)
    end = index + 1
    while end < len(lines) and _is_detail(lines[end], box=lines[index], previous=lines[end - 1]):
        end += 1
    return lines[index + 1 : end]


def _is_detail(line: Line, *, box: Line, previous: Line) -> bool:
    if not line.text.strip() or indent(line.text) > indent(box.text) or line.kind == "code":
        return True
    if line.kind != "text" or line.level:
        return False
    if RULE.match(line.text) or ITEM.match(line.text) or BOXLESS.match(line.text):
        return False
    if not previous.text.strip() or line.text.startswith(("**", ">")):
        return False
    # What is left is a wrapped line, or a bullet. A bullet is a detail only under a task that has none itself.
    return not (BULLET.match(line.text) and BULLET.match(box.text))
