"""What the formats that keep their statuses in Markdown check boxes have in common."""

import re
from collections.abc import Iterable, Sequence

from epcv.files import Document
from epcv.formats import markdown
from epcv.formats.markdown import FENCE, Line
from epcv.formats.source import id_key, refusal

_PHASE = re.compile(
    r"\W*(?:phase|fase)\s+(?:\d+(?:\.\d+)*[a-z]?|[a-z]|[ivx]+)\b\**\s*(?:[:：.—–-]\s*)?(.*)", re.IGNORECASE
)
_BOX = re.compile(r"^(\s*(?:(?:[-*+]|\d+[.)])\s*)?)\[[xX]\]")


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
    """One missing fence pairs the others wrongly, and turns the tasks between them into code."""
    known = set(map(id_key, ids))
    unpaired = any(line.kind == "text" and FENCE.match(line.text) for line in lines)
    opening, hidden, nested = None, None, False
    for line in lines:
        if line.kind == "fence" and opening is None:
            opening, hidden, nested = line, None, False
        elif line.kind == "fence" and opening:
            if hidden and (unpaired or nested):
                cause = f"this code block is not closed, so it hides the task on line {document.line_at(hidden.start)}."
                raise refusal(document, opening.start, f"{cause} End it with ```.")
            opening = None
        elif line.kind == "code" and opening:
            inner, outer = FENCE.match(line.text), FENCE.match(opening.text)
            nested |= bool(
                inner and outer and inner[2] == outer[2] and "md" not in outer[3] and "markdown" not in outer[3]
            )
            if (task := pattern.match(line.text)) and id_key(task["id"] or "") not in known:
                hidden = hidden or line
