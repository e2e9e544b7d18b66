"""Rule: something was done."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.ruling import Ruling


def something_done(attempt: Attempt) -> Ruling:
    """Fail for an empty diff, unless the task is a command or a merge, or the coder says that it was done already."""
    if attempt.changes:
        return Ruling(f"Files changed: {len(attempt.changes)}.")
    ruling = Ruling("No file changed.")
    if attempt.task.action == "terminal" or attempt.merges:
        return ruling
    if attempt.reply.status == "already_done":
        return ruling.warn("Nothing was changed: the coder says that the task was already done.")
    return ruling.fail(
        "Nothing was changed. Do the task; or answer `already_done` if the code already meets every criterion, "
        "or `blocked`, with the reason, if it cannot be done."
    )
