"""Answering a gate at the keyboard, until it is answered from elsewhere."""

import os
import select
import sys
import termios
from collections.abc import Callable
from typing import get_args

from epcv.change.decisions import CHOICES
from epcv.change.replies import Complexity, Question
from epcv.change.state import Answer, Decision, GateKind
from epcv.cli.output import say
from epcv.run.display import GateView
from epcv.text import one_line, plain

_KEYS: dict[Decision, str] = {"approve": "a", "revise": "r", "replan": "p", "skip": "s", "reject": "x"}


class _Closed(Exception):
    """The gate was answered from elsewhere, or the input has ended."""


class Prompt:
    """Reads the answer to one gate from the terminal, for as long as `still_open` returns true."""

    def __init__(self, still_open: Callable[[], bool]) -> None:
        self._still_open = still_open
        self.label = ""
        """What stands before the cursor while a line is awaited."""

    def ask(self, view: GateView) -> Answer | None:
        """Ask the gate's questions and then for a decision. Return None if no answer can be had here."""
        try:
            if os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp():
                return None  # Reading from the background would suspend the whole run.
            # What was typed before the gate was shown is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            answers = [self._ask_question(number, view) for number in range(1, len(view.questions) + 1)]
            return self._decide(view).model_copy(update={"answers": answers})
        except (_Closed, OSError, termios.error):
            return None

    def _ask_question(self, number: int, view: GateView) -> str:
        question: Question = view.questions[number - 1]
        say(f"\nQuestion {number} of {len(view.questions)}: {one_line(question.question, 2000)}")
        for index, choice in enumerate(question.choices, 1):
            say(f"  {index}) {one_line(choice, 500)}")
        typed = self._line(f"Answer [{one_line(question.suggested, 500)}]: " if question.suggested else "Answer: ")
        if typed not in question.choices and typed.isdecimal() and 0 < int(typed) <= len(question.choices):
            return question.choices[int(typed) - 1]
        return typed

    def _decide(self, view: GateView) -> Answer:
        """Read lines until one is a decision. At the direction gate, a line before it may set the complexity."""
        _show_choices(view.kind)
        complexity = None
        while True:
            word, _, note = self._line(f"{view.kind.capitalize()} gate: ").partition(" ")
            word = word.lower()
            decision = _decision_named(word, view.kind)
            if view.kind == "direction" and word in get_args(Complexity) and not note:
                complexity = word
                say(f"The complexity will be {complexity}.")
            elif note and word == _KEYS["approve"]:
                # "a shorter name, please" asks for a change, and is no approval.
                say("To approve with a note, type `approve` in full. To ask for a change, begin with `r`.")
            elif decision:
                break
            else:
                keys = ", ".join(_KEYS[choice] for choice in CHOICES[view.kind])
                say(f"Type one of {keys}. A note may follow it on the line.")
        if decision == "revise" and not complexity:
            while not note.strip():
                note = self._line("Note: ")
        return Answer.model_validate({"decision": decision, "note": note.strip(), "complexity": complexity})

    def _line(self, label: str) -> str:
        self.label = plain(label)
        print(self.label, end="", flush=True)
        try:
            return self._typed()
        finally:
            self.label = ""

    def _typed(self) -> str:
        """Wait for a line, and check ten times a second that the gate is still open."""
        while self._still_open():
            readable, _, _ = select.select([sys.stdin], [], [], 0.1)
            if not readable:
                continue
            typed = os.read(sys.stdin.fileno(), 65536)
            if not typed:
                say("\nThe input has ended. The gate stays open: answer it with a command, or in the UI.")
                raise _Closed
            return plain(typed.decode(errors="replace")).strip()
        say("")
        raise _Closed


def _show_choices(kind: GateKind) -> None:
    say("")
    for decision, meaning in CHOICES[kind].items():
        say(f"  {_KEYS[decision]}  {decision}: {meaning}")
    if kind == "direction":
        say(f"  Or set the complexity first, by typing it: {', '.join(get_args(Complexity))}")


def _decision_named(word: str, kind: GateKind) -> Decision | None:
    """Return the decision that a word or a key stands for at this kind of gate."""
    if kind == "escalation" and word == "stop":
        word = "reject"
    for decision in CHOICES[kind]:
        if word in (decision, _KEYS[decision]):
            return decision
    return None
