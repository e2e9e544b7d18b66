"""Rule: no fewer tests run, no more are skipped, and a runner that gave a summary still gives one."""

from collections.abc import Sequence

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.comparison import loss
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.originals.declared import SKIP, accounted_for
from epcv.evidence.ruling import Ruling


def counts(attempt: Attempt) -> Ruling:
    ruling = compare_counts(attempt, [check for check in (*attempt.checks, *_brought_forward(attempt)) if check.counts])
    if not ruling.findings and (idle := _idle_tests(attempt)) > 0:
        ruling.warn(f"The checks' counts rose by {idle} less than the number of tests added: some may never run.")
    return ruling if ruling.note else Ruling("No check has counts to compare.", applies=False)


def compare_counts(attempt: Attempt, checks: list[Check], newer: Sequence[str] = ()) -> Ruling:
    ruling = Ruling()
    for check in checks:
        now, earlier = attempt.check_runner.run(check, attempt.after), attempt.earlier(check)
        if earlier.inherited and loss(earlier, now):
            # Those counts are an older tree's, and the tasks since may have declared a loss.
            earlier = attempt.check_runner.run(check, attempt.before)
        if not earlier.report or (not now.ok and not (now.report and now.report.complete)):
            continue
        ruling.say(f"{now.name}: {earlier.report} before, {now.report or 'no summary'} now.")
        if not now.report:
            ruling.fail(
                f"The check {now.name} no longer reports on its tests ({earlier.report} before), so they may not be "
                "running. Do not end the process early, or change how the tests are run."
            )
        elif _ignored_failures(now) and not _ignored_failures(earlier):
            ruling.fail(f"The check {now.name} exits 0 although its report says {now.report}. Mend those tests.")
        elif lost := loss(earlier, now):
            if accounted_for(attempt, earlier, now, newer):
                ruling.warn(f"{lost}, after the declared changes to tests.")
            elif attempt.excused:
                ruling.fail(f"{lost}. The declared files do not account for that. Every other test must still run.")
            else:
                ruling.fail(f"{lost}. Every test must still run. {attempt.how_to_excuse([])}")
    return ruling


def _brought_forward(attempt: Attempt) -> list[Check]:
    """The counting checks that would wait for the phase's end, if the diff looks like an undeclared loss."""
    waiting = [
        check for check in attempt.check_runner.checks if check not in attempt.checks and attempt.concerns(check)
    ]
    files = [c for c in attempt.changes if waiting and attempt.kind(c.path) and c.path not in attempt.excused]
    skips = any(SKIP.search(attempt.lines[change.path].added_text) for change in files if not change.added)
    if not skips and sum(attempt.tests_gained(change.path) for change in files) >= 0:
        return []
    return [
        check for check in waiting if (known := attempt.check_runner.recall(check, attempt.before)) and known.report
    ]


def _idle_tests(attempt: Attempt) -> int:
    """How many added tests the counts do not account for, where every check ran and counts single tests."""
    gained = sum(attempt.tests_gained(path) for path in attempt.paths if attempt.is_case(path))
    if gained <= 0 or attempt.checks != attempt.check_runner.checks:
        return 0
    rises = []
    for check in attempt.checks:
        old, new = attempt.earlier(check).report, attempt.check_runner.run(check, attempt.after).report
        if old and new and check.counts and old.complete and new.complete and new.runner not in ("go", "several"):
            rises.append(new.ran + new.skipped - old.ran - old.skipped)
        elif old or new:
            return 0
    return gained - sum(rises) if rises else 0


def _ignored_failures(outcome: Outcome) -> bool:
    return bool(outcome.ok and outcome.report and outcome.report.failed and not outcome.flaky)
