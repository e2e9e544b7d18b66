"""Rule: new tests should fail without the new code. It only ever warns, so it never pays for a whole run."""

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.checks.selection import Selector
from epcv.evidence.messages import listing
from epcv.evidence.rerun import still_passes
from epcv.evidence.ruling import Ruling


def new_tests(attempt: Attempt) -> Ruling:
    """Run the files that gained tests against the old code, and warn if they pass."""
    grown = [path for path in attempt.paths if attempt.is_test(path) and attempt.lines[path].added]
    if not grown:
        return Ruling("No file of tests gained a line.", applies=False)
    outcomes = [attempt.check_runner.run(check, attempt.after) for check in attempt.checks]
    paths = _with_new_tests(attempt, grown, outcomes)
    if not paths:
        return Ruling(f"No new test was found in {listing(grown)}, and no check counts more tests.", applies=False)
    if attempt.task.test_first and outcomes and all(outcome.ok for outcome in outcomes):
        return Ruling().warn("The new tests were meant to fail until their code exists, but they pass already.")
    test_files = {change.path: change.entry for change in attempt.changes if attempt.belongs_to_tests(change.path)}
    if len(test_files) == len(attempt.changes) or attempt.task.commit_type in ("test", "refactor"):
        return Ruling("The task adds tests of behaviour that exists already.", applies=False)

    for outcome in outcomes:
        check = _only_for(attempt, outcome, paths)
        if not check:
            continue
        rerun = still_passes(attempt, check, attempt.with_files(test_files, base=attempt.before), afresh=True)
        if not rerun.passed:
            return Ruling(f"The new tests in {listing(paths)} fail without the new code, as they should.")
        if rerun.outcome.report and rerun.outcome.report.passed:
            return Ruling().warn(f"The new tests in {listing(paths)} pass without the new code too.")
    return Ruling().not_examined(
        "No check can run the new tests by themselves, so they were not tried without the new code."
    )


def _with_new_tests(attempt: Attempt, grown: list[str], outcomes: list[Outcome]) -> list[str]:
    """Return those of the `grown` files that define more tests, or all if only a check's count shows more."""
    if sum(attempt.tests_gained(path) for path in attempt.paths if attempt.is_test(path)) > 0:
        return [path for path in grown if attempt.tests_gained(path) > 0]
    # A row that is added to a table of cases defines no test.
    for outcome in outcomes:
        earlier = attempt.earlier_if_known(outcome.check)
        if earlier and earlier.report and outcome.report and outcome.report.ran > earlier.report.ran:
            return grown
    return []


def _only_for(attempt: Attempt, outcome: Outcome, paths: list[str]) -> Check | None:
    """Return a green check narrowed to these test files, if it can be."""
    if not outcome.ok:
        return None
    selector = Selector.of(outcome, attempt.workspace.root)
    if not selector:
        return None
    return selector.files(paths)
