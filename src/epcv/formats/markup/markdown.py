"""Markdown as lines with offsets.

Marking needs the exact place of a cell or box, and real plans bend CommonMark (blank lines in tables, fences that
never close), so a tree parser does not serve here.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from epcv.files import Edit

FENCE = re.compile(r"(\s*(?:(?:[-*+]|\d+[.)]) +)?)(`{3,}(?=[^`]*$)|~{3,})(.*)")
BULLET = re.compile(r"(\s*)(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]?\](?:\s+|$))?(.*)")
RULE = re.compile(r"\s*([-*_])(?:\s*\1){2,}\s*$")
CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
TIGHT_BAR = re.compile(r"(?<=[^\s|])\|(?=[^\s|])")
_HEADING = re.compile(r"\s{0,3}(#{1,6})(?:\s+|(?=(?:task|phase)\s))(.*)", re.IGNORECASE)
_DELIMITER_ROW = re.compile(r"[\s|:]*[-–—][-–—\s|:]*$")
_FIELD = re.compile(
    r"\s*(?:[-*+]\s+)?[*_]{0,2}([^\W\d_][\w ()-]{0,30}?)\s?(?:[*_]{1,2}\s*[:：]|[:：](?:[*_]{2})?)\s*(.*)"
)


class Line(NamedTuple):
    start: int
    text: str
    kind: Literal["text", "fence", "code", "comment"] = "text"
    level: int = 0
    """Of a heading; otherwise 0."""
    title: str = ""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def scan(text: str) -> list[Line]:
    """A fence or comment that never closes is plain text, so that it hides nothing."""
    rows = text.split("\n")
    lines: list[Line] = []
    start, last, in_fence = 0, -1, False
    unclosed: set[str] = set()
    for index, row in enumerate(rows):
        if index <= last:
            line = Line(start, row, ("fence" if index == last else "code") if in_fence else "comment")
        elif ("```" in row or "~~~" in row) and (end := _fence_end(rows, index, unclosed)):
            line, last, in_fence = Line(start, row, "fence"), end, True
        elif "<!--" in row and (end := _comment_end(rows, index, unclosed)) is not None:
            line, last, in_fence = Line(start, row, "comment"), end, False
        elif "#" in row[:4] and (heading := _HEADING.match(row)):
            line = Line(start, row, "text", len(heading[1]), heading[2].strip())
        else:
            line = Line(start, row)
        lines.append(line)
        start += len(row) + 1
    return lines


def scan_unwrapped(text: str) -> list[Line]:
    """As `scan`, for a file that a chat model may have wrapped whole in a ```markdown block."""
    opening = re.match(r"\s*(`{3,})(?:markdown|md)[ \t]*\n", text)
    body, _, closing = text.rstrip().rpartition("\n")
    if not opening or closing.strip() != opening[1]:
        return scan(text)
    return [line._replace(start=line.start + opening.end()) for line in scan(body[opening.end() :])]


def _fence_end(rows: list[str], index: int, unclosed: set[str]) -> int | None:
    opening = FENCE.match(rows[index])
    if not opening or (shape := f"{len(opening[1])}{opening[2]}") in unclosed:
        return None
    for later in range(index + 1, len(rows)):
        row = rows[later]
        if opening[2] in row and not row.strip().strip(opening[2][0]) and indent(row) <= len(opening[1]) + 3:
            return later
    unclosed.add(shape)
    return None


def _comment_end(rows: list[str], index: int, unclosed: set[str]) -> int | None:
    if "<!--" in unclosed or not rows[index].lstrip().startswith("<!--"):
        return None
    end = next((later for later in range(index, len(rows)) if "-->" in rows[later]), None)
    if end is None:
        unclosed.add("<!--")
    return end


def indent(row: str) -> int:
    return len(row[: len(row) - len(row.lstrip())].expandtabs(4))


def joined(lines: Sequence[Line]) -> str:
    return "\n".join(line.text for line in lines).strip()


def words(text: str) -> str:
    """Lower-case words alone, to compare a heading or label however it is decorated."""
    return " ".join(re.findall(r"[^\W_]+|#", text.lower()))


def section_end(lines: Sequence[Line], index: int) -> int:
    level = lines[index].level
    return next((later for later in range(index + 1, len(lines)) if 0 < lines[later].level <= level), len(lines))


def sections(lines: Sequence[Line], pattern: str) -> list[Line]:
    """The lines under every heading whose `words` match."""
    found: list[Line] = []
    end = 0
    for index, line in enumerate(lines):
        if line.level and index >= end and re.fullmatch(pattern, words(line.title)):
            end = section_end(lines, index)
            found += lines[index + 1 : end]
    return found


def first_title(lines: Sequence[Line]) -> str:
    return next((line.title for line in lines if line.level == 1), "")


def plan_title(lines: Sequence[Line]) -> str:
    """The first heading, without a label such as `Plan:`."""
    label = r"^(?:implementation |technical )?(?:plan|tasks|progress(?: track\w+)?|specification)\s*[:—–-]\s*"
    return re.sub(label, "", first_title(lines), flags=re.IGNORECASE)


