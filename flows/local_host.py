"""The host of a run that a person has started in a terminal.

A command makes it before Prefect is imported, so that refusals come at once. Its methods import what needs Prefect.
"""

import logging
from collections.abc import Callable
from typing import Any

from epcv.change.state import Gate
from epcv.config.team import Event
from epcv.errors import Exit
from epcv.run.context import Host, Run
from epcv.run.display import GateView
from epcv.run.result import RunResult
from epcv.text import one_line


class LocalHost(Host):
    """Waits at a gate in this process, and copies the terminal's messages to Prefect's log."""

    def __init__(self, on_prepare: Callable[[], None] = lambda: None) -> None:
        self._on_prepare = on_prepare
        self.result: RunResult | None = None
        """The flow's result. It is kept here because Prefect drops it when it pauses, cancels or loses the run."""
        self._logger: logging.Logger | logging.LoggerAdapter[Any] | None = None

    def prepare(self) -> None:
        self._on_prepare()

    def start(self) -> None:
        from prefect import get_run_logger

        self._logger = get_run_logger()

    def log(self, text: str) -> None:
        if self._logger:
            self._logger.info("%s", text)

    def wait_at_gate(self, run: Run, gate: Gate, view: GateView) -> None:
        from epcv.flows.pausing import pause_at_gate

        pause_at_gate(run, gate, view)

    def finish(self, run: Run, result: RunResult) -> None:
        self.result = result
        self.log(result.message)
        if _is_news(run, result):
            _announce(run, result)


def _is_news(run: Run, result: RunResult) -> bool:
    """Return whether people should be notified. They are not of what one of them has just done."""
    if run.options.watching:
        return False
    if run.options.mode not in ("run", "batch") or result.exit_code == Exit.REFUSED:
        return False
    return not (run.runner.interruption or run.state.rejected or run.state.gate)


def _announce(run: Run, result: RunResult) -> None:
    from epcv.flows.notifications import announce, repository_of
    from epcv.flows.prefect_link import link

    event: Event = "failure"
    subject = f"{run.change.name} needs a person"
    if result.exit_code == Exit.DONE:
        event = "finished"
        subject = f"{run.change.name} is done"
    announce(
        run.config.team,
        event,
        subject,
        one_line(result.message, 1000),
        link().run_url,
        run.warn,
        repository=repository_of(run),
        read_url=link().review_url,
    )
