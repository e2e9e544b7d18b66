"""Rule: no fewer tests run, no more are skipped, and a runner that gave a summary still gives one."""

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import Report
from epcv.evidence.lost_tests import SKIP, compare_counts
from epcv.evidence.ruling import Ruling


def counts(attempt: Attempt) -> Ruling:
    """Compare each check's test counts with those before the work, and warn of new tests that no check runs."""
    checks = [*attempt.checks, *_deferred_checks_to_run_now(attempt)]
    ruling = compare_counts(attempt, [check for check in checks if check.counts])
    if not ruling.findings:
        uncounted = _uncounted_new_tests(attempt)
        if uncounted > 0:
            ruling.warn(
                f"The checks' counts rose by {uncounted} less than the number of tests added: some may never run."
            )
    if not ruling.note:
        return Ruling().not_examined("No check that is due reports counts that epcv can read, so none were compared.")
    return ruling


def _deferred_checks_to_run_now(attempt: Attempt) -> list[Check]:
    """Return the counting checks that would wait for the phase's end, if the diff looks like an undeclared loss."""
    deferred = [check for check in attempt.deferred_checks if attempt.concerns(check)]
    if not deferred or not _looks_like_a_loss(attempt):
        return []
    checks = []
    for check in deferred:
        earlier = attempt.earlier_if_known(check)
        if earlier and earlier.report:
            checks.append(check)
    return checks


def _looks_like_a_loss(attempt: Attempt) -> bool:
    """Whether the undeclared changes to tests add a skip to an existing file, or define fewer tests."""
    gained = 0
    for change in attempt.changes:
        if not attempt.belongs_to_tests(change.path) or change.path in attempt.allowed_test_changes:
            continue
        if not change.added and SKIP.search(attempt.lines[change.path].added_text):
            return True
        gained += attempt.tests_gained(change.path)
    return gained < 0


def _uncounted_new_tests(attempt: Attempt) -> int:
    """Return how many added tests the counts do not show. It is 0 unless every check ran, and counts single tests."""
    gained = sum(attempt.tests_gained(path) for path in attempt.paths if attempt.is_test(path))
    if gained <= 0 or attempt.deferred_checks:
        return 0
    rises = []
    for check in attempt.checks:
        old = attempt.earlier(check).report
        new = attempt.check_runner.run(check, attempt.after).report
        if not old and not new:
            continue
        if not old or not new or not _are_comparable(check, old, new):
            return 0
        rises.append((new.ran + new.skipped) - (old.ran + old.skipped))
    if not rises:
        return 0
    return gained - sum(rises)


def _are_comparable(check: Check, old: Report, new: Report) -> bool:
    # Go may count packages, and so may a sum of several runners.
    return check.counts and old.complete and new.complete and new.runner not in ("go", "several")
