"""Rule: the checks pass, or at least get no worse where red is allowed."""

import re
from dataclasses import replace

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.comparison import newly_failing, worsening
from epcv.evidence.checks.disk import old_entry
from epcv.evidence.checks.outcome import Outcome, named
from epcv.evidence.messages import listing
from epcv.evidence.places import place_of_failure
from epcv.evidence.rerun import still_passes
from epcv.evidence.ruling import Ruling
from epcv.evidence.written_files import leave_out_what_checks_make, take_signatures


def checks(attempt: Attempt) -> Ruling:
    """Run the task's checks. If they generate or rewrite files of the work, amend it, to be examined again."""
    if not attempt.check_runner.checks:
        return Ruling().warn("No checks are configured, so nothing was tested.")
    changed_tests = [change.path for change in attempt.changes if not change.deleted and attempt.is_test(change.path)]
    tolerates_red = attempt.allow_red or attempt.may_stay_red
    signatures = take_signatures(attempt)
    past_red = tolerates_red or attempt.whole_branch
    outcomes = attempt.check_runner.judge(attempt.checks, attempt.after, past_red=past_red, suspects=changed_tests)

    red = [outcome.check for outcome in outcomes if not outcome.ok]
    if tolerates_red or not red:
        amendment = leave_out_what_checks_make(attempt, signatures, red)
        if amendment:
            return amendment
    for outcome in outcomes:
        if amendment := _accept_rewrites(attempt, outcome):
            return amendment

    ruling = Ruling()
    for outcome in outcomes:
        _judge(attempt, outcome, ruling)
    ruling.applies = bool(outcomes)
    for check in attempt.deferred_checks:
        ruling.say(f"{named(check)} waits for the phase's end.")
        _inherit_outcome(attempt, check)
    return ruling


def _accept_rewrites(attempt: Attempt, outcome: Outcome) -> Ruling | None:
    """Return a ruling that amends the work to what a formatter or generator made of it, if the check is one."""
    if not outcome.rewritten:
        return None
    accepted = set(outcome.rewritten) - _rewritten_by_every_run(attempt, outcome)
    changes = attempt.git.changes(attempt.after, outcome.left)
    files = {change.path: change.entry for change in changes if change.path in accepted}
    if not files:
        return None
    ruling = Ruling(f"{outcome.name} rewrote {listing(files)}.", amended=attempt.with_files(files), final=False)
    if attempt.whole_branch:
        # That happened only in a copy of the checkout.
        ruling.warn(f"{outcome.name} rewrites {listing(files)}, and the rewritten code was judged. Run it yourself.")
    return ruling


def _rewritten_by_every_run(attempt: Attempt, outcome: Outcome) -> set[str]:
    """Return the files, such as a tracked log, that a check rewrites whatever the work is."""
    paths = set(attempt.earlier(outcome.check).rewritten).intersection(outcome.rewritten)
    in_the_work = paths.intersection(attempt.paths)
    if not in_the_work:
        return paths
    # A formatter leaves its own output alone. A log or a time stamp changes again.
    again = attempt.check_runner.run_afresh(outcome.check, outcome.left)
    formatted = in_the_work.difference(again.rewritten)
    return paths - formatted


def _judge(attempt: Attempt, outcome: Outcome, ruling: Ruling) -> None:
    ruling.say(f"{outcome}.")
    if outcome.flaky:
        ruling.warn(outcome.flaky)
    if outcome.ok:
        return
    if objection := _objection_to_red(attempt, outcome):
        place = place_of_failure(attempt, outcome)
        ruling.findings.append(outcome.failure(objection).model_copy(update=place._asdict()))
        return
    ruling.red = True
    if attempt.may_stay_red:
        ruling.say("That is expected until the code for the new tests exists.")
    else:
        ruling.warn(f"The check {outcome.name} is still red, as it was before this task.")


def _objection_to_red(attempt: Attempt, outcome: Outcome) -> str:
    """Return what to tell the coder about a red check. It is empty if the check may be red in this way."""
    if attempt.may_stay_red:
        broken = _broken_old_tests(attempt, outcome)
        if not broken:
            return ""
        return f"Only new tests may fail for now, but these passed before: {listing(broken)}."
    if attempt.allow_red:
        return worsening(attempt.earlier(outcome.check), outcome)
    if attempt.whole_branch and not attempt.earlier(outcome.check).ok:
        return "It is red without this branch's changes too."
    return "Fix the cause."


def _broken_old_tests(attempt: Attempt, outcome: Outcome) -> set[str]:
    """Return the tests that passed before the task, and that its changes to the source have broken."""
    earlier = attempt.earlier(outcome.check)
    if not newly_failing(earlier, outcome):
        return set()
    test_changes = [change for change in attempt.changes if attempt.belongs_to_tests(change.path)]
    if test_changes == attempt.changes:
        return set()

    # No report says which tests are new, so the old ones are run by themselves.
    old_tests = {change.path: old_entry(change) for change in test_changes}
    rerun = still_passes(attempt, outcome.check, attempt.with_files(old_tests))
    failing = newly_failing(earlier, rerun.outcome)
    if not any(path.endswith(".rs") for path in attempt.paths):
        return failing
    # Rust's tests stand in the source files, so the new ones ran too. They are known by their names.
    added_words = set(re.findall(r"\w+", "\n".join(lines.added_text for lines in attempt.lines.values())))
    return {name for name in failing if name.rpartition("::")[2] not in added_words}


def _inherit_outcome(attempt: Attempt, check: Check) -> None:
    """Cache a deferred check's earlier outcome for the new tree too, so that a later task has counts to compare."""
    if attempt.check_runner.recall(check, attempt.after):
        return
    if earlier := attempt.earlier_if_known(check):
        attempt.check_runner.remember(replace(earlier, inherited=True), attempt.after)
