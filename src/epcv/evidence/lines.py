"""The lines that a change adds and removes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from epcv.workspace.git.commands import FileChange, Git

_LARGEST_READ = 20 * 2**20
_HEADER = re.compile(r"index ([0-9a-f]+)\.\.([0-9a-f]+)")
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")


@dataclass
class Lines:
    added: list[tuple[int, str]] = field(default_factory=list)
    """Each with its number in the new file."""
    removed: list[str] = field(default_factory=list)

    @property
    def added_text(self) -> str:
        return "\n".join(text for _, text in self.added)


def changed_lines(
    git: Git, before: str, after: str, changes: list[FileChange], sizes: Mapping[str, int]
) -> dict[str, Lines]:
    """Every file is read as text, so that no attribute or stray byte hides a line. Huge ones read as unchanged."""
    huge = [c.path for c in changes if max(sizes.get(c.old_blob, 0), sizes.get(c.new_blob, 0)) > _LARGEST_READ]
    if huge:
        before, after = (git.graft(tree, dict.fromkeys(huge)) for tree in (before, after))
    patch = git.diff(before, after, options=("-U0", "--text", "--full-index", "--no-renames")) if changes else ""
    # Sections are known by their blobs, because git quotes unusual names.
    sections: dict[tuple[str, str], Lines] = {}
    current, number = Lines(), None
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            number = None
        elif header := _HEADER.match(line):
            current = sections[header[1], header[2]] = Lines()
        elif hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number is not None and line.startswith("+"):
            current.added.append((number, line[1:].rstrip("\r")))
            number += 1
        elif number is not None and line.startswith("-"):
            current.removed.append(line[1:].rstrip("\r"))
    return {
        # A link that became a file is shown as a deletion and an addition.
        c.path: sections.get((c.old_blob, c.new_blob)) or sections.get(("0" * len(c.new_blob), c.new_blob)) or Lines()
        for c in changes
    }
