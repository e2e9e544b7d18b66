"""Answering a gate at the keyboard, until it is answered from elsewhere."""

import os
import select
import sys
import termios
from collections.abc import Callable
from typing import get_args

from epcv.change.replies import Complexity, Question
from epcv.change.state import Answer, Decision
from epcv.cli.output import say
from epcv.run.display import GateView
from epcv.text import one_line, plain

_KEYS: dict[Decision, str] = {"approve": "a", "revise": "r", "replan": "p", "skip": "s", "full": "f", "reject": "x"}
_ASK = "?"


class _Closed(Exception):
    """The gate was answered from elsewhere, or the input has ended."""


class Prompt:
    """Reads the answer to one gate from the terminal, for as long as `still_open` returns true."""

    def __init__(self, still_open: Callable[[], bool], ask_explorer: Callable[[str], str] | None = None) -> None:
        self._still_open = still_open
        self._ask_explorer = ask_explorer
        self.label = ""
        """What stands before the cursor while a line is awaited."""

    def ask(self, view: GateView) -> Answer | None:
        """Ask the gate's questions, or else for a decision. Return None if no answer can be had here."""
        try:
            if os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp():
                return None  # Reading from the background would suspend the whole run.
            # What was typed before the gate was shown is no answer to it.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            if view.questions:
                return self._interview(view)
            return self._decide(view)
        except (_Closed, OSError, termios.error):
            return None

    def _interview(self, view: GateView) -> Answer:
        """Ask each question. The last answer ends the interview, unless a command ends it earlier."""
        say("\nPress Enter to take a suggestion. In place of an answer you can type:")
        say("  /revise NOTE  redirect the explorer\n  /reject       drop the change")
        say(f"  {_ASK} QUESTION    ask the explorer")
        answers: list[str] = []
        for number in range(1, len(view.questions) + 1):
            typed = self._ask_question(number, view)
            word, _, note = typed.partition(" ")
            if word.lower() == "/reject":
                return Answer(decision="reject", note=note.strip())
            if word.lower() == "/revise":
                return Answer(decision="revise", note=self._note(note), answers=answers)
            answers.append(typed)
        return Answer(decision="approve", answers=answers)

    def _ask_question(self, number: int, view: GateView) -> str:
        question: Question = view.questions[number - 1]
        say(f"\nQuestion {number} of {len(view.questions)}: {one_line(question.question, 2000)}")
        for index, choice in enumerate(question.choices, 1):
            say(f"  {index}) {one_line(choice, 500)}")
        typed = self._reply(f"Answer [{one_line(question.suggested, 500)}]: " if question.suggested else "Answer: ")
        if typed not in question.choices and typed.isdecimal() and 0 < int(typed) <= len(question.choices):
            return question.choices[int(typed) - 1]
        return typed

    def _decide(self, view: GateView) -> Answer:
        """Read lines until one is a decision. At the direction gate, a line before it may set the complexity."""
        _show_choices(view)
        complexity = None
        while True:
            word, _, note = self._reply(f"{view.kind.capitalize()} gate: ").partition(" ")
            word = word.lower()
            decision = _decision_named(word, view)
            if view.kind == "direction" and word in get_args(Complexity) and not note:
                complexity = word
                say(f"The complexity will be {complexity}.")
            elif note and word == _KEYS["approve"]:
                # "a shorter name, please" asks for a change, and is no approval.
                say("To approve with a note, type `approve` in full. To ask for a change, begin with `r`.")
            elif decision:
                break
            else:
                keys = ", ".join(_KEYS[choice] for choice in view.choices)
                say(f"Type one of {keys}. A note may follow it on the line.")
        if decision == "revise" and not complexity:
            note = self._note(note)
        return Answer.model_validate({"decision": decision, "note": note.strip(), "complexity": complexity})

    def _note(self, typed: str) -> str:
        """Return the note that was typed with a decision, or ask until there is one."""
        while not typed.strip():
            typed = self._line("Note: ")
        return typed.strip()

    def _reply(self, label: str) -> str:
        """Read lines until one is not a question for the explorer."""
        while True:
            typed = self._line(label)
            if not typed.startswith(_ASK) or not self._ask_explorer:
                return typed
            question = typed.removeprefix(_ASK).strip() or self._line("Your question: ")
            if question:
                say(f"\n{self._ask_explorer(question)}\n")
                # What was typed during the wait was typed without the answer.
                termios.tcflush(sys.stdin, termios.TCIFLUSH)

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


def _show_choices(view: GateView) -> None:
    say("")
    for decision, meaning in view.choices.items():
        say(f"  {_KEYS[decision]}  {decision}: {meaning}")
    say(f"  {_ASK}  ask the explorer a question, which changes nothing")
    if view.kind == "direction":
        say(f"  Or set the complexity first, by typing it: {', '.join(get_args(Complexity))}")


def _decision_named(word: str, view: GateView) -> Decision | None:
    """Return the decision that a word or a key stands for at this gate."""
    if view.kind == "escalation" and word == "stop":
        word = "reject"
    for decision in view.choices:
        if word in (decision, _KEYS[decision]):
            return decision
    return None
