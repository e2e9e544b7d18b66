"""Rule: the tests notice when a new or changed function is emptied. Small mutants that survive are only notes."""

from itertools import zip_longest

from epcv.evidence.attempt import Attempt
from epcv.evidence.messages import listing
from epcv.evidence.mutation.mutants import Function, Mutant, changed_functions
from epcv.evidence.mutation.trials import Trials, Verdict
from epcv.evidence.ruling import Ruling
from epcv.evidence.syntax.changes import read_changes
from epcv.paths import matches
from epcv.text import one_line

_MOST_SMALL_MUTANTS = 4


def mutation(attempt: Attempt) -> Ruling:
    """Empty each changed function and run its tests. Then try a few small mutants of the functions that they need."""
    if not attempt.settings.mutation:
        return Ruling("It is turned off.", applies=False)
    changes = read_changes(attempt)
    excused = attempt.settings.allow.untested_functions
    functions = [function for function in changed_functions(changes) if not matches(excused, function.file.path)]
    ruling = Ruling()
    changes.admit_gaps(ruling)
    if not functions:
        ruling.applies = False
        return ruling.say("No function is new or changed.")

    trials = Trials(attempt)
    unreachable = [function for function in functions if not trials.can_try(function.file.new)]
    if unreachable:
        ruling.not_examined(f"Not emptied, because no green check counts tests of their code: {_names(unreachable)}.")
    tested = _empty_each([function for function in functions if function not in unreachable], trials, ruling)
    called = [function for function in tested if function.is_new and function.name in changes.called_by_tests]
    _pass_through_each(called, trials, ruling)
    _try_small_mutants(tested, trials, ruling)
    trials.finish()
    return ruling


def _empty_each(functions: list[Function], trials: Trials, ruling: Ruling) -> list[Function]:
    """Raise a concern for each function that the tests do without. Return those that they need."""
    by_verdict: dict[Verdict, list[Function]] = {verdict: [] for verdict in Verdict}
    for function in functions:
        if not any(outer.holds(function) for outer in by_verdict[Verdict.SURVIVED]):
            by_verdict[_when_emptied(function, trials)].append(function)

    for function in by_verdict[Verdict.SURVIVED]:
        ruling.concern(
            function.file.path,
            function.line,
            f"The tests still pass when `{function.name}` is emptied, and returns nothing or an empty value. "
            "Add one that checks what it does.",
        )
    if caught := by_verdict[Verdict.CAUGHT]:
        ruling.say(f"The tests fail when these are emptied: {_names(caught)}.")
    if unbuilt := by_verdict[Verdict.DID_NOT_BUILD]:
        ruling.not_examined(f"Once emptied, these did not get as far as the tests: {_names(unbuilt)}.")
    if late := by_verdict[Verdict.NO_TIME]:
        ruling.not_examined(f"Not emptied within `mutation_seconds` ({trials.budget:.0f}): {_names(late)}.")
    return caught


def _pass_through_each(functions: list[Function], trials: Trials, ruling: Ruling) -> None:
    """Raise a concern for each function whose tests are content with getting their input back."""
    for function in functions:
        mutant = function.passing_through()
        if mutant and trials.judge(mutant) is Verdict.SURVIVED:
            ruling.concern(
                function.file.path,
                function.line,
                f"The tests still pass when `{function.name}` returns its first argument unchanged. "
                "Add one that checks what it does.",
            )


def _when_emptied(function: Function, trials: Trials) -> Verdict:
    for mutant in function.emptied():
        verdict = trials.judge(mutant)
        if verdict is Verdict.CRASHED:
            return _when_blanked(function, trials)
        if verdict is not Verdict.DID_NOT_BUILD:
            return verdict
    return Verdict.DID_NOT_BUILD


def _when_blanked(function: Function, trials: Trials) -> Verdict:
    """See whether the tests need the function's result, or only some value of its type."""
    mutant = function.blanked()
    if mutant and trials.judge(mutant) is Verdict.SURVIVED:
        return Verdict.SURVIVED
    return Verdict.CAUGHT


def _try_small_mutants(functions: list[Function], trials: Trials, ruling: Ruling) -> None:
    mutants = _spread_over(functions)
    verdicts = []
    for mutant in mutants[:_MOST_SMALL_MUTANTS]:
        verdict = trials.judge(mutant)
        verdicts.append(verdict)
        if verdict is Verdict.SURVIVED:
            old = one_line(mutant.source.original(mutant.node), 60)
            new = one_line(mutant.replacement, 60)
            ruling.point_out(mutant.source.path, mutant.node.line, f"No test notices when `{old}` becomes `{new}`.")
    if mutants:
        caught = verdicts.count(Verdict.CAUGHT) + verdicts.count(Verdict.CRASHED)
        survived = verdicts.count(Verdict.SURVIVED)
        others = len(mutants) - caught - survived
        ruling.say(f"Small mutants: {caught} caught, {survived} survived, {others} not tried or not built.")


def _spread_over(functions: list[Function]) -> list[Mutant]:
    """Return the first mutant of each function, then the second of each, and so on."""
    rounds = zip_longest(*(function.small_mutants() for function in functions))
    # A nested function's mutants are its outer one's too.
    return list(dict.fromkeys(mutant for mutants in rounds for mutant in mutants if mutant))


def _names(functions: list[Function]) -> str:
    return listing((f"`{function.name}`" for function in functions), 10)
