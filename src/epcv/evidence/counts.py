"""Rule: no fewer tests run, no more are skipped, and a runner that gave a summary still gives one."""

import re

from epcv.evidence.attempt import Attempt
from epcv.evidence.kinds import is_case, kind_of
from epcv.evidence.outcome import Outcome
from epcv.evidence.ruling import Ruling

_SKIP = re.compile(r"skip|xfail|expectedFailure|\.todo\b|\bx(it|test|describe)\b|#\[ignore|@Disabled|@Ignore", re.I)


def counts(attempt: Attempt) -> Ruling:
    ruling = Ruling()
    for check in (check for check in attempt.checks if check.counts):
        now, earlier = attempt.bench.run(check, attempt.after), attempt.earlier(check)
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
        elif loss := _loss(earlier, now):
            if _is_excused(attempt):
                ruling.warn(f"{loss}, after the declared changes to tests.")
            else:
                ruling.fail(f"{loss}. Every test must still run. {attempt.how_to_excuse([])}")
    if not ruling.findings and (idle := _idle_tests(attempt)) > 0:
        ruling.warn(f"The checks' counts rose by {idle} less than the number of tests added: some may never run.")
    return ruling if ruling.note else Ruling("No check has counts to compare.", applies=False)


def _is_excused(attempt: Attempt) -> bool:
    """Declaring one file does not cover for what was dropped or skipped in another."""
    others = [path for path in attempt.paths if kind_of(path) and path not in attempt.excused]
    skips = any(_SKIP.search(attempt.lines[path].added_text) for path in others)
    return bool(attempt.excused) and not skips and sum(map(attempt.tests_gained, others)) >= 0


def _idle_tests(attempt: Attempt) -> int:
    """How many added tests the counts do not account for, where every check ran and counts single tests."""
    gained = sum(attempt.tests_gained(path) for path in attempt.paths if is_case(path))
    if gained <= 0 or attempt.checks != attempt.bench.checks:
        return 0
    rises = []
    for check in attempt.checks:
        old, new = attempt.earlier(check).report, attempt.bench.run(check, attempt.after).report
        if old and new and check.counts and old.complete and new.complete and new.runner not in ("go", "several"):
            rises.append(new.ran + new.skipped - old.ran - old.skipped)
        elif old or new:
            return 0
    return gained - sum(rises) if rises else 0


def _ignored_failures(outcome: Outcome) -> bool:
    return bool(outcome.ok and outcome.report and outcome.report.failed and not outcome.flaky)


def _loss(earlier: Outcome, now: Outcome) -> str:
    old, new = earlier.report, now.report
    if not old or not new:
        return ""
    # A file that does not load counts as one failure, whatever it holds.
    if new.ran < old.ran - len(old.unloadable):
        return f"Fewer tests run in {now.name}: {new.ran}, down from {old.ran}"
    if new.skipped > old.skipped and old.complete:
        return f"More tests are skipped in {now.name}: {new.skipped}, up from {old.skipped}"
    return ""
