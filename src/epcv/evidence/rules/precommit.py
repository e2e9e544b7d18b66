"""Rule: the user's pre-commit hook accepts the work."""

from pathlib import Path

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.disk import new_entry
from epcv.evidence.checks.outcome import listing
from epcv.evidence.originals.hook_files import changed_hook_files
from epcv.evidence.ruling import Ruling
from epcv.workspace.process.runner import Result


def pre_commit(attempt: Attempt) -> Ruling:
    ruling = _as_it_is(attempt)
    changed = [] if ruling.failed else changed_hook_files(attempt)
    if not changed:
        return ruling
    ruling.warn(f"The pre-commit hook was changed: {listing([one.path for one in changed])}.")
    earlier = {one.path: one.earlier for one in changed if one.path not in attempt.excused}
    if not earlier or ruling.red:
        return ruling
    tree = attempt.git.graft(ruling.amended or attempt.after, earlier)
    attempt.check_runner.disk.show(tree)
    if attempt.check_runner.hooks.has("pre-commit") and not (result := _run_twice(attempt, tree)[0]).ok:
        ruling.fail(
            f"With the earlier form of {listing(list(earlier))}, the pre-commit hook refuses the commit. "
            f"Mend what it reports. {attempt.how_to_excuse(earlier)}",
            result.stdout,
        )
    return ruling


def _as_it_is(attempt: Attempt) -> Ruling:
    check_runner = attempt.check_runner
    if not check_runner.hooks.has("pre-commit"):
        return Ruling("There is no pre-commit hook.", applies=False)
    if attempt.after == check_runner.workspace.head_tree:
        return Ruling("There is nothing to commit.")
    result, tree = _run_twice(attempt, attempt.after)

    ruling = Ruling(amended=tree)
    if rewritten := [change.path for change in attempt.git.changes(attempt.after, tree)]:
        ruling.say(f"The hook rewrote {listing(rewritten)}.")
    if result.ok:
        return ruling.say("The hook passed.")
    if attempt.may_stay_red and not all(outcome.ok for outcome in check_runner.judge(attempt.checks, tree)):
        # It may be running the tests that are meant to fail. It sees this work again before anything is committed.
        ruling.red = True
        return ruling.say("The hook refuses while the checks are red; it must pass before the commit.")
    ending = "timed out" if result.timed_out else "refused the commit"
    return ruling.fail(f"The pre-commit hook {ending}. Mend what it reports.", result.stdout)


def _run_twice(attempt: Attempt, tree: str) -> tuple[Result, str]:
    """A hook that reformats and refuses gets one more go."""
    result, left = _run(attempt, tree)
    return _run(attempt, left) if not result.ok and not result.timed_out and left != tree else (result, left)


def _run(attempt: Attempt, tree: str) -> tuple[Result, str]:
    """The hook's result, and `tree` with what the hook staged or did to the files being committed."""
    check_runner, git = attempt.check_runner, attempt.git
    check_runner.disk.show(tree)
    check_runner.on_activity("Running the pre-commit hook")
    with (
        check_runner.memory.turn(
            alone=check_runner.has_exclusive_checks, while_waiting=check_runner.runner.raise_if_interrupted
        ),
        check_runner.workspace.snapshots.staged() as env,
    ):
        check_runner.disk.use()
        result = check_runner.hooks.run("pre-commit", env=env, scratch=Path(env["GIT_INDEX_FILE"]).parent)
        code, written, _ = git.execute("write-tree", env=env)
    _, on_disk = check_runner.disk.tidy()
    staged = [] if code else git.changes(tree, written.decode().strip())
    if not staged and not on_disk:
        return result, tree
    committed = {change.path for change in git.changes(check_runner.workspace.head_tree, tree)}
    kept = [*staged, *(change for change in on_disk if change.path in committed)]
    return result, git.graft(tree, {c.path: new_entry(c) for c in kept if not check_runner.workspace.omits(c.path)})
