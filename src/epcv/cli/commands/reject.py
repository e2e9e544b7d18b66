"""`epcv reject`."""

from epcv.cli import arguments as arg
from epcv.cli.answering import answer_gate


def reject(change: arg.ChangeName, note: arg.Note = "") -> None:
    """Turn it down. Nothing more is done."""
    answer_gate(change, "reject", note)
