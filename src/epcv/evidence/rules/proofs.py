"""Rule: the task's proofs, which go through the real entry point, pass now and did not pass before."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import listing
from epcv.evidence.originals.proof_scripts import changed_proof_scripts
from epcv.evidence.rules.generated_files import stamp_of, stamps
from epcv.evidence.ruling import Ruling


def proofs(attempt: Attempt) -> Ruling:
    commands, check_runner = attempt.task.proof, attempt.check_runner
    if not commands:
        return Ruling("The task has no proof.")
    ruling, unwritten = Ruling(), stamps(attempt)
    for outcome in check_runner.prove(commands, attempt.after):
        ruling.say(f"{outcome}.")
        if not outcome.ok and attempt.may_stay_red:
            ruling.red = True
        elif not outcome.ok:
            ruling.fail(
                f"The proof failed: {outcome.name} {outcome.ending}. Users must be able to reach the feature this way.",
                outcome.output,
                task=attempt.task.id,
            )
    if written := [path for path, stamp in unwritten.items() if stamp != stamp_of(attempt, path)]:
        ruling.warn(f"The proof writes {listing(written)}, which the commit adds although the task does not list it.")
    if not ruling.failed:
        _judge_scripts(attempt, ruling)
    if ruling.failed or ruling.red or not attempt.changes or attempt.reopened:
        return ruling
    # A line that only prepares the next one always passes, so the proof is judged as a whole.
    if all(outcome.ok for outcome in check_runner.prove(commands, attempt.before)):
        ruling.warn("The proof passed before the work too, so it does not show that the work can be reached.")
    return ruling


def _judge_scripts(attempt: Attempt, ruling: Ruling) -> None:
    if not (changed := changed_proof_scripts(attempt)):
        return
    ruling.warn(f"A script that the proof runs was changed: {listing([one.path for one in changed])}.")
    earlier = {one.path: one.earlier for one in changed if one.path not in attempt.excused}
    if not earlier or ruling.red:
        return
    last = attempt.check_runner.prove(attempt.task.proof, attempt.git.graft(attempt.after, earlier))[-1]
    if not last.ok:
        ruling.fail(
            f"With the earlier form of {listing(list(earlier))}, the proof {last.name} {last.ending}. "
            f"Make the code pass it as it was. {attempt.how_to_excuse(earlier)}",
            last.output,
            task=attempt.task.id,
        )
