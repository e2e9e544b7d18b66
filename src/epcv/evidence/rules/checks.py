"""Rule: the checks pass, or at least get no worse where red is allowed."""

import re
from dataclasses import replace

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.comparison import newly_failing, worsening
from epcv.evidence.checks.disk import new_entry, old_entry
from epcv.evidence.checks.outcome import Outcome, listing, named
from epcv.evidence.rules.generated_files import remade_by_checks, stamps
from epcv.evidence.ruling import Ruling


def checks(attempt: Attempt) -> Ruling:
    check_runner = attempt.check_runner
    if not check_runner.checks:
        return Ruling().warn("No checks are configured, so nothing was tested.")
    suspects = [change.path for change in attempt.changes if not change.deleted and attempt.is_case(change.path)]
    tolerant = attempt.allow_red or attempt.may_stay_red
    unwritten = stamps(attempt)
    outcomes = check_runner.judge(attempt.checks, attempt.after, past_red=tolerant, suspects=suspects)
    red = [outcome.check for outcome in outcomes if not outcome.ok]
    if (tolerant or not red) and (amendment := remade_by_checks(attempt, unwritten, red)):
        return amendment
    ruling = Ruling()
    for outcome in outcomes:
        if amendment := _rewriting(attempt, outcome):
            return amendment
    for outcome in outcomes:
        ruling.say(f"{outcome}.")
        if outcome.flaky:
            ruling.warn(outcome.flaky)
        if not outcome.ok:
            _judge_red(attempt, outcome, ruling)
    for check in check_runner.checks:
        if check not in attempt.checks:
            ruling.say(f"{named(check)} waits for the phase's end.")
            if not check_runner.recall(check, attempt.after) and (
                earlier := check_runner.recall(check, attempt.before)
            ):
                check_runner.memory.remember(
                    check_runner.workspace.code_id(attempt.after), replace(earlier, inherited=True)
                )
    return ruling


def _rewriting(attempt: Attempt, outcome: Outcome) -> Ruling | None:
    """What a formatter or generator makes of the work is judged in its place. What it always rewrites is a dropping."""
    if not outcome.rewritten:
        return None
    habitual = set(attempt.earlier(outcome.check).rewritten) & set(outcome.rewritten)
    if habitual & set(attempt.paths):
        # A formatter settles; a log or a time stamp never does.
        restless = attempt.check_runner.run_afresh(outcome.check, outcome.left).rewritten
        habitual -= set(attempt.paths) - set(restless)
    changes = attempt.git.changes(attempt.after, outcome.left)
    entries = {c.path: new_entry(c) for c in changes if c.path in outcome.rewritten and c.path not in habitual}
    if not entries:
        return None
    note = f"{outcome.name} rewrote {listing(list(entries))}."
    return Ruling(note, amended=attempt.git.graft(attempt.after, entries), final=False)


def _judge_red(attempt: Attempt, outcome: Outcome, ruling: Ruling) -> None:
    if attempt.may_stay_red:
        broken = _broken_old_tests(attempt, outcome)
        worse = f"Only new tests may fail for now, but these passed before: {listing(broken)}." if broken else ""
    elif attempt.allow_red:
        worse = worsening(attempt.earlier(outcome.check), outcome)
    else:
        worse = "Mend the cause."
    if worse:
        ruling.findings.append(outcome.failure(worse))
        return
    ruling.red = True
    if attempt.may_stay_red:
        ruling.say("That is expected until the code for the new tests exists.")
    else:
        ruling.warn(f"The check {outcome.name} is still red, as it was before this task.")


def _broken_old_tests(attempt: Attempt, outcome: Outcome) -> set[str]:
    earlier = attempt.earlier(outcome.check)
    if not newly_failing(earlier, outcome):
        return set()
    # No report says which tests are new, so the old ones are run by themselves.
    old_tests = {change.path: old_entry(change) for change in attempt.changes if attempt.kind(change.path)}
    if len(old_tests) == len(attempt.changes):
        return set()
    failing = newly_failing(
        earlier, attempt.check_runner.run(outcome.check, attempt.git.graft(attempt.after, old_tests))
    )
    # Tests that stand in a source file are known to be new by their names.
    added = set(re.findall(r"\w+", "\n".join(lines.added_text for lines in attempt.lines.values())))
    inline = any(path.endswith(".rs") for path in attempt.paths)
    return {name for name in failing if not (inline and name.rpartition("::")[2] in added)}
