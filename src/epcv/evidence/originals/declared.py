"""Whether the declared files account for the tests that a check has lost."""

import re
from collections.abc import Sequence

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.comparison import loss
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.classify import defined_tests
from epcv.evidence.originals.tests import Yardstick, changed_yardsticks

SKIP = re.compile(
    r"(?i:(?<![a-z_])skip(if|unless|test|now|f)?(?![a-z_]))|importorskip|xfail|expectedFailure|\.todo\b"
    r"|\bx(it|test|describe)\b|#\[ignore|@Disabled|@Ignore"
)
_MULTIPLIES = re.compile(r"parametrize|\.each\b|ParameterizedTest|\bt\.Run\(|\[Theory|rstest|^\s*for\b", re.MULTILINE)


def accounted_for(attempt: Attempt, earlier: Outcome, now: Outcome, newer: Sequence[str] = ()) -> bool:
    """With those files out of the way, nothing may be lost. Of added files, only the `newer` can be excuses."""
    existing = {change.path for change in attempt.changes if not change.added} & attempt.excused
    if not existing and not newer:
        return False
    excuses = [one for one in changed_yardsticks(attempt) if one.path in existing and one.kind != "snapshot"]
    cases = {one.path: None for one in excuses if one.kind == "case" and attempt.is_case(one.path)}
    others = {one.path: one.earlier for one in excuses if one.path not in cases}
    # Tests may stand in any file, as doctests do.
    elsewhere = sum(_lost_in(attempt, path) for path in existing - {one.path for one in excuses})
    if excuses or newer:
        check_runner, graft = attempt.check_runner, attempt.git.graft
        old = check_runner.run_afresh(now.check, graft(attempt.before, cases)) if cases else earlier
        new = check_runner.run_afresh(now.check, graft(attempt.after, others | cases | dict.fromkeys(newer)))
        if all(run.report and run.report.complete for run in (old, new)):
            return not loss(old, new, allowed=elsewhere)
    return bool(newer) or _could_account(attempt, excuses, earlier, now, elsewhere)


def _could_account(attempt: Attempt, excuses: list[Yardstick], earlier: Outcome, now: Outcome, elsewhere: int) -> bool:
    """From the files' text, where the other tests cannot run without them."""
    others = [path for path in attempt.paths if attempt.kind(path) and path not in attempt.excused]
    if any(SKIP.search(attempt.lines[path].added_text) for path in others):
        return False
    if sum(map(attempt.tests_gained, others)) < 0:
        return False
    texts = [attempt.text(attempt.before, one.path) for one in excuses]
    if any(one.kind != "case" for one in excuses) or any(map(_MULTIPLIES.search, texts)):
        return True
    return not loss(earlier, now, allowed=elsewhere + sum(map(defined_tests, texts)))


def _lost_in(attempt: Attempt, path: str) -> int:
    examples = sum(line.lstrip().startswith((">>>", "/// ```", "//! ```")) for line in attempt.lines[path].removed)
    return examples + max(0, -attempt.tests_gained(path))
