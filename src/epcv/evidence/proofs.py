"""Rule: the task's proofs, which go through the real entry point, pass now and did not pass before."""

from epcv.evidence.attempt import Attempt
from epcv.evidence.ruling import Ruling


def proofs(attempt: Attempt) -> Ruling:
    commands, bench = attempt.task.proof, attempt.bench
    if not commands:
        return Ruling("The task has no proof.")
    ruling = Ruling()
    for outcome in bench.prove(commands, attempt.after):
        ruling.say(f"{outcome}.")
        if not outcome.ok and attempt.may_stay_red:
            ruling.red = True
        elif not outcome.ok:
            ruling.fail(
                f"The proof failed: {outcome.name} {outcome.ending}. Users must be able to reach the feature this way.",
                outcome.output,
                task=attempt.task.id,
            )
    if ruling.failed or ruling.red or not attempt.changes or attempt.reopened:
        return ruling
    # A line that only prepares the next one always passes, so the proof is judged as a whole.
    if all(outcome.ok for outcome in bench.prove(commands, attempt.before)):
        ruling.warn("The proof passed before the work too, so it does not show that the work can be reached.")
    return ruling
