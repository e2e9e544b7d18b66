"""Rule: no stub or TODO is left as the implementation."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.ruling import Ruling
from epcv.evidence.syntax.changes import read_changes
from epcv.evidence.syntax.stubs import find_stubs


def stubs(attempt: Attempt) -> Ruling:
    """Raise a concern for new code that does nothing, or that says that it is not implemented."""
    changes = read_changes(attempt)
    if attempt.task.test_first:
        return Ruling("The task writes tests before their code, which may be a stub for now.", applies=False)
    return changes.ruling(find_stubs(changes), of_product=True)
