"""The lines that a change adds and removes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from epcv.workspace.git.commands import FileChange, Git

LARGEST_READ = 20 * 2**20
_BLOBS_HEADER = re.compile(r"index ([0-9a-f]+)\.\.([0-9a-f]+)")
_HUNK_HEADER = re.compile(r"@@ -\S+ \+(\d+)")


@dataclass
class Lines:
    """What one file gained and lost."""

    added: list[tuple[int, str]] = field(default_factory=list)
    """Each with its number in the new file."""
    removed: list[str] = field(default_factory=list)
    first: int | None = None
    """The line of the new file at which it first differs."""

    @property
    def added_text(self) -> str:
        return "\n".join(text for _, text in self.added)

    @property
    def removed_text(self) -> str:
        return "\n".join(self.removed)


def changed_lines(
    git: Git, before: str, after: str, changes: list[FileChange], sizes: Mapping[str, int]
) -> dict[str, Lines]:
    """Return the lines of each changed file, by its path. A huge file reads as unchanged.

    Every file is read as text, so that no git attribute or stray byte hides a line.
    """
    if not changes:
        return {}
    huge = {change.path: None for change in changes if _larger_size(change, sizes) > LARGEST_READ}
    options = ("-U0", "--text", "--full-index", "--no-renames")
    sections = _parse(git.diff(git.graft(before, huge), git.graft(after, huge), options=options))

    lines = {}
    for change in changes:
        as_an_edit = (change.old_blob, change.new_blob)
        # A link that became a file is shown as a deletion and an addition.
        as_an_addition = ("0" * len(change.new_blob), change.new_blob)
        lines[change.path] = sections.get(as_an_edit) or sections.get(as_an_addition) or Lines()
    return lines


def _larger_size(change: FileChange, sizes: Mapping[str, int]) -> int:
    return max(sizes.get(change.old_blob, 0), sizes.get(change.new_blob, 0))


def _parse(patch: str) -> dict[tuple[str, str], Lines]:
    """Return each file's section of a patch. The key is its old and new blob, because git quotes unusual names."""
    sections: dict[tuple[str, str], Lines] = {}
    section = Lines()
    number = None  # Of the next added line. None in a file's header.
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            number = None
        elif blobs := _BLOBS_HEADER.match(line):
            section = Lines()
            sections[blobs[1], blobs[2]] = section
        elif hunk := _HUNK_HEADER.match(line):
            number = int(hunk[1])
            section.first = section.first or max(1, number)
        elif number is None:
            continue
        elif line.startswith("+"):
            section.added.append((number, line[1:].rstrip("\r")))
            number += 1
        elif line.startswith("-"):
            section.removed.append(line[1:].rstrip("\r"))
    return sections
