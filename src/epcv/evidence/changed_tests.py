"""The concern that an old test had to change, although no plan said that it would."""

from collections.abc import Iterable

from epcv.evidence.attempt import Attempt
from epcv.evidence.places import Place
from epcv.evidence.ruling import Ruling
from epcv.text import one_line


def raise_concerns(
    attempt: Attempt, ruling: Ruling, paths: Iterable[str], what: str, detail: str = "", known: Iterable[Place] = ()
) -> None:
    """Add a concern for each of these changed files. `what` is a sentence that says what the change hides.

    It stands at the file's `known` place, or else at its first changed line.
    """
    lines = {place.path: place.line for place in known}
    for path in sorted(paths):
        message = what
        if path in attempt.declared:
            reason = one_line(attempt.declared[path]).rstrip(".")
            message += f" The task does not list this file. The coder's reason for changing it: {reason}."
        ruling.concern(path, lines.get(path) or attempt.first_changed_line(path), message, detail)
        # The same output need not be shown for each file.
        detail = ""
