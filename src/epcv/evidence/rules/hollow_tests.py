"""Rule: a new test can fail, and runs the real code."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.ruling import Ruling
from epcv.evidence.syntax.changes import read_changes
from epcv.evidence.syntax.hollow_tests import find_hollow_tests
from epcv.evidence.syntax.mocks import find_mocked_subjects


def hollow_tests(attempt: Attempt) -> Ruling:
    """Raise a concern for a new test that asserts nothing of substance, or that mocks what it tests."""
    changes = read_changes(attempt)
    return changes.ruling([*find_hollow_tests(changes), *find_mocked_subjects(changes)])
