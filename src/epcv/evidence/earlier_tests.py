"""Rule: the tests as they were before the task pass against the new code."""

import re
from collections.abc import Iterator

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.comparison import worsening
from epcv.evidence.outcome import Outcome, listing
from epcv.evidence.patterns import matching
from epcv.evidence.ruling import Ruling
from epcv.evidence.selection import Selector
from epcv.evidence.wiring import wiring_of
from epcv.evidence.yardsticks import Yardstick, changed_yardsticks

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
_SILENCES = re.compile(
    r"pytest_(runtest_\w+|collection_modifyitems|ignore_collect|sessionfinish|pyfunc_call)|collect_ignore|load_tests"
    r"|--(ignore|deselect|co\b)|\s-k\s|testpaths|python_(files|functions)|testPathIgnorePatterns|testMatch|\bexclude\b"
    r"|\b(_?exit|Exit)\(|TestCase\.\w+ *=|^(sitecustomize|usercustomize|pytest|unittest)(\.py$|/)",
    re.MULTILINE,
)


def earlier_tests(attempt: Attempt) -> Ruling:
    yardsticks = changed_yardsticks(attempt)
    suspects = [one for one in yardsticks if one.path not in attempt.excused and _could_weaken(attempt, one)]
    if not suspects:
        return Ruling("No existing test, fixture or test setting changed, beyond snapshots and what was declared.")
    paths = [one.path for one in suspects]
    ruling = Ruling(f"The earlier form of {listing(paths, 10)} was run against the new code.")
    trees = list(dict.fromkeys(_earlier_trees(attempt, yardsticks)))
    for check in _testing_checks(attempt, suspects):
        narrow = _narrowed(attempt, check, suspects)
        outcome = _first_success(attempt, narrow, trees) if narrow else None
        # These files may never run in this check, or not by themselves. Only the check itself can convict.
        if not (outcome and outcome.ok and outcome.report and outcome.report.ran):
            outcome = _first_success(attempt, check, trees)
        if not _holds(attempt, outcome, paths, ruling):
            return ruling
    # What decides which tests run, and whether they count, could also hide the failure of a new one.
    for check in attempt.bench.checks:
        if gates := _gates(attempt, check, suspects):
            tree = attempt.git.graft(attempt.after, {one.path: one.earlier for one in gates})
            if not _holds(attempt, attempt.bench.run(check, tree), [one.path for one in gates], ruling):
                break
    return ruling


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


def _gates(attempt: Attempt, check: Check, suspects: list[Yardstick]) -> list[Yardstick]:
    """The changed scripts that this check goes through, and changed settings of the kinds that silence tests."""
    settings = [one for one in suspects if one.kind == "setup"]
    if not settings or _had_no_tests(attempt, check, settings):
        return []
    wiring = wiring_of(attempt, [check])
    tests_now = check in attempt.checks and not _only_lints(attempt, check)
    return [
        one
        for one in settings
        if one.path in wiring.scripts | wiring.manifests
        or (tests_now and _SILENCES.search(f"{one.path}\n{attempt.lines[one.path].added_text}"))
    ]


def _had_no_tests(attempt: Attempt, check: Check, suspects: list[Yardstick]) -> bool:
    """Setting up a project's first tests weakens none."""
    earlier, now = (attempt.bench.recall(check, tree) for tree in (attempt.before, attempt.after))
    if not earlier or earlier.ok or (earlier.report and earlier.report.ran):
        return False
    runs_tests = now and now.report and now.report.ran
    return all(one.change.added or (one.kind == "setup" and runs_tests) for one in suspects)


def _only_lints(attempt: Attempt, check: Check) -> bool:
    earlier = attempt.bench.recall(check, attempt.before)
    return bool(not (earlier and earlier.report) and _LINTER.search(check.run) and not _TESTS.search(check.run))


def _could_weaken(attempt: Attempt, yardstick: Yardstick) -> bool:
    if yardstick.kind == "snapshot":
        return False
    if not yardstick.change.added or yardstick.kind == "setup":
        return True
    return yardstick.kind == "case" and bool(_REACHES_OUT.search(attempt.lines[yardstick.path].added_text))


def _earlier_trees(attempt: Attempt, yardsticks: list[Yardstick]) -> Iterator[str]:
    """New code with old tests. Old and new files need not fit together, so any one of these trees may pass."""
    old = {one.path: one.earlier for one in yardsticks if one.path not in attempt.excused and one.kind != "snapshot"}
    yield attempt.git.graft(attempt.after, old)
    # A declared test may need a new fixture.
    without = {one.path: None for one in yardsticks if one.path in attempt.excused and one.kind == "case"}
    old |= {path: None for path in without if not path.endswith(".rs")}
    yield attempt.git.graft(attempt.after, old)
    # A renamed test looks for its snapshot under the old name.
    snapshots = {one.path: one.earlier for one in yardsticks if one.kind == "snapshot"}
    yield attempt.git.graft(attempt.after, old | snapshots)


def _testing_checks(attempt: Attempt, suspects: list[Yardstick]) -> list[Check]:
    """The checks that may run these files. A slow one that waits for the phase's end joins only if it must."""
    paths = [one.path for one in suspects]
    testing = [
        check
        for check in attempt.bench.checks
        if attempt.concerns(check) and not _only_lints(attempt, check) and not _had_no_tests(attempt, check, suspects)
    ]
    now = [check for check in testing if check.when == "task"]
    later = [check for check in testing if check.when == "phase" and (not now or _is_about(check, paths))]
    return attempt.bench.memory.quickest_first(now + later)


def _is_about(check: Check, paths: list[str]) -> bool:
    places = [word.removeprefix("./").rstrip("/") for word in [*check.run.split(), check.cwd]]
    inside = any(f"{path}/".startswith(f"{place}/") for path in paths for place in places)
    return inside or bool(matching(check.paths, paths))


def _narrowed(attempt: Attempt, check: Check, suspects: list[Yardstick]) -> Check | None:
    """The check for the changed test files alone, unless something that other tests share has changed."""
    earlier = attempt.bench.recall(check, attempt.before)
    selector = Selector.of(earlier, attempt.bench.workspace.root) if earlier else None
    paths = [one.path for one in suspects]
    if not selector or any(one.kind != "case" or one.change.added for one in suspects):
        return None
    reaches_out = any(_REACHES_OUT.search(attempt.lines[path].added_text) for path in paths)
    return None if reaches_out else selector.files(paths)


def _first_success(attempt: Attempt, check: Check, trees: list[str]) -> Outcome:
    outcomes = []
    for tree in trees:
        outcomes.append(attempt.bench.run(check, tree))
        if outcomes[-1].ok:
            return outcomes[-1]
    return outcomes[0]


def _is_worse(attempt: Attempt, outcome: Outcome) -> bool:
    """Whether the old tests show a failure that the new ones hide."""
    if outcome.ok:
        return False
    now = attempt.bench.run(outcome.check, attempt.after)
    # Under a test that is meant to fail, the run as a whole may say nothing about the old ones.
    unexplained = attempt.may_stay_red and worsening(attempt.earlier(outcome.check), outcome)
    return bool(worsening(now, outcome) or unexplained)
