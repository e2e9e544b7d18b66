"""How a run talks to whoever is watching. This one is silent; the command line has a plain and a live one."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from epcv.change.decisions import CHOICES
from epcv.change.plan import Task
from epcv.change.replies import Question
from epcv.change.state import Answer, Decision, GateKind


@dataclass(frozen=True)
class GateView:
    """What a gate asks about, as the files read now."""

    kind: GateKind
    question: str
    markdown: str
    digest: str
    questions: tuple[Question, ...] = ()
    introduction: str = ""
    """What is shown in place of `markdown` to a person who is about to be asked each of the questions."""
    is_quick: bool = False
    summary: str = ""
    """The essentials of `markdown`, short enough for the gate's form."""

    @property
    def choices(self) -> Mapping[Decision, str]:
        """The answers that can be given, with their meanings."""
        choices = CHOICES[self.kind]
        return {decision: meaning for decision, meaning in choices.items() if decision != "full" or self.is_quick}


class Display:
    """The silent display. A subclass overrides what it can show."""

    @property
    def width(self) -> int:
        """The columns that a line may have."""
        return shutil.get_terminal_size((100, 40)).columns

    def say(self, text: str) -> None:
        """Report progress."""

    def warn(self, text: str) -> None:
        """Report something that a person should not miss."""

    def show(self, markdown: str) -> None:
        """Show a document, such as a plan or a report."""

    def step(self, task: Task | None, step: str, attempt: int = 0) -> None:
        """Note that a task, or with None the change itself, begins a step such as `code`."""

    def activity(self, task: Task | None, text: str) -> None:
        """Note what that step is doing now."""

    def ended(self, task: Task | None, outcome: str = "") -> None:
        """Note that the task, or with None the change, is no longer at any step."""

    def close(self) -> None:
        """Give the terminal back."""

    def can_prompt(self) -> bool:
        """Return whether a person can answer here."""
        return False

    def prompt(
        self, view: GateView, still_open: Callable[[], bool], ask: Callable[[str], str] | None = None
    ) -> Answer | None:
        """Return a person's answer; None if there is nobody to ask, or once the gate is no longer open.

        Meanwhile `ask` takes their questions to the explorer.
        """
        return None
