"""Putting a task's held work on the branch's tip, with any work that is deferred for it."""

from dataclasses import dataclass, field

from epcv.change.state import Work
from epcv.text import some
from epcv.workspace.workspace import Workspace


@dataclass
class Layout:
    """What was put into a workspace for a task, and the conflicts that came of it."""

    before: str
    """The code that the task starts from."""
    includes: str = ""
    """The commit of the deferred work in that code."""
    conflicts: list[str] = field(default_factory=list)
    unmerged: str = ""
    """The ref of the work as it was before those conflicts."""

    def conflict_note(self) -> str:
        """Return what the coder is told about the conflicts."""
        note = (
            f"The branch moved while you worked, and there is a conflict in {some(self.conflicts, 20)}. Resolve it so "
            "that both sides' work survives. Text that both sides changed has conflict markers. A binary file has "
            "none, nor has one that a side deleted, renamed or replaced with a folder."
        )
        if self.unmerged:
            note += f" Your work as it was is in {self.unmerged}."
        return note


def lay_out(workspace: Workspace, carried: Work | None, work: Work | None) -> Layout:
    """Apply the deferred work (`carried`), and then the task's own, to a workspace that is clean and on the tip."""
    layout = Layout(workspace.head_tree)
    if carried:
        conflicts = workspace.apply(carried.commit)
        layout = Layout(workspace.snapshots.tree, carried.commit, conflicts)
    if not work:
        return layout
    if carried and work.includes == carried.commit:
        # The task's work holds the deferred work already, which must not be applied twice.
        workspace.restore(workspace.head_tree, known=layout.before)
        layout.conflicts = []
    # Until the work is back, what its ignore rules hide would be taken for a part of it.
    new_conflicts = workspace.apply(work.commit, look=not workspace.for_a_job)
    if work.conflicts:
        layout.unmerged = work.unmerged
    elif new_conflicts:
        # Of a binary file, the merge keeps only the branch's side.
        layout.unmerged = workspace.keep_commit(work.commit)
    layout.conflicts = sorted({*layout.conflicts, *work.conflicts, *new_conflicts})
    return layout
