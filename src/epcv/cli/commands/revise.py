"""`epcv revise`."""

from typing import Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.cli.answering import answer_gate


def revise(
    change: arg.ChangeName,
    note: arg.Note = "",
    complexity: arg.Level = None,
    replan: Annotated[bool, Option("--replan", help="At an escalation: plan the unfinished work again.")] = False,
) -> None:
    """Send it back with a note."""
    answer_gate(change, "replan" if replan else "revise", note, complexity=complexity)
