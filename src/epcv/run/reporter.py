"""Telling a person what a run does, with secrets masked."""

import contextlib
from collections.abc import Callable, Iterator

from epcv.run.display import Display
from epcv.workspace.masking import mask


class Reporter:
    """Sends each message to the display and to the host's log."""

    def __init__(self, display: Display, log: Callable[[str], None]) -> None:
        self.display = display
        self._log = log
        self._told: set[str] = set()

    def say(self, text: str) -> None:
        self.display.say(mask(text))
        self._log(mask(text))

    def warn(self, text: str) -> None:
        self.display.warn(mask(text))
        self._log(mask(text))

    def say_once(self, text: str) -> None:
        if self._is_new(text):
            self.say(text)

    def warn_once(self, text: str) -> None:
        if self._is_new(text):
            self.warn(text)

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Show a step of the change itself, as opposed to a step of a task, while it lasts."""
        self.display.step(None, name)
        try:
            yield
        finally:
            self.display.ended(None)

    def activity(self, text: str) -> None:
        """Show what that step is doing now."""
        self.display.activity(None, mask(text))

    def _is_new(self, text: str) -> bool:
        is_new = text not in self._told
        self._told.add(text)
        return is_new
