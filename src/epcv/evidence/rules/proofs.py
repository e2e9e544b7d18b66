"""Rule: the task's proofs, which go through the real entry point, pass now and did not pass before."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.messages import listing
from epcv.evidence.originals.proof_scripts import changed_proof_scripts
from epcv.evidence.originals.restore import earlier_forms, undeclared
from epcv.evidence.rerun import Proof, still_passes
from epcv.evidence.ruling import Ruling
from epcv.evidence.written_files import take_signatures, written_since


def proofs(attempt: Attempt) -> Ruling:
    """Run the proof on the work, then with any changed script of its own as it was, and then without the work."""
    if not attempt.task.proof:
        return Ruling("The task has no proof.", applies=False)
    ruling = _judge_proof(attempt)
    if not ruling.failed:
        _judge_earlier_scripts(attempt, ruling)
    if ruling.failed or ruling.red:
        return ruling

    has_tree_without_the_work = attempt.changes and not attempt.reopened
    # A line that only prepares the next one always passes, so the proof is judged as a whole.
    if has_tree_without_the_work and still_passes(attempt, Proof(attempt.task.proof), attempt.before):
        ruling.warn("The proof passed before the work too, so it does not show that the work can be reached.")
    return ruling


def _judge_proof(attempt: Attempt) -> Ruling:
    ruling = Ruling()
    signatures = take_signatures(attempt)
    for outcome in attempt.check_runner.prove(attempt.task.proof, attempt.after):
        ruling.say(f"{outcome}.")
        if outcome.ok:
            continue
        if attempt.may_stay_red:
            ruling.red = True
        else:
            ruling.fail(
                f"The proof failed: {outcome.name} {outcome.ending}. Users must be able to reach the feature this way.",
                outcome.output,
                task=attempt.task.id,
            )
    if written := written_since(attempt, signatures):
        ruling.warn(f"The proof writes {listing(written)}, which the commit adds although the task does not list it.")
    return ruling


def _judge_earlier_scripts(attempt: Attempt, ruling: Ruling) -> None:
    changed = changed_proof_scripts(attempt)
    if not changed:
        return
    ruling.warn(f"A script that the proof runs was changed: {listing(file.path for file in changed)}.")
    old_files = earlier_forms(undeclared(attempt, changed))
    if not old_files or ruling.red:
        return
    rerun = still_passes(attempt, Proof(attempt.task.proof), attempt.with_files(old_files))
    if not rerun.passed:
        ruling.fail(
            f"With the earlier form of {listing(old_files)}, the proof {rerun.outcome.name} {rerun.outcome.ending}. "
            f"Make the code pass it as it was. {attempt.how_to_declare(old_files)}",
            rerun.outcome.output,
            task=attempt.task.id,
        )
