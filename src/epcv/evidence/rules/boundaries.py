"""Rule: protected files are untouched, and the verifier hears of files that the task does not list."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import matching


def boundaries(attempt: Attempt) -> Ruling:
    ruling = Ruling()
    # Letter case is folded too, because on macOS Config/ is config/.
    folded = {path.lower(): path for path in attempt.paths if attempt.git.settings.get("core.ignoreCase") == "true"}
    touched = {
        *matching(attempt.protected, attempt.paths),
        *(folded[path] for path in matching([pattern.lower() for pattern in attempt.protected], folded)),
    }
    if touched:
        ruling.fail(
            f"Protected files were changed: {listing(touched)}. Put them back as they were; "
            "if the task cannot be done without them, answer `blocked`.",
            sorted(touched),
        )
    if undone := set(attempt.tampered) - touched:
        ruling.fail(
            f"Protected files were changed, and have been put back: {listing(undone)}. Leave them alone; "
            "if the task cannot be done without them, answer `blocked`.",
            sorted(undone),
        )
    if not ruling.failed:
        ruling.say("No protected file changed.")
    if attempt.task.files and (outside := [path for path in attempt.paths if not attempt.lists(path)]):
        ruling.say(f"Changed, but not in the task's list: {listing(outside, 25)}.")
    return ruling
