"""What the formats that keep their statuses in Markdown check boxes have in common."""

import re
from collections.abc import Iterable, Sequence

from epcv.files import Document
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import Line
from epcv.formats.open_boxes import as_a_person_sees_it, suspect_blocks
from epcv.formats.source import id_key, refusal

TASK_HEADING = re.compile(
    r" {0,3}#{2,4}[^\w#\n]*(?:(?:task|iteration)[^\S\n]+#?|(?=T\d{2}))"
    r"(?P<id>T?\d+(?:\.\d+)*[a-z]?(?=\**[^\S\n]*(?:[:：—–(\[]|[-.]\s|$))|[^:：\n]+?(?=[:：]))[*\s:：.—–-]*?(?P<title>[^*\s:：.—–-].*)?$",
    re.IGNORECASE | re.MULTILINE,
)
"""A heading such as `### Task 1: Name`. ralphex plans have them, and spec-kit's do not."""
_PHASE = re.compile(
    r"\W*(?:phase|fase)\s+(?:\d+(?:\.\d+)*[a-z]?|[a-z]|[ivx]+)\b\**\s*(?:[:：.—–-]\s*)?(.*)", re.IGNORECASE
)
_MARKED_BOX = re.compile(r"^(\s*(?:(?:[-*+]|\d+[.)])\s*)?)\[(?:[xX]|[^\w\s\]]\ufe0f?(?=\]\s)|(?!\]\())\]")
_DEFERRED = re.compile(
    r"(?:(?:possible|potential) )?(?:future|later|deferred|post completion|post mvp)"
    r"(?: (?:ideas?|work|improvements?|enhancements?|tasks?|items?|considerations?|features?))?"
    r"|ideas|backlog|non goals|nice to haves?|open questions"
)
_NOT_NOW = re.compile(r"\b(?:not now|for later|out of scope|not in scope|not in this)\b|\((?:later|deferred|future)\)")


def heading_name(title: str) -> str:
    """Return a heading's `words`, without its number or the remark after it."""
    before_remark = re.split(r"[(:]|\s[—–-]\s", title)[0]
    return re.sub(r"^(?:\d+ )+", "", markdown.words(before_remark))


def is_deferred(title: str) -> bool:
    """Return whether a heading says that what follows is not to be done in this plan."""
    return bool(_DEFERRED.fullmatch(heading_name(title)) or _NOT_NOW.search(title.lower().replace("-", " ")))


def unticked(lines: Iterable[Line]) -> str:
    """Return the lines, without comments, as text that is the same whatever is ticked."""
    rows = (_MARKED_BOX.sub(r"\1[ ]", line.text).rstrip() for line in lines if line.kind != "comment")
    return "\n".join(rows).strip()


def phase_headings(lines: Sequence[Line]) -> dict[int, tuple[int, str]]:
    """Map the index of each line in a phase's section to the heading's index and title. The outermost phase counts."""
    found: dict[int, tuple[int, str]] = {}
    for index, line in enumerate(lines):
        if line.level < 2 or index in found:
            continue
        phase = _PHASE.match(line.title)
        if phase:
            title = phase[1].strip("* ") or line.title
            found |= dict.fromkeys(range(index, markdown.section_end(lines, index)), (index, title))
    return found


def phase_labels(lines: Sequence[Line], places: dict[str, int]) -> dict[str, str]:
    """Return each task's label for `in_phases`. `places` has the index of each task's first line, by id."""
    headings = phase_headings(lines)
    first_with_title = {title.casefold(): heading for heading, title in reversed(headings.values())}
    labels = {}
    for task_id, index in places.items():
        if index not in headings:
            continue
        heading, title = headings[index]
        # Two phases of one name are told apart by their whole headings.
        if first_with_title[title.casefold()] != heading:
            title = lines[heading].title
        labels[task_id] = title
    return labels


def refuse_hidden_tasks(
    document: Document, lines: Sequence[Line], pattern: re.Pattern[str], ids: Iterable[str]
) -> None:
    """Raise PlanError for a line that looks like a task to a person, and was not read as one.

    `pattern` matches a task's line, and `ids` are those of the tasks that were read.
    """
    known = set(map(id_key, ids))

    def is_missed(text: str) -> bool:
        task = pattern.match(text)
        if not task or not re.search(r"\d", task["id"] or ""):
            return False
        return id_key(task["id"].strip("* ")) not in known

    for line in lines:
        if line.kind == "text" and is_missed(as_a_person_sees_it(line.text)):
            cause = "this task is quoted, indented or has invisible characters, so it would be missed. Retype it."
            raise refusal(document, line.start, cause)
    for body in suspect_blocks(lines):
        for line in body:
            if is_missed(line.text):
                cause = f"this code block is not closed, so it hides the task on line {document.line_at(line.start)}."
                raise refusal(document, body[0].start - 1, f"{cause} End it with ```.")
