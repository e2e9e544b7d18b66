"""Markdown tables: finding them in scanned lines, and reading and replacing their cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from epcv.files import Edit
from epcv.formats.markup.markdown import CODE_SPAN, Line, words

TIGHT_BAR = re.compile(r"(?<=[^\s|])\|(?=[^\s|])")
"""A `|` with no space on either side, as in `a|b`."""
_DELIMITER_ROW = re.compile(r"[\s|:]*[-–—][-–—\s|:]*$")


class Cell(NamedTuple):
    """One cell. `start` and `end` are offsets in its line, and include the padding that `text` leaves out."""

    start: int
    end: int
    text: str


@dataclass
class Table:
    """One table of a document."""

    columns: list[str]
    """The `words` of each header."""
    header: Line
    last: Line
    """The last row or, without rows, the line under the header."""
    heading: Line | None
    """The nearest heading above the table."""
    rows: list[Line] = field(default_factory=list)

    def column(self, *names: str) -> int | None:
        """Return the index of the first of these columns that the table has."""
        return find_column(self.columns, *names)

    def cell(self, row: Line, column: int | None) -> Cell | None:
        """Return a row's cell in this column, unless the table lacks the column or the row is too short."""
        found = cells(row.text, len(self.columns))
        if column is None or column >= len(found):
            return None
        return found[column]

    def value(self, row: Line, column: int | None) -> str:
        """Return the text of a cell, or the empty string if there is no such cell."""
        cell = self.cell(row, column)
        return cell.text if cell else ""


def find_column(columns: Sequence[str], *names: str) -> int | None:
    """Return the index in `columns` of the first of `names` that is there."""
    for name in names:
        if name in columns:
            return columns.index(name)
    return None


def tables(lines: Sequence[Line]) -> list[Table]:
    """Return every table. Rows after a gap still belong to the table above, up to the next heading or header row."""
    found = []
    table = None
    heading = None
    for index, line in enumerate(lines):
        if line.level:
            table = None
            heading = line
        elif line.kind != "text" or "|" not in line.text or _DELIMITER_ROW.match(line.text):
            continue
        elif _is_header(lines, index):
            columns = [words(cell.text) for cell in cells(line.text)]
            table = Table(columns, header=line, last=lines[index + 1], heading=heading)
            found.append(table)
        elif table and (line.text.lstrip().startswith("|") or table.last is lines[index - 1]):
            table.rows.append(line)
            table.last = line
    return found


def _is_header(lines: Sequence[Line], index: int) -> bool:
    if index + 1 == len(lines):
        return False
    below = lines[index + 1].text
    return "|" in below and bool(_DELIMITER_ROW.match(below))


@lru_cache(maxsize=32_768)
def cells(row: str, width: int = 0) -> tuple[Cell, ...]:
    """Split a row into cells. `width` is the number of columns, if it is known."""
    bars = [bar.start() for bar in re.finditer(r"\|", _mask_bars_in_text(row, width))]
    edges = [-1, *bars, len(row)]
    found = [Cell(left + 1, right, row[left + 1 : right].strip()) for left, right in pairwise(edges)]
    # The bars at either end of a row are optional, and have no cell outside them.
    if not found[-1].text:
        found.pop()
    if found and not found[0].text:
        del found[0]
    return tuple(found)


def _mask_bars_in_text(row: str, width: int) -> str:
    """Replace each `|` that does not divide cells with `_`.

    An escaped one never does. If the row has too many cells, nor does one in a code span, or then one inside a word.
    """
    masked = re.sub(r"\\.", "__", row)
    if not width or _cell_count(masked) <= width:
        return masked
    masked = CODE_SPAN.sub(lambda span: "_" * len(span[0]), masked)
    without_tight_bars = TIGHT_BAR.sub("_", masked)
    # Only a padded row tells a `|` in a word from those between its cells.
    if " | " in without_tight_bars and _cell_count(without_tight_bars) == width:
        return without_tight_bars
    return masked


def _cell_count(row: str) -> int:
    return row.strip().strip("|").count("|") + 1


def table_row(*values: str) -> str:
    return "|" + "".join(f" {value} |" if value else " |" for value in values)


def replace_cell(line: Line, cell: Cell, text: str) -> Edit:
    """Return the edit that replaces a cell's text and keeps its padding."""
    if not cell.text:
        return Edit(line.start + cell.start, line.start + cell.end, f" {text} ")
    start = line.start + line.text.index(cell.text, cell.start)
    return Edit(start, start + len(cell.text), text)


def append_rows(table: Table, rows: Sequence[str]) -> Edit:
    """Return the edit that adds rows at the end of a table."""
    return Edit(table.last.end, table.last.end, "".join(f"\n{row}" for row in rows))
