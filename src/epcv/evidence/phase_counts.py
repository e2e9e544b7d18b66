"""At a phase's end: the checks that tasks did not run have lost no tests since the phase began."""

from collections.abc import Collection, Iterable

from epcv.change.history import TASK_TRAILER
from epcv.change.plan import Task
from epcv.change.replies import ChangedTest, CoderReply
from epcv.change.state import RuleResult
from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.runner import CheckRunner
from epcv.evidence.rules.counts import compare_counts
from epcv.evidence.rules.deleted_tests import DECLARED
from epcv.workspace.git.commands import Git
from epcv.workspace.masking import mask


def phase_counts(
    check_runner: CheckRunner, base: str | None, tasks: Collection[str], warnings: Iterable[str]
) -> list[RuleResult]:
    """For the head, after `Bench.phase_end`. `warnings` are the rules' on all tasks: they name what was declared."""
    git, tree = check_runner.workspace.git, check_runner.workspace.head_tree
    deferred = [check for check in check_runner.checks if check.counts and (check.when == "phase" or check.paths)]
    if not deferred or not base:
        return []
    start, by_people = _history(git, base, tasks)
    if not start:
        return []
    # A new run has not seen the phase's start, and only a check that counts is worth running there.
    known = {check.run: (check_runner.recall(check, start), check_runner.recall(check, tree)) for check in deferred}
    counted = [check for check in deferred if any(outcome and outcome.report for outcome in known[check.run])]
    said = "\n".join(warnings)
    excused = [c for c in git.changes(start, tree) if c.path in by_people or _is_declared(c.path, said)]
    declared = [ChangedTest(path=change.path, reason="declared") for change in excused]
    whole = Attempt(
        Task("", ""), CoderReply(status="done", summary="", changed_tests=declared), start, tree, check_runner, ()
    )
    # One task may add a test that the next declares.
    newer = [change.path for change in excused if change.added and whole.kind(change.path) in ("case", "setup")]
    with check_runner.disk.holding(tree):
        ruling = compare_counts(whole, counted, newer)
    return [ruling.result("test counts")] if ruling.note else []


def _is_declared(path: str, warnings: str) -> bool:
    # The warnings were masked when they were stored, so the text to find in them is masked too.
    return mask(f"{DECLARED}{path} (") in warnings


def _history(git: Git, base: str, tasks: Collection[str]) -> tuple[str, set[str]]:
    """The tree before the first commit of these tasks, and the files changed since by commits of no task."""
    layout = f"--format=%x01%P%x02%(trailers:key={TASK_TRAILER},valueonly)%x02"
    flags = ("--reverse", "--first-parent", "-m", "--name-only", "--no-renames", "-z")
    log = git.attempt("log", *flags, layout, "HEAD", f"^{base}", "--") or ""
    start, by_people = "", set[str]()
    for entry in log.split("\x01")[1:]:
        parents, ids, files = entry.split("\x02", 2)
        if not start and parents and set(ids.split()) & set(tasks):
            start = git.tree_id(parents.split()[0])
        elif start and not ids.strip():
            by_people.update(name.lstrip("\n") for name in files.split("\0"))
    return start, by_people
