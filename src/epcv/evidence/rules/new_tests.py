"""Rule: new tests should fail without the new code. It only ever warns, so it never pays for a whole run."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.disk import new_entry
from epcv.evidence.checks.outcome import listing
from epcv.evidence.checks.selection import Selector
from epcv.evidence.ruling import Ruling


def new_tests(attempt: Attempt) -> Ruling:
    files = [path for path in attempt.paths if attempt.is_case(path)]
    gained = {path: attempt.tests_gained(path) for path in files}
    if sum(gained.values()) <= 0:
        return Ruling("No tests were added.")
    tests = {change.path: new_entry(change) for change in attempt.changes if attempt.kind(change.path)}
    outcomes = [attempt.check_runner.run(check, attempt.after) for check in attempt.checks]
    if attempt.task.test_first and outcomes and all(outcome.ok for outcome in outcomes):
        return Ruling().warn("The new tests were meant to fail until their code exists, but they pass already.")
    if len(tests) == len(attempt.changes) or attempt.task.commit_type in ("test", "refactor"):
        return Ruling("The task adds tests of behaviour that exists already.")

    new = [path for path in files if gained[path] > 0]
    for outcome in outcomes:
        selector = Selector.of(outcome, attempt.check_runner.workspace.root) if outcome.ok else None
        if not selector or not (narrow := selector.files(new)):
            continue
        without = attempt.check_runner.run_afresh(narrow, attempt.git.graft(attempt.before, tests))
        if not without.tests_pass:
            return Ruling(f"The new tests in {listing(new)} fail without the new code, as they should.")
        if without.report and without.report.passed:
            return Ruling().warn(f"The new tests in {listing(new)} pass without the new code too.")
    return Ruling(
        "No check can run the new tests by themselves, so they were not tried without the new code.", applies=False
    )
