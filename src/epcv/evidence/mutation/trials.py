"""Running the tests that concern a mutant, within a budget of time."""

import posixpath
import time
from dataclasses import dataclass
from enum import Enum, auto

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.checks.selection import Selector
from epcv.evidence.mutation.mutants import Mutant
from epcv.evidence.syntax.language import Language
from epcv.evidence.syntax.source import Source

_LEAST_BUDGET = 30
_QUICK_SUITE = 2
"""Up to these seconds, choosing some of a suite's tests saves less than it costs."""
_HANG_FACTOR = 3
_HANG_SECONDS = 10
_ANY_RUNNER = ("several", "junit")


class Verdict(Enum):
    CAUGHT = auto()
    CRASHED = auto()
    """It was caught, but perhaps only because a missing value broke the code that uses it."""
    SURVIVED = auto()
    DID_NOT_BUILD = auto()
    """The check failed before its tests could judge, which proves nothing."""
    NO_TIME = auto()


@dataclass(frozen=True)
class _Suite:
    """A green check that counts its tests."""

    outcome: Outcome
    selector: Selector | None

    def runs(self, source: Source) -> bool:
        """Return whether it may run a file's code."""
        assert self.outcome.report
        folder = posixpath.normpath(self.outcome.check.cwd)
        is_in_folder = folder == "." or source.path.startswith(f"{folder}/")
        return is_in_folder and self.outcome.report.runner in (*source.language.runners, *_ANY_RUNNER)


class Trials:
    """Tries mutants of an attempt's work. Call `finish` afterwards."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._suites = []
        for check in attempt.checks:
            outcome = attempt.check_runner.run(check, attempt.after)
            if check.counts and outcome.ok and outcome.ran_tests and not outcome.failing:
                self._suites.append(_Suite(outcome, Selector.of(outcome, attempt.workspace.root)))
        full_run = sum(suite.outcome.seconds for suite in self._suites)
        self.budget = attempt.settings.mutation_seconds or max(_LEAST_BUDGET, full_run)
        self._deadline = time.monotonic() + self.budget
        self._changed_tests = [
            change.path for change in attempt.changes if not change.deleted and attempt.is_test(change.path)
        ]
        self._passes_alone: dict[str, bool] = {}
        self._to_rebuild: dict[str, Check] = {}

    def can_try(self, source: Source) -> bool:
        return any(suite.runs(source) for suite in self._suites)

    def judge(self, mutant: Mutant) -> Verdict:
        """Run the changed tests on a mutant, and then all the others if those do not catch it."""
        suites = [suite for suite in self._suites if suite.runs(mutant.source)]
        runs = [(suite, check) for suite in suites if (check := self._changed_tests_of(suite))]
        runs += [(suite, self._all_tests_of(suite)) for suite in suites]
        for suite, check in runs:
            verdict = self._run(suite, check, mutant)
            if verdict is not Verdict.SURVIVED:
                return verdict
        return Verdict.SURVIVED

    def finish(self) -> None:
        """Run each check that may have built a mutant once more, so that no ignored file is left with one in it."""
        for check in self._to_rebuild.values():
            self._attempt.check_runner.run_afresh(check, self._attempt.after)

    def _changed_tests_of(self, suite: _Suite) -> Check | None:
        """Return the check for the changed test files alone, if that is worth it, and they pass so."""
        if not suite.selector or suite.outcome.seconds <= _QUICK_SUITE:
            return None
        check = suite.selector.files(self._changed_tests)
        if not check:
            return None
        if check.key not in self._passes_alone:
            outcome = self._attempt.check_runner.run_afresh(check, self._attempt.after)
            self._passes_alone[check.key] = outcome.tests_pass and outcome.ran_tests
        return check if self._passes_alone[check.key] else None

    def _all_tests_of(self, suite: _Suite) -> Check:
        if suite.selector:
            return suite.selector.until_first_failure()
        return suite.outcome.check

    def _run(self, suite: _Suite, check: Check, mutant: Mutant) -> Verdict:
        if time.monotonic() >= self._deadline:
            return Verdict.NO_TIME
        language = mutant.source.language
        if language.leaves_builds and not suite.selector:
            self._to_rebuild[check.key] = check
        limited = check.model_copy(update={"timeout": _HANG_FACTOR * suite.outcome.seconds + _HANG_SECONDS})
        attempt = self._attempt
        outcome = attempt.check_runner.run_mutated(limited, attempt.after, mutant.source.path, mutant.content)
        return _verdict(outcome, language)


def _verdict(outcome: Outcome, language: Language) -> Verdict:
    if outcome.tests_pass:
        return Verdict.SURVIVED
    report = outcome.report
    if report and report.failing and language.blank and language.blank.crash.search(outcome.output):
        return Verdict.CRASHED
    if outcome.timed_out or (report and report.failing):
        return Verdict.CAUGHT
    if language.build_error.search(outcome.output):
        return Verdict.DID_NOT_BUILD
    if report and (report.failed or report.unloadable):
        return Verdict.CAUGHT
    # A linter or a compiler in the same command objected, and no test did.
    return Verdict.DID_NOT_BUILD
