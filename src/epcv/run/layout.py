"""Putting a task's held work on the branch's tip, with any work that is carried for it."""

from dataclasses import dataclass, field

from epcv.change.state import Work
from epcv.text import some
from epcv.workspace.workspace import Workspace


@dataclass
class Layout:
    before: str
    """The code that the task starts from."""
    includes: str = ""
    """The carried work in that code."""
    conflicts: list[str] = field(default_factory=list)
    unmerged: str = ""
    """The ref of the work as it was before those conflicts."""

    def conflict_note(self) -> str:
        return (
            f"The branch moved while you worked, and there is a conflict in {some(self.conflicts, 20)}. Resolve it so "
            "that both sides' work survives. Text that both sides changed has conflict markers. A binary file has "
            "none, nor has one that a side deleted, renamed or replaced with a folder."
        ) + (f" Your work as it was is in {self.unmerged}." if self.unmerged else "")


def lay_out(workspace: Workspace, carried: Work | None, work: Work | None) -> Layout:
    """The workspace is clean, on the tip."""
    layout = Layout(workspace.head_tree)
    if carried:
        conflicts = workspace.apply(carried.commit)
        layout = Layout(workspace.snapshots.tree, carried.commit, conflicts)
    if work:
        if carried and work.includes == carried.commit:
            workspace.restore(workspace.head_tree, known=layout.before)
            layout.conflicts = []
        # Until the work is back, what its ignore rules hide would be taken for a part of it.
        met = workspace.apply(work.commit, look=not workspace.for_a_job)
        # Of a binary file, the merge keeps only the branch's side.
        layout.unmerged = work.unmerged if work.conflicts else workspace.keep_commit(work.commit) if met else ""
        layout.conflicts = sorted({*layout.conflicts, *work.conflicts, *met})
    return layout
