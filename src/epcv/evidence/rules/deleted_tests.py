"""Rule: tests do not just go away, and the verifier hears of each declared change and each lost assertion."""

import re
from difflib import get_close_matches

from epcv.evidence.attempt import Attempt
from epcv.evidence.changed_tests import raise_concerns
from epcv.evidence.classify import Kind, defined_tests
from epcv.evidence.lost_tests import DECLARED
from epcv.evidence.messages import listing
from epcv.evidence.originals.tests import only_snapshots_differ
from epcv.evidence.ruling import Ruling
from epcv.text import one_line
from epcv.workspace.git.commands import FileChange

_ASSERTION = re.compile(
    r"assert|expect\b|\.should\b|\bt\.(Error|Fatal|is\b|equal|deepEqual)|\brequire\.[A-Z]|\.raises\("
)
_IMPORT = re.compile(r"\s*(import|from|use|using)\b|.*\brequire\(")
_PARAMETRISED = re.compile(r"parametrize|\.each\b")
_MOST_COMPARED = 200


def deleted_tests(attempt: Attempt) -> Ruling:
    """Fail for tests that were deleted, and neither moved nor declared. It reads the diff, and runs nothing."""
    ruling = Ruling()
    _warn_of_declared(attempt, ruling)

    snapshots = []
    tests = []
    for change in attempt.changes_to_existing:
        if attempt.classify(change.path) is Kind.SNAPSHOT or only_snapshots_differ(attempt, change):
            snapshots.append(change.path)
        elif attempt.is_test(change.path) and change.path not in attempt.allowed_test_changes:
            tests.append(change)
    if snapshots:
        ruling.warn(f"Snapshots were updated: {listing(snapshots)}. Their diff shows the new behaviour.")
    if tests:
        _judge_undeclared(attempt, tests, ruling)

    if not ruling.findings:
        ruling.say("No test file or assertion was lost.")
    return ruling


def _warn_of_declared(attempt: Attempt, ruling: Ruling) -> None:
    for path in sorted(attempt.allowed_test_changes):
        ruling.warn(f"{DECLARED}{path} ({one_line(attempt.declared[path])}).")


def _judge_undeclared(attempt: Attempt, tests: list[FileChange], ruling: Ruling) -> None:
    added = _lines_added_to_tests(attempt)
    deleted = []
    with_lost_assertions = []
    for change in tests:
        removed = attempt.lines[change.path].removed
        if _lost_tests(attempt, change) and not _were_moved(removed, added):
            deleted.append(change.path)
        elif not change.deleted and not added.issuperset(_assertions(removed)):
            with_lost_assertions.append(change.path)

    undeclared = [path for path in deleted if path not in attempt.declared and not attempt.whole_branch]
    if undeclared:
        ruling.fail(
            f"Tests were deleted from {listing(undeclared)}. Put them back. {attempt.how_to_declare(undeclared)}"
        )
    raise_concerns(attempt, ruling, set(deleted).difference(undeclared), "Tests were deleted from this file.")
    if with_lost_assertions:
        ruling.warn(f"Assertions were changed or removed in {listing(with_lost_assertions)}.")


def _lines_added_to_tests(attempt: Attempt) -> set[str]:
    added: set[str] = set()
    for path, lines in attempt.lines.items():
        if attempt.belongs_to_tests(path):
            added.update(_normalised(line) for _, line in lines.added)
    return added


def _lost_tests(attempt: Attempt, change: FileChange) -> bool:
    """Whether a test file was deleted, or lost tests and gained nothing in their place."""
    if change.deleted:
        return True
    if attempt.tests_gained(change.path) >= 0:
        return False
    # Tests that were merged into one, or rewritten, leave a new test or assertion in the file.
    text = attempt.lines[change.path].added_text
    return not (defined_tests(text) or _ASSERTION.search(text) or _PARAMETRISED.search(text))


def _were_moved(removed: list[str], added: set[str]) -> bool:
    """Whether at least half of the removed assertions stand in some test file now, perhaps lightly edited.

    Where no assertion was removed, all the removed lines are looked for.
    """
    lost = _assertions(removed) or [_normalised(line) for line in removed]
    lost = [line for line in lost if line][:_MOST_COMPARED]
    candidates = list(added - set(lost))[: 10 * _MOST_COMPARED]
    found = [line for line in lost if line in added or get_close_matches(line, candidates, n=1, cutoff=0.9)]
    return 2 * len(found) >= len(lost)


def _assertions(lines: list[str]) -> list[str]:
    return [_normalised(line) for line in lines if _ASSERTION.search(line) and not _IMPORT.match(line)]


def _normalised(line: str) -> str:
    """Return a line without what a formatter may change: spaces, semicolons and the style of its quotes."""
    return re.sub(r"[\s;]", "", line).replace("'", '"')
