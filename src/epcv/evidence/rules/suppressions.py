"""Rule: the work does not silence a linter, a type checker or a coverage tool."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.ruling import Ruling
from epcv.evidence.syntax.changes import read_changes
from epcv.evidence.syntax.suppressions import find_lost_strictness, find_suppressions


def suppressions(attempt: Attempt) -> Ruling:
    """Raise a concern for each new directive such as `noqa` or `@ts-ignore`, and for each strict one that is gone."""
    changes = read_changes(attempt)
    return changes.ruling([*find_suppressions(changes), *find_lost_strictness(changes)])
