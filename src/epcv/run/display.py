"""How a run talks to whoever is watching. This one is silent; the command line has a plain and a live one."""

from collections.abc import Callable
from dataclasses import dataclass

from epcv.change.plan import Task
from epcv.change.replies import Question
from epcv.change.state import Answer, GateKind


@dataclass(frozen=True)
class GateView:
    """What a gate asks about, as the files read now."""

    kind: GateKind
    question: str
    markdown: str
    digest: str
    questions: tuple[Question, ...] = ()


class Display:
    """The silent display. A subclass overrides what it can show."""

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

    def prompt(self, view: GateView, still_open: Callable[[], bool]) -> Answer | None:
        """Return a person's answer; None if there is nobody to ask, or once the gate is no longer open."""
        return None
