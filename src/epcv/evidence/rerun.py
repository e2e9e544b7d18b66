"""Asking whether a check, a proof or the pre-commit hook still passes on a variant of the work.

The variant comes from `Attempt.with_files`: the new code with the old tests, say, or the new tests with the old code.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.hook import run_hook
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.checks.runner import CheckRunner


@dataclass(frozen=True)
class Proof:
    """A task's proof commands. They pass if each one does."""

    commands: Sequence[str]


class PreCommitHook:
    """The pre-commit hook that a tree has. A tree without one passes."""


@dataclass(frozen=True)
class Rerun:
    """The answer of `still_passes`. It is true if the command passed."""

    passed: bool
    outcome: Outcome
    """The run that passed, or else the first that failed."""

    def __bool__(self) -> bool:
        return self.passed


def still_passes(
    attempt: Attempt, command: Check | Proof | PreCommitHook, tree: str, *alternatives: str, afresh: bool = False
) -> Rerun:
    """Run `command` on `tree`, and then on each alternative until it passes on one.

    A check passes if its tests do: a part of the tests cannot be expected to meet a coverage threshold. With `afresh`,
    a check is run exactly once on each tree, without the cache and without the second chance that a flaky test gets.
    """
    failures = []
    for candidate in dict.fromkeys([tree, *alternatives]):
        rerun = _run(attempt.check_runner, command, candidate, afresh=afresh)
        if rerun.passed:
            return rerun
        failures.append(rerun)
    return failures[0]


def _run(check_runner: CheckRunner, command: Check | Proof | PreCommitHook, tree: str, *, afresh: bool) -> Rerun:
    if isinstance(command, PreCommitHook):
        return _run_hook(check_runner, tree)
    if isinstance(command, Proof):
        last = check_runner.prove(command.commands, tree)[-1]
        return Rerun(last.ok, last)
    run = check_runner.run_afresh if afresh else check_runner.run
    outcome = run(command, tree)
    return Rerun(outcome.tests_pass, outcome)


def _run_hook(check_runner: CheckRunner, tree: str) -> Rerun:
    hook = Check(run="pre-commit")
    # A tracked hook may be missing from this tree, and only the disk can tell.
    check_runner.disk.switch_to(tree)
    if not check_runner.hooks.has("pre-commit"):
        return Rerun(True, Outcome(hook, True, "does not exist"))
    run = run_hook(check_runner, tree)
    return Rerun(run.result.ok, Outcome(hook, run.result.ok, run.ending, run.result.stdout))
