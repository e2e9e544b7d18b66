"""Rule: new tests should fail without the new code."""

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.checks.selection import Selector
from epcv.evidence.messages import listing
from epcv.evidence.mutation.mutants import with_old_bodies
from epcv.evidence.mutation.trials import Trials, Verdict
from epcv.evidence.rerun import still_passes
from epcv.evidence.ruling import Ruling
from epcv.evidence.syntax.changes import ChangedFile, Changes, read_changes
from epcv.evidence.syntax.language import Role

_KEEPS_BEHAVIOUR = ("test", "refactor", "perf")


def new_tests(attempt: Attempt) -> Ruling:
    """Run the files that gained tests against the old code. If they pass although code changed, that is a concern."""
    if attempt.merges:
        return Ruling("The tests of a merge come from its two sides.", applies=False)
    changes = read_changes(attempt)
    extended = [file.path for file in changes.files if _gained_cases(attempt, file)]
    grown = [path for path in attempt.paths if attempt.is_test(path) and attempt.lines[path].added] or extended
    if not grown:
        return Ruling("No file of tests gained a line.", applies=False)
    outcomes = [attempt.check_runner.run(check, attempt.after) for check in attempt.checks]
    paths = _with_new_tests(attempt, grown, outcomes)
    if not paths and _changes_behaviour(changes):
        paths = extended
    if not paths:
        return Ruling(f"No new test was found in {listing(grown)}, and no check counts more tests.", applies=False)
    if attempt.task.test_first and outcomes and all(outcome.ok for outcome in outcomes):
        return Ruling().warn("The new tests were meant to fail until their code exists, but they pass already.")
    test_files = {change.path: change.entry for change in attempt.changes if attempt.belongs_to_tests(change.path)}
    if len(test_files) == len(attempt.changes) or attempt.task.commit_type in _KEEPS_BEHAVIOUR:
        return Ruling("The task adds tests of behaviour that exists already.", applies=False)

    old_code = attempt.with_files(test_files, base=attempt.before)
    passed = _pass_by_themselves(attempt, outcomes, paths, old_code)
    # They may have failed only for want of a new name, or stand in the source file itself.
    if passed is None or (not passed and _adds_names(changes)):
        passed = _pass_with_old_bodies(attempt, changes, otherwise=passed)
    if passed is None:
        return Ruling().not_examined(
            "No check can run the new tests by themselves, so they were not tried without the new code."
        )
    if not passed:
        return Ruling(f"The new tests in {listing(paths)} fail without the new code, as they should.")
    message = f"The new tests in {listing(paths)} pass without the new code too."
    if not _changes_behaviour(changes):
        return Ruling().warn(message)
    advice = "Add one that fails on the old code, unless the code is meant to behave as before."
    return Ruling().concern(paths[0], _first_test_line(attempt, changes, paths[0]), f"{message} {advice}")


def _pass_by_themselves(attempt: Attempt, outcomes: list[Outcome], paths: list[str], tree: str) -> bool | None:
    """Return whether these test files pass in a tree, or None if no check can tell."""
    for outcome in outcomes:
        check = _only_for(attempt, outcome, paths)
        if not check:
            continue
        rerun = still_passes(attempt, check, tree, afresh=True)
        if not rerun.passed:
            return False
        if rerun.outcome.report and rerun.outcome.report.passed:
            return True
    return None


def _pass_with_old_bodies(attempt: Attempt, changes: Changes, otherwise: bool | None) -> bool | None:
    """Return whether the tests pass when the changed functions do what they did before, if that can be tried."""
    mutant = with_old_bodies(changes)
    if not mutant or not attempt.settings.mutation:
        return otherwise
    trials = Trials(attempt)
    if not trials.can_try(mutant.source):
        return otherwise
    verdict = trials.judge(mutant)
    trials.finish()
    if verdict in (Verdict.DID_NOT_BUILD, Verdict.NO_TIME):
        return otherwise
    return verdict is Verdict.SURVIVED


def _gained_cases(attempt: Attempt, file: ChangedFile) -> bool:
    """Whether a file gained tests, or its tests gained assertions or rows and lost nothing."""
    if len(file.new.find(Role.TEST)) > len(file.old.find(Role.TEST)):
        return bool(file.in_tests(Role.TEST))
    if attempt.lines[file.path].removed:
        return False
    return bool(file.in_tests(Role.ASSERTION) or file.in_tests(Role.TABLE))


def _changes_behaviour(changes: Changes) -> bool:
    """Whether a function's body or a named value of the product is new or changed."""
    if changes.functions:
        return True
    bindings = [(file, node) for file in changes.files for node in file.in_product(Role.BINDING)]
    return any(not changes.existed(Role.BINDING, file.new, node) for file, node in bindings)


def _adds_names(changes: Changes) -> bool:
    """Whether the product gained a named value outside its functions."""
    bindings = [(file, node) for file in changes.files for node in file.in_product(Role.BINDING)]
    return any(not file.new.around(Role.FUNCTION, node) for file, node in bindings)


def _first_test_line(attempt: Attempt, changes: Changes, path: str) -> int:
    tests = [test for file in changes.files if file.path == path for test in file.in_tests(Role.TEST)]
    if not tests:
        return attempt.first_changed_line(path)
    return tests[0].line


def _with_new_tests(attempt: Attempt, grown: list[str], outcomes: list[Outcome]) -> list[str]:
    """Return those of the `grown` files that define more tests, or all if only a check's count shows more."""
    if sum(attempt.tests_gained(path) for path in attempt.paths if attempt.is_test(path)) > 0:
        return [path for path in grown if attempt.tests_gained(path) > 0]
    # A row that is added to a table of cases defines no test.
    for outcome in outcomes:
        earlier = attempt.earlier_if_known(outcome.check)
        if earlier and earlier.report and outcome.report and outcome.report.ran > earlier.report.ran:
            return grown
    return []


def _only_for(attempt: Attempt, outcome: Outcome, paths: list[str]) -> Check | None:
    """Return a green check narrowed to these test files, if it can be."""
    if not outcome.ok:
        return None
    selector = Selector.of(outcome, attempt.workspace.root)
    if not selector:
        return None
    return selector.files(paths)
