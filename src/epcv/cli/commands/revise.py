"""`epcv revise`."""

from typing import Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.cli.answering import answer_gate
from epcv.errors import Refused


def revise(
    change: arg.ChangeName,
    note: arg.Note = "",
    complexity: arg.Level = None,
    replan: Annotated[bool, Option("--replan", help="At an escalation: plan the unfinished work again.")] = False,
    full: Annotated[bool, Option("--full", help="At a quick change's plan: explore it, and use both gates.")] = False,
) -> None:
    """Send it back with a note."""
    if replan and full:
        raise Refused("--replan is for an escalation, and --full for a quick change's plan. Give one of them.")
    if replan:
        answer_gate(change, "replan", note, complexity=complexity)
    elif full:
        answer_gate(change, "full", note, complexity=complexity)
    else:
        answer_gate(change, "revise", note, complexity=complexity)
