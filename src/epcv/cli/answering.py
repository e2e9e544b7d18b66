"""Answering a change's open gate from a command, whether the run is here or on a worker."""

from pathlib import Path
from typing import TYPE_CHECKING

from epcv.cli.output import say, warn

if TYPE_CHECKING:
    from epcv.change.replies import Complexity
    from epcv.change.state import Decision


def answer_gate(
    text: str, decision: "Decision", note: str, answers: Path | None = None, complexity: "Complexity | None" = None
) -> None:
    """Answer the gate of the change that `text` names, and say what happens next."""
    from epcv.change.state import Answer, Gate
    from epcv.cli import submit
    from epcv.cli.choosing import is_running
    from epcv.run import steering
    from epcv.run.gates.answers import person
    from epcv.run.lookup.locate import find_change

    change = find_change(text, Path.cwd())
    reached_a_worker = False

    def deliver(gate: Gate, answer: Answer) -> None:
        nonlocal reached_a_worker
        if submit.deliver(change, gate, answer):
            reached_a_worker = True

    answer = Answer(decision=decision, note=note, complexity=complexity, by=person(change.git))
    say(steering.answer_gate(change, answer, answers, warn, deliver))

    if reached_a_worker:
        say("A worker goes on with it.")
    elif decision != "reject" and not is_running(change):
        detach = " --detach" if submit.is_pooled(change) else ""
        say(f"Nothing is running it. Go on with: epcv run {change.name}{detach}")
