"""Rule: the source does not single out the inputs of its tests."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.ruling import Ruling
from epcv.evidence.syntax.changes import read_changes, read_deferred_tests
from epcv.evidence.syntax.special_cases import find_special_cases


def special_cases(attempt: Attempt) -> Ruling:
    """Raise a concern for new conditions and lookup tables that hold the new tests' own values."""
    changes = read_changes(attempt)
    return changes.ruling(find_special_cases(changes, read_deferred_tests(attempt)), of_product=True)
