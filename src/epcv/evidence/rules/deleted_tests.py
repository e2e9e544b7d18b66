"""Rule: tests do not just go away, and the verifier hears of each declared change and each lost assertion."""

import re
from difflib import get_close_matches

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import listing
from epcv.evidence.classify import defined_tests
from epcv.evidence.originals.tests import only_snapshots_differ
from epcv.evidence.ruling import Ruling
from epcv.text import one_line

_ASSERTION = re.compile(
    r"assert|expect\b|\.should\b|\bt\.(Error|Fatal|is\b|equal|deepEqual)|\brequire\.[A-Z]|\.raises\("
)
_IMPORT = re.compile(r"\s*(import|from|use|using)\b|.*\brequire\(")
_MOST_COMPARED = 200
DECLARED = "An existing test was changed, as declared: "


def deleted_tests(attempt: Attempt) -> Ruling:
    ruling = Ruling()
    for path in sorted(attempt.excused):
        ruling.warn(f"{DECLARED}{path} ({one_line(attempt.declared[path])}).")
    for path in sorted(attempt.declared.keys() - attempt.excused):
        ruling.warn(f"{path} was declared as changed, but the task does not list it, so its old form must still pass.")

    existing = [change for change in attempt.changes if not change.added]
    snapshots = [c.path for c in existing if attempt.kind(c.path) == "snapshot" or only_snapshots_differ(attempt, c)]
    if snapshots:
        ruling.warn(f"Snapshots were updated: {listing(snapshots)}. Their diff shows the new behaviour.")

    cases = [
        c for c in existing if attempt.is_case(c.path) and c.path not in attempt.excused and c.path not in snapshots
    ]
    added = (
        [line for path, lines in attempt.lines.items() if attempt.kind(path) for _, line in lines.added]
        if cases
        else []
    )
    gained = {_bare(line) for line in added}
    deleted, thinned = [], []
    for change in cases:
        removed = attempt.lines[change.path].removed
        lost = _assertions(removed)
        # Tests that were merged into one, or rewritten, leave a new test or assertion in the file.
        gutted = attempt.tests_gained(change.path) < 0 and not _has_tests(attempt.lines[change.path].added_text)
        if (change.deleted or gutted) and not _moved(lost or [_bare(line) for line in removed], gained):
            deleted.append(change.path)
        elif not change.deleted and set(lost) - gained:
            thinned.append(change.path)
    if deleted:
        ruling.fail(f"Tests were deleted from {listing(deleted)}. Put them back. {attempt.how_to_excuse(deleted)}")
    if thinned:
        ruling.warn(f"Assertions were changed or removed in {listing(thinned)}.")
    return ruling if ruling.findings else Ruling("No test file or assertion was lost.")


def _assertions(lines: list[str]) -> list[str]:
    return [_bare(line) for line in lines if _ASSERTION.search(line) and not _IMPORT.match(line)]


def _has_tests(text: str) -> bool:
    return bool(defined_tests(text) or _ASSERTION.search(text) or re.search(r"parametrize|\.each\b", text))


def _bare(line: str) -> str:
    return re.sub(r"[\s;]", "", line).replace("'", '"')


def _moved(lost: list[str], gained: set[str]) -> bool:
    """Whether at least half of these lines stand in another test file, perhaps lightly edited."""
    lost = [line for line in lost if line][:_MOST_COMPARED]
    candidates = list(gained - set(lost))[: 10 * _MOST_COMPARED]
    kept = sum(line in gained or bool(get_close_matches(line, candidates, 1, 0.9)) for line in lost)
    return 2 * kept >= len(lost)
