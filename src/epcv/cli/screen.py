"""What a run shows: plain lines in a pipe, and a live table in a terminal."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from rich.box import SIMPLE_HEAD
from rich.live import Live
from rich.table import Table
from rich.text import Text

from epcv.change.plan import Task
from epcv.change.state import Answer
from epcv.cli import output
from epcv.cli.prompt import Prompt
from epcv.run.display import Display, GateView
from epcv.text import one_line, plain

_CLEAR_LINE = "\r\x1b[K"
_STEP_NAMES = {
    "checks": "Running the checks",
    "explore": "Exploring",
    "plan": "Planning",
    "inspect": "Inspecting",
    "verify": "Verifying the tip",
}


def display_for_terminal() -> Display:
    """Return the live display if the output is a terminal that can redraw, and otherwise the plain one."""
    if sys.stdout.isatty() and not output.console().is_dumb_terminal:
        return LiveDisplay()
    return PlainDisplay()


class MessagesOnly(Display):
    """Prints messages, and no progress."""

    def say(self, text: str) -> None:
        output.say(text)

    def warn(self, text: str) -> None:
        output.warn(text)


class PlainDisplay(Display):
    """Prints a line for each event. A reader that has gone away, as after `| head`, does not end the run."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._prompt: Prompt | None = None

    @contextlib.contextmanager
    def _printing(self) -> Iterator[None]:
        """Clear a prompt that is waiting, and show it again below what the block prints."""
        with self._lock, contextlib.suppress(OSError):
            label = self._prompt.label if self._prompt else ""
            print(_CLEAR_LINE if label else "", end="", flush=True)
            yield
            print(label, end="", flush=True)

    def say(self, text: str) -> None:
        with self._printing():
            output.say(text)

    def warn(self, text: str) -> None:
        with self._lock, contextlib.suppress(OSError):
            output.warn(text)

    def show(self, markdown: str) -> None:
        with self._printing():
            output.show_markdown(markdown)

    def step(self, task: Task | None, step: str, attempt: int = 0) -> None:
        if task:
            title = f" ({one_line(task.title, 80)})" if step == "code" else ""
            self.say(f"Task {task.id}{title}, attempt {attempt}: {step}")
        elif step != "checks":
            self.say(_STEP_NAMES[step])

    def activity(self, task: Task | None, text: str) -> None:
        if task:
            self.say(f"  {task.id}: {one_line(text)}")
        else:
            self.say(f"  {one_line(text)}")

    def ended(self, task: Task | None, outcome: str = "") -> None:
        if task and outcome:
            self.say(f"Task {task.id} {outcome}")

    def can_prompt(self) -> bool:
        return output.is_terminal()

    def prompt(
        self, view: GateView, still_open: Callable[[], bool], ask: Callable[[str], str] | None = None
    ) -> Answer | None:
        self._prompt = Prompt(still_open, ask)
        if not self.can_prompt():
            return None
        return self._prompt.ask(view)


@dataclass
class _Row:
    """What the live table shows of one task, or of the change itself."""

    title: str
    step: str = ""
    attempt: int = 0
    activity: str = ""
    started: float = field(default_factory=time.monotonic)


class LiveDisplay(PlainDisplay):
    """Shows a table of what is under way, and none while nothing is. What has ended scrolls above it."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, _Row] = {}
        self._live: Live | None = None

    def say(self, text: str) -> None:
        self._print(Text(plain(text)))

    def warn(self, text: str) -> None:
        self._print(Text(plain(text), "yellow"))

    def step(self, task: Task | None, step: str, attempt: int = 0) -> None:
        with self._lock, contextlib.suppress(OSError):
            title = f"{task.id} {task.title}" if task else _STEP_NAMES[step]
            row = self._rows.setdefault(_row_key(task), _Row(one_line(title, 80)))
            row.step = step
            row.attempt = attempt
            row.activity = ""
            if not self._live:
                self._live = Live(console=output.console(), get_renderable=self._table, transient=True)
                self._live.start(refresh=True)

    def activity(self, task: Task | None, text: str) -> None:
        if row := self._rows.get(_row_key(task)):
            row.activity = one_line(text)

    def ended(self, task: Task | None, outcome: str = "") -> None:
        with self._lock:
            row = self._rows.pop(_row_key(task), None)
            if not self._rows:
                self.close()
        if task and outcome:
            title = Text(one_line(f"{task.id} {task.title}", 80), "bold")
            took = Text(f" ({_clock(row)})" if row else "", "dim")
            self._print(Text.assemble(_sign(task), title, took, f" {plain(outcome)}"))

    def close(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            live = self._live
            self._live = None
            if live:
                live.stop()

    def _print(self, text: Text) -> None:
        with self._printing():
            output.console().print(text, soft_wrap=not self._live)

    def _table(self) -> Table:
        table = Table(box=SIMPLE_HEAD, pad_edge=False, show_edge=False, expand=True)
        table.add_column("Task", no_wrap=True, max_width=max(output.console().width // 3, 12))
        for name in ("Phase", "Round", "Time"):
            table.add_column(name, no_wrap=True)
        table.add_column("Now", no_wrap=True, ratio=1)
        for row in list(self._rows.values()):
            round_ = _round_name(row.attempt)
            table.add_row(Text(row.title), Text(row.step, "cyan"), round_, _clock(row), Text(row.activity, "dim"))
        return table


def _row_key(task: Task | None) -> str:
    return task.id if task else ""


def _sign(task: Task) -> Text:
    if task.status == "done":
        return Text("✓ ", "green")
    if task.status == "failed":
        return Text("✗ ", "red")
    return Text("• ", "red")


def _round_name(attempt: int) -> str:
    if not attempt:
        return ""
    if attempt == 1:
        return "first"
    return f"fix {attempt - 1}"


def _clock(row: _Row) -> str:
    minutes, seconds = divmod(int(time.monotonic() - row.started), 60)
    return f"{minutes}:{seconds:02}"
