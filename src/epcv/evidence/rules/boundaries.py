"""Rule: protected files are untouched, and the verifier hears of files that the task does not list."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.paths import matching


def boundaries(attempt: Attempt) -> Ruling:
    """Fail for a change to a protected file, whether or not the tree shows it."""
    ruling = Ruling()
    changed = _changed_protected_files(attempt)
    for paths in attempt.one_finding_each(sorted(changed)):
        advice = attempt.for_coder(" If the task cannot be done without them, answer `blocked`.")
        ruling.fail(
            f"Protected files were changed: {listing(paths)}. Put them back as they were.{advice}",
            attempt.for_coder("\n".join(paths)),
            path=paths[0],
            line=attempt.first_changed_line(paths[0]),
        )
    if put_back := set(attempt.tampered) - changed:
        ruling.fail(
            f"Protected files were changed, and have been put back: {listing(put_back)}. Leave them alone; "
            "if the task cannot be done without them, answer `blocked`.",
            sorted(put_back),
        )
    if not ruling.failed:
        ruling.say("No protected file changed.")
    if unlisted := attempt.unlisted(attempt.paths):
        ruling.say(f"Changed, but not in the task's list: {listing(unlisted, 25)}.")
    return ruling


def _changed_protected_files(attempt: Attempt) -> set[str]:
    changed = set(matching(attempt.protected, attempt.paths))
    # On macOS, Config/ is config/.
    if attempt.git.settings.get("core.ignoreCase") == "true":
        by_lower_case = {path.lower(): path for path in attempt.paths}
        patterns = [pattern.lower() for pattern in attempt.protected]
        changed.update(by_lower_case[path] for path in matching(patterns, by_lower_case))
    return changed
