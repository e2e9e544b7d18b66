"""Reading the lines in which two trees differ."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from epcv.workspace.git.commands import FileChange, Git

_BLOBS_HEADER = re.compile(r"index ([0-9a-f]+)\.\.([0-9a-f]+)")
_HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)")


class Row(NamedTuple):
    """One line of a patch, with its number in the old file and in the new one. A file that lacks it has None."""

    old: int | None
    new: int | None
    text: str


@dataclass
class Hunk:
    """Changed lines that stand together. Where a file has none of them, its start is the line before."""

    old_start: int
    new_start: int
    rows: list[Row] = field(default_factory=list)


def read_hunks(
    git: Git, before: str, after: str, changes: Iterable[FileChange], *, context: int = 0
) -> dict[str, list[Hunk]]:
    """Return the hunks of each of these changes, by path. Every file is read as text, whatever its attributes."""
    options = (f"-U{context}", "--text", "--full-index", "--no-renames")
    sections = _parse(git.diff(before, after, options=options))
    hunks = {}
    for change in changes:
        as_an_edit = (change.old_blob, change.new_blob)
        # A link that became a file is shown as a deletion and an addition.
        as_an_addition = ("0" * len(change.new_blob), change.new_blob)
        hunks[change.path] = sections.get(as_an_edit) or sections.get(as_an_addition) or []
    return hunks


def line_after(hunks: Sequence[Hunk], line: int) -> int:
    """Return where a line of the old file is in the new one. One that was replaced is at its replacement's start.

    The hunks must have no context.
    """
    shift = 0
    for hunk in hunks:
        removed = [row.old for row in hunk.rows if row.old]
        if line in removed:
            return max(hunk.new_start, 1)
        if line <= hunk.old_start:
            break
        added = len(hunk.rows) - len(removed)
        shift += added - len(removed)
    return line + shift


def _parse(patch: str) -> dict[tuple[str, str], list[Hunk]]:
    """Return each file's section of a patch. The key is its old and new blob, because git quotes unusual names."""
    sections: dict[tuple[str, str], list[Hunk]] = {}
    section: list[Hunk] = []
    hunk = None  # None in a file's header.
    old = 0
    new = 0
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            hunk = None
        elif blobs := _BLOBS_HEADER.match(line):
            section = []
            sections[blobs[1], blobs[2]] = section
        elif header := _HUNK_HEADER.match(line):
            old = int(header[1])
            new = int(header[2])
            hunk = Hunk(old, new)
            section.append(hunk)
        elif hunk is None:
            continue
        elif line.startswith("+"):
            hunk.rows.append(Row(None, new, line[1:]))
            new += 1
        elif line.startswith("-"):
            hunk.rows.append(Row(old, None, line[1:]))
            old += 1
        elif line.startswith(" "):
            hunk.rows.append(Row(old, new, line[1:]))
            old += 1
            new += 1
    return sections
