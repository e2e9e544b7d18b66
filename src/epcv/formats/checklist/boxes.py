"""What the formats that keep their statuses in Markdown check boxes have in common."""

import re
from collections.abc import Iterable, Sequence

from epcv.files import Document
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import FENCE, Line
from epcv.formats.source import id_key, refusal
from epcv.text import plain

_PHASE = re.compile(
    r"\W*(?:phase|fase)\s+(?:\d+(?:\.\d+)*[a-z]?|[a-z]|[ivx]+)\b\**\s*(?:[:：.—–-]\s*)?(.*)", re.IGNORECASE
)
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
_BOX = re.compile(r"^(\s*(?:(?:[-*+]|\d+[.)])\s*)?)\[(?:[xX]|[^\w\s\]]\ufe0f?(?=\]\s))\]")
_DEFERRED = re.compile(
    r"(?:(?:possible|potential) )?(?:future|later|deferred|post completion|post mvp)"
    r"(?: (?:ideas?|work|improvements?|enhancements?|tasks?|items?|considerations?|features?))?"
    r"|ideas|backlog|non goals|nice to haves?|open questions"
)
_NOT_NOW = re.compile(r"\b(?:not now|for later|out of scope|not in scope|not in this)\b|\((?:later|deferred|future)\)")


def name_of(title: str) -> str:
    """A heading's `words`, without its number or the remark after it."""
    return re.sub(r"^(?:\d+ )+", "", markdown.words(re.split(r"[(:]|\s[—–-]\s", title)[0]))


def is_deferred(title: str) -> bool:
    """Whether a heading says that what follows is not to be done in this plan."""
    return bool(_DEFERRED.fullmatch(name_of(title)) or _NOT_NOW.search(title.lower().replace("-", " ")))


def unticked(lines: Iterable[Line]) -> str:
    """The lines as text that is the same whatever is ticked."""
    return "\n".join(_BOX.sub(r"\1[ ]", line.text).rstrip() for line in lines if line.kind != "comment").strip()


def phase_headings(lines: Sequence[Line]) -> dict[int, tuple[int, str]]:
    """For the index of each line under a phase's heading, that heading's index and title. The outermost counts."""
    found: dict[int, tuple[int, str]] = {}
    for index, line in enumerate(lines):
        if line.level > 1 and index not in found and (phase := _PHASE.match(line.title)):
            heading = (index, phase[1].strip("* ") or line.title)
            found |= dict.fromkeys(range(index, markdown.section_end(lines, index)), heading)
    return found


def phase_labels(lines: Sequence[Line], places: dict[str, int]) -> dict[str, str]:
    """Each task's label for `in_phases`. Two phases of one name are told apart by their whole headings."""
    headings = phase_headings(lines)
    first = {title.casefold(): index for index, title in reversed(headings.values())}
    under = {name: headings[index] for name, index in places.items() if index in headings}
    return {name: title if first[title.casefold()] == at else lines[at].title for name, (at, title) in under.items()}


def refuse_hidden_tasks(
    document: Document, lines: Sequence[Line], pattern: re.Pattern[str], ids: Iterable[str]
) -> None:
    """Refuse a line that looks like a task to a person, has an id of its own, and was not read as one."""
    known = set(map(id_key, ids))

    def is_missed(text: str) -> bool:
        task = pattern.match(text)
        return bool(
            task and task["id"] and re.search(r"\d", task["id"]) and id_key(task["id"].strip("* ")) not in known
        )

    for line in lines:
        if line.kind == "text" and is_missed(_INVISIBLE.sub("", plain(line.text)).lstrip(" \t>")):
            cause = "this task is quoted, indented or has invisible characters, so it would be missed. Retype it."
            raise refusal(document, line.start, cause)
    # One missing fence pairs the others wrongly, and turns the tasks between them into code.
    unpaired = any(line.kind == "text" and FENCE.match(line.text) for line in lines)
    for info, body in markdown.blocks(lines):
        nested = info not in ("md", "markdown") and any(line.text.lstrip().startswith("```") for line in body)
        if (unpaired or nested) and (hidden := next((line for line in body if is_missed(line.text)), None)):
            cause = f"this code block is not closed, so it hides the task on line {document.line_at(hidden.start)}."
            raise refusal(document, body[0].start - 1, f"{cause} End it with ```.")
