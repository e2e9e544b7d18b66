"""Rule: the tests as they were before the task pass against the new code."""

from dataclasses import dataclass, field, replace

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.changed_tests import raise_concerns
from epcv.evidence.checks.comparison import worsening
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.classify import Kind
from epcv.evidence.messages import listing
from epcv.evidence.originals.affected_checks import (
    AffectedCheck,
    affected_checks,
    had_no_tests,
    narrowed,
    obeys_test_filters,
)
from epcv.evidence.originals.filters import may_affect_other_tests, may_filter_tests, without_new_filters
from epcv.evidence.originals.restore import Original, earlier_forms
from epcv.evidence.originals.scripts import scripts_used_by
from epcv.evidence.originals.tests import changed_test_files
from epcv.evidence.places import places_of_failed_tests
from epcv.evidence.rerun import Rerun, still_passes
from epcv.evidence.ruling import Ruling


@dataclass(frozen=True)
class _HiddenFailure:
    """A check that fails with the earlier form of some files, in a way that it does not with their new form."""

    outcome: Outcome
    restored: list[str]


@dataclass
class _Trial:
    """What came of running the earlier tests."""

    restored: list[str]
    runs: list[str] = field(default_factory=list)
    """A sentence for each."""
    failures: list[_HiddenFailure] = field(default_factory=list)


def earlier_tests(attempt: Attempt) -> Ruling:
    """Run the old tests against the new code. If test settings changed, run the new tests under the old ones too."""
    trial = _try(attempt)
    if not trial.restored:
        return Ruling("No existing test, fixture or test setting changed, beyond snapshots and what was declared.")
    restored = listing(trial.restored, 10)
    if not trial.runs:
        return Ruling().not_examined(f"No check that is due runs {restored}, so its earlier form was not tried.")
    ruling = Ruling(f"The earlier form of {restored} was run against the new code.")
    for run in dict.fromkeys(trial.runs):
        ruling.say(run)

    for failure in _failures_of_undeclared(attempt, trial):
        ruling.fail(
            f"With the earlier form of {listing(failure.restored)}, the check {failure.outcome.how_it_failed}. "
            f"Make the code pass the tests as they were. {attempt.how_to_declare(failure.restored)}",
            failure.outcome.output,
        )
    if not ruling.failed:
        for failure in trial.failures:
            _raise_concerns(attempt, failure, ruling)
    return ruling


def _failures_of_undeclared(attempt: Attempt, trial: _Trial) -> list[_HiddenFailure]:
    """Return the failures that no declared change accounts for. On a branch, nobody could have declared one."""
    if attempt.whole_branch:
        return []
    if trial.failures and attempt.unforeseen_test_changes.intersection(trial.restored):
        return _try(replace(attempt, allows_unforeseen=True)).failures
    return trial.failures


def _raise_concerns(attempt: Attempt, failure: _HiddenFailure, ruling: Ruling) -> None:
    """Raise a concern at the restored files whose tests failed, or at them all if the report does not say which."""
    suspects = set(failure.restored)
    if not attempt.whole_branch:
        suspects = suspects & attempt.unforeseen_test_changes or suspects
    places = places_of_failed_tests(attempt, failure.outcome, attempt.before)
    paths = suspects.intersection(place.path for place in places) or suspects
    what = f"The tests as they were no longer pass: {failure.outcome.how_it_failed}."
    raise_concerns(attempt, ruling, paths, what, failure.outcome.output, places)


def _try(attempt: Attempt) -> _Trial:
    files = changed_test_files(attempt)
    suspects = [file for file in files if _must_be_restored(attempt, file) and _could_weaken(attempt, file)]
    trial = _Trial([file.path for file in suspects])
    if not suspects:
        return trial

    trees = _trees_with_old_tests(attempt, files)
    below_threshold = []
    for affected in affected_checks(attempt, suspects):
        rerun = _run_old_tests(attempt, affected, suspects, trees)
        if rerun is None:
            continue
        outcome = rerun.outcome
        if rerun.passed and not outcome.ok:
            trial.runs.append(
                f"The earlier tests pass in {outcome.name}; alone they need not meet its coverage threshold."
            )
            below_threshold.append(affected.check)
        else:
            _judge(attempt, outcome, trial.restored, trial)
        if trial.failures and not attempt.whole_branch:
            return trial

    settings = [file for file in suspects if file.kind is Kind.TEST_SETTING]
    if not settings:
        return trial
    for check in attempt.check_runner.checks:
        if trial.failures:
            break
        _judge_with_old_filters(attempt, check, settings, trial)
        if check in below_threshold and not trial.failures:
            _judge_with_old_threshold(attempt, check, settings, trial)
    return trial


