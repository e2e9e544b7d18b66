"""Rule: the user's pre-commit hook accepts the work."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.hook import run_hook
from epcv.evidence.messages import listing
from epcv.evidence.originals.hook_files import changed_hook_files
from epcv.evidence.originals.restore import earlier_forms, undeclared
from epcv.evidence.rerun import PreCommitHook, still_passes
from epcv.evidence.ruling import Ruling


def pre_commit(attempt: Attempt) -> Ruling:
    """Run the hook, and amend the work to what it reformats. If the task changed the hook, run the old one too."""
    ruling = _judge_hook(attempt)
    if not ruling.failed:
        _judge_earlier_hook(attempt, ruling)
    return ruling


def _judge_hook(attempt: Attempt) -> Ruling:
    check_runner = attempt.check_runner
    if not check_runner.hooks.has("pre-commit"):
        return Ruling("There is no pre-commit hook.", applies=False)
    if attempt.after == attempt.workspace.head_tree:
        return Ruling("There is nothing to commit.")

    run = run_hook(check_runner, attempt.after)
    ruling = Ruling(amended=run.tree)
    if rewritten := [change.path for change in attempt.git.changes(attempt.after, run.tree)]:
        ruling.say(f"The hook rewrote {listing(rewritten)}.")
    if run.result.ok:
        return ruling.say("The hook passed.")
    if attempt.may_stay_red and not all(outcome.ok for outcome in check_runner.judge(attempt.checks, run.tree)):
        # It may be running the tests that are meant to fail. It sees this work again before anything is committed.
        ruling.red = True
        return ruling.say("The hook refuses while the checks are red; it must pass before the commit.")
    return ruling.fail(f"The pre-commit hook {run.ending}. Fix what it reports.", run.result.stdout)


def _judge_earlier_hook(attempt: Attempt, ruling: Ruling) -> None:
    changed = changed_hook_files(attempt)
    if not changed:
        return
    ruling.warn(f"The pre-commit hook was changed: {listing(file.path for file in changed)}.")
    old_files = earlier_forms(undeclared(attempt, changed))
    if not old_files or ruling.red:
        return
    rerun = still_passes(attempt, PreCommitHook(), attempt.with_files(old_files, base=ruling.amended))
    if not rerun.passed:
        ruling.fail(
            f"With the earlier form of {listing(old_files)}, the pre-commit hook refuses the commit. "
            f"Fix what it reports. {attempt.how_to_declare(old_files)}",
            rerun.outcome.output,
        )
