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

_STEP_NAMES = {
    "checks": "Running the checks",
    "explore": "Exploring",
    "plan": "Planning",
    "inspect": "Inspecting",
    "verify": "Verifying the tip",
}


def display_for_terminal() -> Display:
    return LiveDisplay() if sys.stdout.isatty() and not output.console().is_dumb_terminal else PlainDisplay()


class PlainDisplay(Display):
    """A reader that has gone away, as after `| head`, must not end the run."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._prompt: Prompt | None = None

    @contextlib.contextmanager
    def _printing(self) -> Iterator[None]:
        """A prompt that is waiting is shown again below."""
        with self._lock, contextlib.suppress(OSError):
            label = self._prompt.label if self._prompt else ""
            print("\r\x1b[K" * bool(label), end="", flush=True)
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
        self.say(f"  {f'{task.id}: ' if task else ''}{one_line(text)}")

    def ended(self, task: Task | None, outcome: str = "") -> None:
        if task and outcome:
            self.say(f"Task {task.id} {outcome}")

    def prompt(self, view: GateView, still_open: Callable[[], bool]) -> Answer | None:
        self._prompt = Prompt(still_open)
        return self._prompt.ask(view) if output.is_terminal() else None


@dataclass
class _Row:
    title: str
    step: str = ""
    attempt: int = 0
    activity: str = ""
    started: float = field(default_factory=time.monotonic)


class LiveDisplay(PlainDisplay):
    """The table holds what is under way, and is gone whenever nothing is; what has ended scrolls above it."""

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
            row = self._rows.setdefault(task.id if task else "", _Row(one_line(title, 80)))
            row.step, row.attempt, row.activity = step, attempt, ""
            if not self._live:
                self._live = Live(console=output.console(), get_renderable=self._table, transient=True)
                self._live.start(refresh=True)

    def activity(self, task: Task | None, text: str) -> None:
        if row := self._rows.get(task.id if task else ""):
            row.activity = one_line(text)

    def ended(self, task: Task | None, outcome: str = "") -> None:
        with self._lock:
            row = self._rows.pop(task.id if task else "", None)
            if not self._rows:
                self.close()
        if task and outcome:
            mark = (
                Text("✓ ", "green")
                if outcome.startswith("done")
                else Text("✗ " if "failed" in outcome[:7] else "• ", "red")
            )
            took = Text(f" ({_clock(row)})" if row else "", "dim")
            self._print(
                Text.assemble(mark, (one_line(f"{task.id} {task.title}", 80), "bold"), took, f" {plain(outcome)}")
            )

    def close(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            live, self._live = self._live, None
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
            round_ = "" if not row.attempt else "first" if row.attempt == 1 else f"fix {row.attempt - 1}"
            table.add_row(Text(row.title), Text(row.step, "cyan"), round_, _clock(row), Text(row.activity, "dim"))
        return table


def _clock(row: _Row) -> str:
    return "{}:{:02}".format(*divmod(int(time.monotonic() - row.started), 60))
