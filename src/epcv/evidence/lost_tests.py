"""Comparing the test counts before and after some work, and telling whether declared changes account for a loss."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.changed_tests import raise_concerns
from epcv.evidence.checks.comparison import loss
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.classify import Kind, defined_tests
from epcv.evidence.originals.restore import Original, earlier_forms
from epcv.evidence.originals.tests import changed_test_files
from epcv.evidence.ruling import Ruling

DECLARED = "An existing test was changed, as declared: "
"""The start of the warning about a declared change."""

SKIP = re.compile(
    r"(?i:(?<![a-z_])skip(if|unless|test|now|f)?(?![a-z_]))|importorskip|xfail|expectedFailure|\.todo\b"
    r"|\bx(it|test|describe)\b|#\[ignore|@Disabled|@Ignore"
)
"""The ways to skip a test, or to expect it to fail."""

_PARAMETRISED = re.compile(r"parametrize|\.each\b|ParameterizedTest|\bt\.Run\(|\[Theory|rstest|^\s*for\b", re.MULTILINE)
_DOCTEST_STARTS = (">>>", "/// ```", "//! ```")


def compare_counts(attempt: Attempt, checks: list[Check], newer: Sequence[str] = ()) -> Ruling:
    """Judge each check's counts against those before the work. The note is empty if no check has any to compare.

    `newer` are added files that may account for a loss, which an added file otherwise cannot.
    """
    ruling = Ruling()
    for check in checks:
        now = attempt.check_runner.run(check, attempt.after)
        earlier = attempt.earlier(check)
        if earlier.inherited and loss(earlier, now):
            # Those counts are an older tree's, and the tasks since may have declared a loss.
            earlier = attempt.check_runner.run(check, attempt.before)
        if earlier.report and (now.ok or now.has_complete_report):
            _compare(attempt, earlier, now, newer, ruling)
    return ruling


def _compare(attempt: Attempt, earlier: Outcome, now: Outcome, newer: Sequence[str], ruling: Ruling) -> None:
    ruling.say(f"{now.name}: {earlier.report} before, {now.report or 'no summary'} now.")
    if not now.report:
        ruling.fail(
            f"The check {now.name} no longer reports on its tests ({earlier.report} before), so they may not be "
            "running. Do not end the process early, or change how the tests are run."
        )
        return
    if _ignores_failures(now) and not _ignores_failures(earlier):
        ruling.fail(f"The check {now.name} exits 0 although its report says {now.report}. Fix those tests.")
        return

    lost = loss(earlier, now)
    if not lost:
        return
    if accounted_for(attempt, earlier, now, newer):
        ruling.warn(f"{lost}, after the declared changes to tests.")
    elif attempt.whole_branch:
        raise_concerns(attempt, ruling, _likeliest_causes(attempt, attempt.paths), f"{lost}.")
    elif attempt.unforeseen_test_changes and accounted_for(
        replace(attempt, allows_unforeseen=True), earlier, now, newer
    ):
        raise_concerns(attempt, ruling, _likeliest_causes(attempt, attempt.unforeseen_test_changes), f"{lost}.")
    elif attempt.declared:
        ruling.fail(f"{lost}. The declared files do not account for that. Every other test must still run.")
    else:
        ruling.fail(f"{lost}. Every test must still run. {attempt.how_to_declare([])}")


def _likeliest_causes(attempt: Attempt, paths: Collection[str]) -> list[str]:
    """Return those of these changed files that lost or skip tests. Failing that, return one that may be the cause."""
    of_tests = sorted(path for path in paths if attempt.belongs_to_tests(path))
    causes = [path for path in paths if _tests_lost_in(attempt, path)]
    causes += [path for path in of_tests if path not in causes and SKIP.search(attempt.lines[path].added_text)]
    if causes:
        return causes
    settings = [
        file.path for file in changed_test_files(attempt) if file.kind is Kind.TEST_SETTING and file.path in paths
    ]
    shortened = [path for path in of_tests if attempt.lines[path].removed]
    return [*settings, *shortened, *of_tests, *sorted(paths)][:1]


def _ignores_failures(outcome: Outcome) -> bool:
    """Whether a check passed although its report counts failed tests."""
    if not outcome.report or outcome.flaky:
        return False
    return outcome.ok and outcome.report.failed > 0


def accounted_for(attempt: Attempt, earlier: Outcome, now: Outcome, newer: Sequence[str] = ()) -> bool:
    """Whether the declared files account for all the tests that a check has lost.

    The check is run before and after the work with those files out of the way, and then nothing may be lost. Of added
    files, only the `newer` count.
    """
    paths = attempt.allowed_test_changes.difference(attempt.added_paths)
    if not paths and not newer:
        return False
    declared = [file for file in changed_test_files(attempt) if file.path in paths and file.kind is not Kind.SNAPSHOT]
    # Tests may stand in any file, as doctests do.
    other_paths = paths.difference(file.path for file in declared)
    lost_elsewhere = sum(_tests_lost_in(attempt, path) for path in other_paths)

    if declared or newer:
        old, new = _run_without(attempt, declared, newer, earlier, now.check)
        if old.has_complete_report and new.has_complete_report:
            return not loss(old, new, allowed=lost_elsewhere)
    if newer:
        return True
    return _text_accounts_for(attempt, declared, earlier, now, lost_elsewhere)


def _run_without(
    attempt: Attempt, declared: list[Original], newer: Sequence[str], earlier: Outcome, check: Check
) -> tuple[Outcome, Outcome]:
    """Run a check before and after the work, with the declared tests removed and other declared files as they were."""
    without_tests = {file.path: None for file in declared if file.kind is Kind.TEST and attempt.is_test(file.path)}
    old = earlier
    if without_tests:
        old = attempt.check_runner.run_afresh(check, attempt.with_files(without_tests, base=attempt.before))
    files = earlier_forms(declared) | without_tests | dict.fromkeys(newer)
    new = attempt.check_runner.run_afresh(check, attempt.with_files(files))
    return old, new


def _text_accounts_for(
    attempt: Attempt, declared: list[Original], earlier: Outcome, now: Outcome, lost_elsewhere: int
) -> bool:
    """Judge the same from the files' text, for when the other tests cannot run without the declared files."""
    test_files = [path for path in attempt.paths if attempt.belongs_to_tests(path)]
    undeclared = [path for path in test_files if path not in attempt.allowed_test_changes]
    if any(SKIP.search(attempt.lines[path].added_text) for path in undeclared):
        return False
    if sum(attempt.tests_gained(path) for path in undeclared) < 0:
        return False

    # A setting, a fixture or a parametrised test can stand for any number of tests.
    if any(file.kind is not Kind.TEST for file in declared):
        return True
    texts = [attempt.text(attempt.before, file.path) for file in declared]
    if any(_PARAMETRISED.search(text) for text in texts):
        return True
    return not loss(earlier, now, allowed=lost_elsewhere + sum(defined_tests(text) for text in texts))


def _tests_lost_in(attempt: Attempt, path: str) -> int:
    doctests = [line for line in attempt.lines[path].removed if line.lstrip().startswith(_DOCTEST_STARTS)]
    return len(doctests) + max(0, -attempt.tests_gained(path))
