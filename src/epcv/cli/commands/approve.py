"""`epcv approve`."""

from epcv.cli import arguments as arg
from epcv.cli.answering import answer_gate


def approve(
    change: arg.ChangeName, note: arg.Note = "", answers: arg.Answers = None, complexity: arg.Level = None
) -> None:
    """Approve what the gate shows, as the files read now. At an interview, take the suggested answers."""
    answer_gate(change, "approve", note, answers, complexity)
