"""At a phase's end: the checks that its tasks did not run have lost no tests since the phase began."""

from collections.abc import Collection

from epcv.change.history import TASK_TRAILER
from epcv.change.plan import Task
from epcv.change.replies import ChangedTest, CoderReply
from epcv.change.state import RuleResult
from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.classify import Kind
from epcv.evidence.lost_tests import compare_counts
from epcv.workspace.git.commands import FileChange, Git


def compare_phase_counts(
    check_runner: CheckRunner, base: str | None, tasks: Collection[str], declared: Collection[str]
) -> list[RuleResult]:
    """Compare the counts of the deferred checks at HEAD with those before the first commit of these tasks.

    Call it after `CheckRunner.phase_end`. `declared` are the tests that any task has changed and declared.
    """
    git = check_runner.workspace.git
    end = check_runner.workspace.head_tree
    deferred = [check for check in check_runner.checks if check.counts and (check.when == "phase" or check.paths)]
    if not deferred or not base:
        return []
    start, changed_by_people = _read_history(git, base, tasks)
    if not start:
        return []

    # A new run has not seen the phase's start, and only a check that counts tests is worth running there.
    counting = [check for check in deferred if _has_reported(check_runner, check, [start, end])]
    allowed = []
    for change in git.changes(start, end):
        if change.path in changed_by_people or change.path in declared:
            allowed.append(change)

    phase = _as_one_attempt(check_runner, start, end, allowed)
    # One task may add a test that the next declares.
    added = [change.path for change in allowed if change.added]
    newer = [path for path in added if phase.classify(path) in (Kind.TEST, Kind.TEST_SETTING)]
    with check_runner.disk.holding(end):
        ruling = compare_counts(phase, counting, newer)
    if not ruling.note:
        return []
    return [ruling.result("test counts")]


def _has_reported(check_runner: CheckRunner, check: Check, trees: list[str]) -> bool:
    """Whether a check is known to have counted its tests on any of these trees."""
    outcomes = [check_runner.recall(check, tree) for tree in trees]
    return any(outcome and outcome.report for outcome in outcomes)


def _as_one_attempt(check_runner: CheckRunner, start: str, end: str, allowed: list[FileChange]) -> Attempt:
    """Return the whole phase as the work of one task, whose coder declared the `allowed` changes."""
    declared = [ChangedTest(path=change.path, reason="declared") for change in allowed]
    reply = CoderReply(status="done", summary="", changed_tests=declared)
    return Attempt(Task("", ""), reply, start, end, check_runner, protected=())


def _read_history(git: Git, base: str, tasks: Collection[str]) -> tuple[str, set[str]]:
    """Return the tree before the first commit of these tasks, and the files changed since by commits of no task."""
    layout = f"--format=%x01%P%x02%(trailers:key={TASK_TRAILER},valueonly)%x02"
    flags = ("--reverse", "--first-parent", "-m", "--name-only", "--no-renames", "-z")
    log = git.attempt("log", *flags, layout, "HEAD", f"^{base}", "--") or ""

    start = ""
    changed_by_people: set[str] = set()
    for commit in log.split("\x01")[1:]:
        parents, trailers, files = commit.split("\x02", 2)
        task_ids = set(trailers.split())
        if not start and parents and task_ids.intersection(tasks):
            start = git.tree_id(parents.split()[0])
        elif start and not task_ids:
            changed_by_people.update(name.lstrip("\n") for name in files.split("\0"))
    return start, changed_by_people
