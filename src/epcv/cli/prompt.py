"""Answering a gate at the keyboard, until it is answered from elsewhere."""

import os
import select
import sys
import termios
from collections.abc import Callable
from typing import get_args

from epcv.change.decisions import CHOICES
from epcv.change.replies import Complexity, Question
from epcv.change.state import Answer, Decision
from epcv.cli.output import say
from epcv.run.display import GateView
from epcv.text import one_line, plain

_KEYS: dict[Decision, str] = {"approve": "a", "revise": "r", "replan": "p", "skip": "s", "reject": "x"}


class _Closed(Exception):
    pass


class Prompt:
    def __init__(self, still_open: Callable[[], bool]) -> None:
        self._still_open = still_open
        self.label = ""
        """What stands before the cursor while a line is awaited."""

    def ask(self, view: GateView) -> Answer | None:
        try:
            if os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp():
                return None  # Reading from the background would suspend the whole run.
            # What was typed before the gate was shown is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            answers = [self._answer(number, view) for number in range(1, len(view.questions) + 1)]
            return self._decide(view).model_copy(update={"answers": answers})
        except (_Closed, OSError, termios.error):
            return None

    def _answer(self, number: int, view: GateView) -> str:
        question: Question = view.questions[number - 1]
        say(f"\nQuestion {number} of {len(view.questions)}: {one_line(question.question, 2000)}")
        for index, choice in enumerate(question.choices, 1):
            say(f"  {index}) {one_line(choice, 500)}")
        typed = self._line(f"Answer [{one_line(question.suggested, 500)}]: " if question.suggested else "Answer: ")
        if typed not in question.choices and typed.isdecimal() and 0 < int(typed) <= len(question.choices):
            return question.choices[int(typed) - 1]
        return typed

    def _decide(self, view: GateView) -> Answer:
        choices, complexity = CHOICES[view.kind], None
        say("")
        for decision, meaning in choices.items():
            say(f"  {_KEYS[decision]}  {decision}: {meaning}")
        if view.kind == "direction":
            say(f"  Or set the complexity first, by typing it: {', '.join(get_args(Complexity))}")
        while True:
            word, _, note = self._line(f"{view.kind.capitalize()} gate: ").partition(" ")
            word = "reject" if (view.kind, word.lower()) == ("escalation", "stop") else word.lower()
            chosen = next((item for item in choices if word in (item, _KEYS[item])), None)
            if view.kind == "direction" and word in get_args(Complexity) and not note:
                complexity = word
                say(f"The complexity will be {complexity}.")
            elif note and word == _KEYS["approve"]:
                # "a shorter name, please" is a wish, and no approval.
                say("To approve with a note, type `approve` in full. To ask for a change, begin with `r`.")
            elif chosen:
                while chosen == "revise" and not (note.strip() or complexity):
                    note = self._line("Note: ")
                return Answer.model_validate({"decision": chosen, "note": note.strip(), "complexity": complexity})
            else:
                say(f"Type one of {', '.join(_KEYS[item] for item in choices)}. A note may follow it on the line.")

    def _line(self, label: str) -> str:
        self.label = plain(label)
        print(self.label, end="", flush=True)
        try:
            return self._typed()
        finally:
            self.label = ""

    def _typed(self) -> str:
        while self._still_open():
            if select.select([sys.stdin], [], [], 0.1)[0]:
                if typed := os.read(sys.stdin.fileno(), 65536):
                    return plain(typed.decode(errors="replace")).strip()
                say("\nThe input has ended. The gate stays open: answer it with a command, or in the UI.")
                raise _Closed
        say("")
        raise _Closed
