"""Rule: the tests as they were before the task pass against the new code."""

import re
from collections.abc import Iterator

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.comparison import worsening
from epcv.evidence.checks.outcome import Outcome, listing
from epcv.evidence.checks.selection import Selector
from epcv.evidence.originals.filters import may_silence, unsilenced
from epcv.evidence.originals.scripts import wiring_of
from epcv.evidence.originals.tests import Yardstick, changed_yardsticks
from epcv.evidence.ruling import Ruling
from epcv.paths import matching

_LINTER = re.compile(
    r"\b(ruff|flake8|pylint|mypy|pyright|black|isort|eslint|biome|prettier|tsc|clippy|vet|g?o?fmt|rubocop|shellcheck"
    r"|lint|typecheck|format|pre-commit)\b"
)
_TESTS = re.compile(r"test|spec\b|jest|mocha")
# A new test file that does one of these can change what the old ones see.
_REACHES_OUT = re.compile(
    r"^(?!\s)[\w.]+\.\w+ *= |^setattr\(|^\S*patch.*\.start\(\)|sys\.modules\[|\b(os\._exit|process\.exit|os\.Exit)\("
    r"|\b(TestMain|load_tests|pytest_plugins)\b|\.only\(|\batexit\b",
    re.MULTILINE,
)


def earlier_tests(attempt: Attempt) -> Ruling:
    yardsticks = changed_yardsticks(attempt)
    suspects = [one for one in yardsticks if not _is_excused(attempt, one) and _could_weaken(attempt, one)]
    if not suspects:
        return Ruling("No existing test, fixture or test setting changed, beyond snapshots and what was declared.")
    paths = [one.path for one in suspects]
    ruling = Ruling(f"The earlier form of {listing(paths, 10)} was run against the new code.")
    trees = list(dict.fromkeys(_earlier_trees(attempt, yardsticks)))
    uncovered = []
    for check, only_narrowly in _testing_checks(attempt, suspects):
        narrow = _narrowed(attempt, check, suspects)
        outcome = _first_success(attempt, narrow, trees) if narrow else None
        if only_narrowly and not (outcome and outcome.failing):
            continue
        # These files may never run in this check, or not by themselves. Only the check itself can convict.
        if not (outcome and outcome.tests_pass and outcome.report and outcome.report.ran):
            outcome = _first_success(attempt, check, trees)
        if outcome.tests_pass and not outcome.ok:
            ruling.say(f"The earlier tests pass in {outcome.name}; alone they need not meet its coverage threshold.")
            uncovered.append(check)
        elif not _holds(attempt, outcome, paths, ruling):
            return ruling
    settings = [one for one in suspects if one.kind == "setup"]
    for check in attempt.check_runner.checks if settings else ():
        if not _gates_hold(attempt, check, settings, ruling):
            break
        if check in uncovered and not _threshold_holds(attempt, check, settings, ruling):
            break
    return ruling


def _is_excused(attempt: Attempt, yardstick: Yardstick) -> bool:
    """A new file cannot answer for the old tests that it silences."""
    return yardstick.path in attempt.excused and not (yardstick.change.added and may_silence(attempt, yardstick))


def _holds(attempt: Attempt, outcome: Outcome, paths: list[str], ruling: Ruling) -> bool:
    if str(outcome) not in ruling.note:
        ruling.say(f"{outcome}.")
    if _is_worse(attempt, outcome):
        tests = f" ({listing(outcome.failing)})" if outcome.failing else ""
        ruling.fail(
            f"With the earlier form of {listing(paths)}, the check {outcome.name} {outcome.ending}{tests}. "
            f"Make the code pass the tests as they were. {attempt.how_to_excuse(paths)}",
            outcome.output,
        )
    return not ruling.failed


def _gates_hold(attempt: Attempt, check: Check, settings: list[Yardstick], ruling: Ruling) -> bool:
    """What decides which tests run, and whether they count, could also hide the failure of a new one."""
    if _had_no_tests(attempt, check, settings):
        return True
    wiring = wiring_of(attempt, [check])
    scripts = {one.path: one.earlier for one in settings if one.path in wiring.scripts | wiring.manifests}
    tests = attempt.concerns(check) and not _only_lints(attempt, check)
    tests = tests and (check.when == "task" or _counted(attempt, check))
    silencers = [one for one in settings if tests and one.path not in scripts and may_silence(attempt, one)]
    forms = [{one.path: one.earlier for one in silencers}, {one.path: unsilenced(attempt, one) for one in silencers}]
    trees = list(dict.fromkeys(attempt.git.graft(attempt.after, scripts | form) for form in forms))
    if attempt.after in trees:
        return True
    return _holds(attempt, _first_success(attempt, check, trees), [*scripts, *forms[0]], ruling)


def _threshold_holds(attempt: Attempt, check: Check, settings: list[Yardstick], ruling: Ruling) -> bool:
    """The old tests and the new together must meet the coverage threshold as it was."""
    old = {one.path: one.earlier for one in settings if not one.path.endswith(("conftest.py", "__init__.py"))}
    if not old:
        return True
    outcome = attempt.check_runner.run(check, attempt.git.graft(attempt.after, old))
    return not outcome.tests_pass or _holds(attempt, outcome, list(old), ruling)


