"""The lines that a change adds and removes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from epcv.workspace.git.commands import FileChange, Git
from epcv.workspace.git.patches import Hunk, read_hunks

LARGEST_READ = 20 * 2**20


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
    huge = {change.path: None for change in changes if change.larger_size(sizes) > LARGEST_READ}
    hunks = read_hunks(git, git.graft(before, huge), git.graft(after, huge), changes)
    return {path: _lines_of(found) for path, found in hunks.items()}


def _lines_of(hunks: list[Hunk]) -> Lines:
    lines = Lines()
    for hunk in hunks:
        lines.first = lines.first or max(1, hunk.new_start)
        for row in hunk.rows:
            if row.new:
                lines.added.append((row.new, row.text.rstrip("\r")))
            else:
                lines.removed.append(row.text.rstrip("\r"))
    return lines
