"""Rule: no fewer tests run, no more are skipped, and a runner that gave a summary still gives one."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.outcome import Outcome
from epcv.evidence.ruling import Ruling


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
            if attempt.excused:
                ruling.warn(f"{loss}, after the declared changes to tests.")
            else:
                ruling.fail(f"{loss}. Every test must still run. {attempt.how_to_excuse([])}")
    return ruling if ruling.note else Ruling("No check has counts to compare.")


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