def titled_list(title: str, texts: Sequence[str]) -> str:
    """A paragraph to add to a text; empty if the list is."""
    return f"\n\n{title}:" + "".join(f"\n- {text}" for text in texts) if texts else ""


def field_of(line: Line) -> tuple[str, str]:
    """The label's `words` and the value of a line such as `**Type**: Feature`; both empty for any other line."""
    match = _FIELD.match(line.text) if line.kind == "text" and not line.level else None
    return (words(match[1]), match[2].strip()) if match else ("", "")


def items(lines: Sequence[Line]) -> list[str]:
    """Each outermost list item, with what is nested in it, on one line."""
    found: list[list[str]] = []
    depth, adjacent = None, False
    for line in lines:
        bullet = BULLET.match(line.text) if line.kind == "text" and not RULE.match(line.text) else None
        if line.level or line.kind == "comment" or RULE.match(line.text):
            depth = None
        elif bullet and (depth is None or indent(line.text) <= depth + 1):
            depth = indent(line.text)
            found.append([bullet[2].strip()])
        elif depth is not None and line.text.strip():
            if adjacent or indent(line.text) > depth:
                found[-1].append(f"- {bullet[2].strip()}" if bullet else line.text.strip())
            else:
                depth = None
        adjacent = bool(line.text.strip())
    return [text for parts in found if (text := " ".join(parts).strip())]


def blocks(lines: Sequence[Line]) -> Iterator[tuple[str, list[Line]]]:
    """Each fenced block's info string and content."""
    info: str | None = None
    body: list[Line] = []
    for line in lines:
        if line.kind == "code":
            body.append(line)
        elif line.kind == "fence" and info is None:
            info, body = line.text.strip().rpartition("```" if "```" in line.text else "~~~")[2].strip().lower(), []
        elif line.kind == "fence" and info is not None:
            yield info, body
            info = None


def code_span(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def whole_span(text: str) -> str:
    """The content of `text` if it is one code span and nothing else."""
    span = CODE_SPAN.match(text := text.strip())
    return span[2].strip() if span and span.end() == len(text) else ""


def unescape(text: str) -> str:
    return re.sub(r"\\([\\`*\[\]<|~_&#.])", r"\1", text)


class Cell(NamedTuple):
    start: int
    """In its line, with the padding."""
    end: int
    text: str


@lru_cache(maxsize=32_768)
def cells(row: str, width: int = 0) -> tuple[Cell, ...]:
    """If the row has more than `width` cells, a `|` in a code span, or then one inside a word, is taken as text."""
    masked = re.sub(r"\\.", "__", row)
    if width and masked.strip().strip("|").count("|") >= width:
        masked = CODE_SPAN.sub(lambda span: "_" * len(span[0]), masked)
        # Only a padded row tells a `|` in a word from those between its cells.
        whole = TIGHT_BAR.sub("_", masked)
        if " | " in whole and whole.strip().strip("|").count("|") == width - 1:
            masked = whole
    bars = [-1, *(bar.start() for bar in re.finditer(r"\|", masked)), len(row)]
    found = [Cell(left + 1, right, row[left + 1 : right].strip()) for left, right in pairwise(bars)]
    return tuple(found[not found[0].text : len(found) - (not found[-1].text)])


@dataclass
class Table:
    columns: list[str]
    """The `words` of each header."""
    header: Line
    last: Line
    heading: Line | None
    rows: list[Line] = field(default_factory=list)

    def column(self, *names: str) -> int | None:
        return next((self.columns.index(name) for name in names if name in self.columns), None)

    def cell(self, row: Line, column: int | None) -> Cell | None:
        found = cells(row.text, len(self.columns))
        return found[column] if column is not None and column < len(found) else None

    def value(self, row: Line, column: int | None) -> str:
        return cell.text if (cell := self.cell(row, column)) else ""


def tables(lines: Sequence[Line]) -> list[Table]:
    """Rows after a gap still belong to the table above, up to the next heading or header row."""
    found: list[Table] = []
    table, heading = None, None
    for index, line in enumerate(lines):
        if line.level:
            table, heading = None, line
        elif line.kind == "text" and "|" in line.text and not _DELIMITER_ROW.match(line.text):
            below = lines[index + 1] if index + 1 < len(lines) else None
            if below and "|" in below.text and _DELIMITER_ROW.match(below.text):
                table = Table([words(cell.text) for cell in cells(line.text)], line, below, heading)
                found.append(table)
            elif table and (line.text.lstrip().startswith("|") or table.last is lines[index - 1]):
                table.rows.append(line)
                table.last = line
    return found


def table_row(*values: str) -> str:
    return "|" + "".join(f" {value} |" if value else " |" for value in values)


def replace_cell(line: Line, cell: Cell, text: str) -> Edit:
    """The cell's padding stays."""
    if not cell.text:
        return Edit(line.start + cell.start, line.start + cell.end, f" {text} ")
    start = line.start + line.text.index(cell.text, cell.start)
    return Edit(start, start + len(cell.text), text)


def replace_value(line: Line, old: str, new: str) -> Edit:
    start = line.start + line.text.rindex(old)
    return Edit(start, start + len(old), new)