def _had_no_tests(attempt: Attempt, check: Check, suspects: list[Yardstick]) -> bool:
    """Setting up a project's first tests weakens none."""
    earlier, now = (attempt.check_runner.recall(check, tree) for tree in (attempt.before, attempt.after))
    if not earlier or earlier.ok or (earlier.report and earlier.report.ran):
        return False
    runs_tests = now and now.report and now.report.ran
    return all(one.change.added or (one.kind == "setup" and runs_tests) for one in suspects)


def _only_lints(attempt: Attempt, check: Check) -> bool:
    earlier = attempt.check_runner.recall(check, attempt.before)
    return bool(not (earlier and earlier.report) and _LINTER.search(check.run) and not _TESTS.search(check.run))


def _could_weaken(attempt: Attempt, yardstick: Yardstick) -> bool:
    if yardstick.kind == "snapshot":
        return False
    if not yardstick.change.added or yardstick.kind == "setup":
        return True
    return yardstick.kind == "case" and bool(_REACHES_OUT.search(attempt.lines[yardstick.path].added_text))


def _earlier_trees(attempt: Attempt, yardsticks: list[Yardstick]) -> Iterator[str]:
    """New code with old tests. Old and new files need not fit together, so any one of these trees may pass."""
    old = {one.path: one.earlier for one in yardsticks if not _is_excused(attempt, one) and one.kind != "snapshot"}
    yield attempt.git.graft(attempt.after, old)
    # A declared test may need a new fixture.
    without = {one.path: None for one in yardsticks if one.path in attempt.excused and one.kind == "case"}
    old |= {path: None for path in without if not path.endswith(".rs")}
    yield attempt.git.graft(attempt.after, old)
    # A renamed test looks for its snapshot under the old name.
    snapshots = {one.path: one.earlier for one in yardsticks if one.kind == "snapshot"}
    yield attempt.git.graft(attempt.after, old | snapshots)


def _testing_checks(attempt: Attempt, suspects: list[Yardstick]) -> list[tuple[Check, bool]]:
    """The checks that may run these files, each with whether it is too slow to run whole without cause.

    That is so of one that waits for the phase's end, if the task's own checks are known to run these files.
    """
    paths = [one.path for one in suspects]
    testing = attempt.check_runner.memory.quickest_first(
        [
            check
            for check in attempt.check_runner.checks
            if (attempt.concerns(check) or _is_about(check, paths))
            and not _only_lints(attempt, check)
            and not _had_no_tests(attempt, check, suspects)
        ]
    )
    now = [check for check in testing if check in attempt.checks]
    covered = all(any(_runs(attempt, check, one) for check in now) for one in suspects)
    later = [(check, covered and not _is_about(check, paths)) for check in testing if check not in now]
    return [*((check, False) for check in now), *later]


def _counted(attempt: Attempt, check: Check) -> bool:
    earlier = attempt.check_runner.recall(check, attempt.before)
    return bool(earlier and earlier.report and earlier.report.ran)


def _runs(attempt: Attempt, check: Check, yardstick: Yardstick) -> bool:
    """Whether the check has shown that it runs tests, and its command does not leave this file out."""
    earlier = attempt.check_runner.recall(check, attempt.before)
    if not earlier or not _counted(attempt, check):
        return False
    selector = Selector.of(earlier, attempt.check_runner.workspace.root)
    if not selector:
        return check.cwd == "." or yardstick.path.startswith(f"{check.cwd}/")
    return bool(selector.reaches([yardstick.path])) if yardstick.kind == "case" else not selector.scope


def _is_about(check: Check, paths: list[str]) -> bool:
    places = [word.removeprefix("./").rstrip("/") for word in [*check.run.split(), check.cwd]]
    inside = any(f"{path}/".startswith(f"{place}/") for path in paths for place in places)
    return inside or bool(matching(check.paths, paths))


def _narrowed(attempt: Attempt, check: Check, suspects: list[Yardstick]) -> Check | None:
    """The check for the changed test files alone, unless something that other tests share has changed."""
    earlier = attempt.check_runner.recall(check, attempt.before)
    selector = Selector.of(earlier, attempt.check_runner.workspace.root) if earlier else None
    paths = [one.path for one in suspects]
    if not selector or any(one.kind != "case" or one.change.added for one in suspects):
        return None
    reaches_out = any(_REACHES_OUT.search(attempt.lines[path].added_text) for path in paths)
    return None if reaches_out else selector.files(paths)


def _first_success(attempt: Attempt, check: Check, trees: list[str]) -> Outcome:
    outcomes = []
    for tree in trees:
        outcomes.append(attempt.check_runner.run(check, tree))
        if outcomes[-1].tests_pass:
            return outcomes[-1]
    return outcomes[0]


def _is_worse(attempt: Attempt, outcome: Outcome) -> bool:
    """Whether the old tests show a failure that the new ones hide."""
    if outcome.ok:
        return False
    now = attempt.check_runner.run(outcome.check, attempt.after)
    # Under a test that is meant to fail, the run as a whole may say nothing about the old ones.
    unexplained = attempt.may_stay_red and worsening(attempt.earlier(outcome.check), outcome)
    return bool(worsening(now, outcome) or unexplained)
