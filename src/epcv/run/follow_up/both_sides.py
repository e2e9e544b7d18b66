"""Finding what a conflict's resolution has dropped of either side."""

from epcv.change.state import RuleResult
from epcv.evidence.attempt import Attempt
from epcv.evidence.lines import changed_lines
from epcv.evidence.ruling import Ruling
from epcv.run.follow_up.merge import PlannedMerge
from epcv.text import counted


def both_sides(attempt: Attempt, merge: PlannedMerge) -> RuleResult:
    """Judge the files that were in conflict against both parents."""
    ruling = Ruling()
    _find_dropped_test_lines(attempt, merge, ruling)
    for path in merge.conflicts:
        if b"<<<<<<< " not in (attempt.git.read(merge.marked, path) or b""):
            ruling.warn(f"{path} had a conflict that no marker shows. {_what_is_kept(attempt, merge, path)}")
    return ruling.result("both sides")


def _what_is_kept(attempt: Attempt, merge: PlannedMerge, path: str) -> str:
    git = attempt.git
    kept = git.read(attempt.after, path)
    if kept is None:
        return "It is deleted."
    if kept == git.read(merge.source.commit, path):
        return f"It is as {merge.source.name} has it, without this change's edit."
    if kept == git.read(attempt.workspace.head, path):
        return f"It is as this change has it, without the edit of {merge.source.name}."
    return "It differs from both sides."


def _find_dropped_test_lines(attempt: Attempt, merge: PlannedMerge, ruling: Ruling) -> None:
    """Raise a concern for each test file in conflict that lacks a line that one side added to it.

    To the other rules, one side's new test in place of the other's looks like a test that was renamed.
    """
    git = attempt.git
    tests = {path for path in merge.conflicts if attempt.belongs_to_tests(path)}
    sides = {merge.source.name: merge.source.commit, "this change": attempt.workspace.head}
    for name, commit in sides.items():
        changes = [change for change in git.changes(merge.shared, commit) if change.path in tests]
        shared = git.tree_id(merge.shared)
        side = git.graft(shared, {change.path: change.entry for change in changes})
        for path, lines in changed_lines(git, shared, side, changes, sizes={}).items():
            kept = {line.strip() for line in attempt.text(attempt.after, path).splitlines()}
            dropped = [line for _, line in lines.added if line.strip() and line.strip() not in kept]
            if dropped:
                message = f"The merge drops {counted(len(dropped), 'line')} that {name} added to these tests."
                ruling.concern(path, attempt.first_changed_line(path), message, dropped)