def _must_be_restored(attempt: Attempt, file: Original) -> bool:
    if file.kind is Kind.SNAPSHOT:
        return False
    if file.path not in attempt.allowed_test_changes:
        return True
    # Declaring a new file does not let it filter out old tests.
    return file.change.added and may_filter_tests(attempt, file)


def _could_weaken(attempt: Attempt, file: Original) -> bool:
    """Whether the change could make an old test pass that should fail. Most new tests and helpers cannot."""
    if not file.change.added or file.kind is Kind.TEST_SETTING:
        return True
    return file.kind is Kind.TEST and may_affect_other_tests(attempt, file)


def _trees_with_old_tests(attempt: Attempt, files: list[Original]) -> list[str]:
    """Return trees with the new code and the old tests. Old and new files need not fit together, so any may pass."""
    old_tests = earlier_forms(file for file in files if _must_be_restored(attempt, file))
    # A declared test may need a new fixture. One in Rust shares its file with source, so it stays.
    declared = [file.path for file in files if file.kind is Kind.TEST and file.path in attempt.allowed_test_changes]
    without_declared = {path: None for path in declared if not path.endswith(".rs")}
    # A renamed test looks for its snapshot under the old name.
    old_snapshots = earlier_forms(file for file in files if file.kind is Kind.SNAPSHOT)
    return [
        attempt.with_files(old_tests),
        attempt.with_files(old_tests | without_declared),
        attempt.with_files(old_tests | without_declared | old_snapshots),
    ]


def _run_old_tests(
    attempt: Attempt, affected: AffectedCheck, suspects: list[Original], trees: list[str]
) -> Rerun | None:
    """Run the changed test files alone where that is enough, or else the whole check. None: it is left for later."""
    only_those = narrowed(attempt, affected.check, suspects)
    if only_those:
        rerun = still_passes(attempt, only_those, *trees)
        if affected.needs_cause and not rerun.outcome.failing:
            return None
        if rerun.passed and rerun.outcome.ran_tests:
            return rerun
    elif affected.needs_cause:
        return None
    # These files may never run in this check, or not by themselves. So only the whole check can fail the rule.
    return still_passes(attempt, affected.check, *trees)


def _judge_with_old_filters(attempt: Attempt, check: Check, settings: list[Original], trial: _Trial) -> None:
    """Run the new tests with the check's scripts and test filters as they were. Those could hide a new failure too."""
    if had_no_tests(attempt, check, settings):
        return
    used = scripts_used_by(attempt, [check])
    old_scripts = earlier_forms(file for file in settings if file.path in used.scripts | used.manifests)
    filters = []
    if obeys_test_filters(attempt, check):
        filters = [file for file in settings if file.path not in old_scripts and may_filter_tests(attempt, file)]

    all_old = old_scripts | earlier_forms(filters)
    only_filters_old = old_scripts | {file.path: without_new_filters(attempt, file) for file in filters}
    trees = [attempt.with_files(all_old), attempt.with_files(only_filters_old)]
    if attempt.after not in trees:
        _judge(attempt, still_passes(attempt, check, *trees).outcome, list(all_old), trial)


def _judge_with_old_threshold(attempt: Attempt, check: Check, settings: list[Original], trial: _Trial) -> None:
    """Require that the old tests and the new together meet the coverage threshold as it was."""
    old = earlier_forms(file for file in settings if not file.path.endswith(("conftest.py", "__init__.py")))
    if not old:
        return
    rerun = still_passes(attempt, check, attempt.with_files(old))
    # Tests that fail here need the new settings, which says nothing about the threshold.
    if rerun.passed:
        _judge(attempt, rerun.outcome, list(old), trial)


def _judge(attempt: Attempt, outcome: Outcome, restored: list[str], trial: _Trial) -> None:
    """Note a run with the earlier form of these files, and whether it shows a failure that their new form hides."""
    trial.runs.append(f"{outcome}.")
    if _shows_hidden_failure(attempt, outcome):
        trial.failures.append(_HiddenFailure(outcome, restored))


def _shows_hidden_failure(attempt: Attempt, outcome: Outcome) -> bool:
    if outcome.ok:
        return False
    with_new_tests = attempt.check_runner.run(outcome.check, attempt.after)
    # Under a test that is meant to fail, the run as a whole may say nothing about the old ones.
    if attempt.may_stay_red and worsening(attempt.earlier(outcome.check), outcome):
        return True
    return bool(worsening(with_new_tests, outcome))
