"""Finds the open boxes of a Markdown file that no task accounts for, so that none vanishes.

A box here is whatever a person would take for one, which is more than any format reads.
"""

import re
from collections.abc import Callable, Container, Iterator, Sequence

from epcv.change.plan import IgnoredBox
from epcv.files import Document
from epcv.formats.fields import status_of
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import FENCE, Line
from epcv.text import one_line, plain

_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff]")
_BOX = re.compile(
    # At the start of a line or of a table's cell, after any bullets: a short mark, or a word before a task's id.
    r"(?:^|\|)(?:[\s>*_\\#+•◦·–—-]|\d+[.)])*+"
    r"(?:[\[［](?P<mark>\s*|[^\w\s\]]\ufe0f?|(?!P\])[^\]\n]{1,20}(?=\] +(?:T-?\d|\d+\.\d)))\\?[\]］](?![(\[])|☐)"
)
_IN_BROKEN_BLOCK = "it is in a code block that seems not to be closed"


def ignored_boxes(
    document: Document, lines: Sequence[Line], accounted: Container[int], reason: Callable[[Line], str]
) -> tuple[IgnoredBox, ...]:
    """Return the open boxes of `lines`, apart from those on the lines whose `start` is `accounted` for."""
    if not lines:
        return ()
    first_number = document.line_at(lines[0].start)
    in_broken_blocks = {line.start for block in suspect_blocks(lines) for line in block}
    found = []
    for number, line in enumerate(lines, first_number):
        is_visible = line.kind == "text" or line.start in in_broken_blocks
        if not is_visible or line.start in accounted or not _has_open_box(line.text):
            continue
        why = reason(line) if line.kind == "text" else _IN_BROKEN_BLOCK
        found.append(IgnoredBox(number, one_line(line.text), why))
    return tuple(found)


def _has_open_box(text: str) -> bool:
    for box in _BOX.finditer(as_a_person_sees_it(text)):
        mark = (box["mark"] or "").strip()
        if mark.lower() != "x" and status_of(mark) != "done":
            return True
    return False


def as_a_person_sees_it(text: str) -> str:
    """Return a line without invisible characters, indentation and the signs of a quotation."""
    return _INVISIBLE.sub("", plain(text)).lstrip(" \t>")


def suspect_blocks(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Yield each code block that may be no code at all: one missing fence pairs the others wrongly."""
    has_unpaired_fence = any(line.kind == "text" and FENCE.match(line.text) for line in lines)
    for info, body in markdown.blocks(lines):
        holds_a_fence = any(line.text.lstrip().startswith("```") for line in body)
        if has_unpaired_fence or (holds_a_fence and info not in ("md", "markdown")):
            yield body
