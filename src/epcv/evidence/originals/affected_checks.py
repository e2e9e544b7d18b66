"""Choosing the checks that may run some changed test files, so that their earlier form costs as few runs as can be."""

import re
from dataclasses import dataclass

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.selection import Selector
from epcv.evidence.classify import Kind
from epcv.evidence.originals.filters import may_affect_other_tests
from epcv.evidence.originals.restore import Original
from epcv.paths import matching

_LINTER = re.compile(
    r"\b(ruff|flake8|pylint|mypy|pyright|black|isort|eslint|biome|prettier|tsc|clippy|vet|g?o?fmt|rubocop|shellcheck"
    r"|lint|typecheck|format|pre-commit)\b"
)
_TEST_RUNNER = re.compile(r"test|spec\b|jest|mocha")


@dataclass(frozen=True)
class AffectedCheck:
    """A check that may run some of the changed test files."""

    check: Check
    needs_cause: bool = False
    """It is too slow to run whole, unless those files fail by themselves."""


def affected_checks(attempt: Attempt, files: list[Original]) -> list[AffectedCheck]:
    """Return the checks that may run these files: the task's own, and then those that wait for the phase's end.

    One of the latter needs cause if the task's own checks are known to run all the files.
    """
    paths = [file.path for file in files]
    checks = []
    for check in attempt.check_runner.checks:
        if not attempt.concerns(check) and not _points_at(check, paths):
            continue
        if not _only_lints(attempt, check) and not had_no_tests(attempt, check, files):
            checks.append(check)
    checks = attempt.check_runner.cache.quickest_first(checks)

    own = [check for check in checks if check in attempt.checks]
    covered = all(_is_run_by_any(attempt, own, file) for file in files)
    affected = [AffectedCheck(check) for check in own]
    for check in checks:
        if check not in own:
            affected.append(AffectedCheck(check, needs_cause=covered and not _points_at(check, paths)))
    return affected


def narrowed(attempt: Attempt, check: Check, files: list[Original]) -> Check | None:
    """Return the check for these test files alone, unless something that other tests share has changed."""
    selector = _selector(attempt, check)
    if not selector:
        return None
    for file in files:
        if file.kind is not Kind.TEST or file.change.added or may_affect_other_tests(attempt, file):
            return None
    return selector.files([file.path for file in files])


def had_no_tests(attempt: Attempt, check: Check, files: list[Original]) -> bool:
    """Whether these files set up the first tests of a check that was red for lack of any. That weakens none."""
    earlier = attempt.earlier_if_known(check)
    if not earlier or earlier.ok or earlier.ran_tests:
        return False
    existing = [file for file in files if not file.change.added]
    if not existing:
        return True
    now = attempt.check_runner.recall(check, attempt.after)
    return now is not None and now.ran_tests and all(file.kind is Kind.TEST_SETTING for file in existing)


def obeys_test_filters(attempt: Attempt, check: Check) -> bool:
    """Whether a check is likely to run tests of this work, so that a new test filter could change its result."""
    if not attempt.concerns(check) or _only_lints(attempt, check):
        return False
    return check.when == "task" or _ran_tests_before(attempt, check)


def _only_lints(attempt: Attempt, check: Check) -> bool:
    earlier = attempt.earlier_if_known(check)
    if earlier and earlier.report:
        return False
    return _LINTER.search(check.run) is not None and not _TEST_RUNNER.search(check.run)


def _ran_tests_before(attempt: Attempt, check: Check) -> bool:
    earlier = attempt.earlier_if_known(check)
    return earlier is not None and earlier.ran_tests


def _selector(attempt: Attempt, check: Check) -> Selector | None:
    earlier = attempt.earlier_if_known(check)
    if not earlier:
        return None
    return Selector.of(earlier, attempt.workspace.root)


def _is_run_by_any(attempt: Attempt, checks: list[Check], file: Original) -> bool:
    return any(_is_run_by(attempt, check, file) for check in checks)


def _is_run_by(attempt: Attempt, check: Check, file: Original) -> bool:
    """Whether the check has shown that it runs tests, and its command does not leave this file out."""
    if not _ran_tests_before(attempt, check):
        return False
    selector = _selector(attempt, check)
    if not selector:
        return check.cwd == "." or file.path.startswith(f"{check.cwd}/")
    if file.kind is Kind.TEST:
        return bool(selector.reaches([file.path]))
    return not selector.scope


def _points_at(check: Check, paths: list[str]) -> bool:
    """Whether a check's command, folder or `paths` name any of these files, or a folder above one."""
    words = [*check.run.split(), check.cwd]
    prefixes = tuple(word.removeprefix("./").rstrip("/") + "/" for word in words)
    return any(f"{path}/".startswith(prefixes) for path in paths) or bool(matching(check.paths, paths))
