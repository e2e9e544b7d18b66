"""A night's total budget. Each of its runs keeps what it has spent in its labels, and adds up everybody's."""

import contextlib

from prefect.client.schemas.objects import FlowRun

from epcv.change.spend import Spend
from epcv.errors import ServiceError, Stopped
from epcv.flows import pool_runs, supervisor
from epcv.flows.client import FEW_RETRIES, Server

_UNITS = ("dollars", "tokens")
_AFTER_NIGHT = "after-night:"
"""The start of the tag of a watch that a night has started. The night pays for such a run, but does not wait for it."""


def tags_for_watch(opener: FlowRun) -> list[str]:
    """Return the tags that put a watch under the budget of the night, if any, whose run has opened its request."""
    night = supervisor.night_with(opener)
    if not night:
        return []
    return [f"{_AFTER_NIGHT}{night}"]


def _paying_night(run: FlowRun) -> str:
    """Return the id of the night whose budget a run is under, or nothing."""
    for tag in run.tags:
        if tag.startswith(_AFTER_NIGHT):
            return tag.removeprefix(_AFTER_NIGHT)
    return supervisor.night_with(run) or ""


class NightBudget:
    """The limits of the night that started a run. A run that no night started has none."""

    def __init__(self, server: Server, flow_run: FlowRun) -> None:
        self._server = server
        self._flow_run = flow_run
        self._night = _paying_night(flow_run)
        self._limits: dict[str, float] = {}
        if nightly_run := server.flow_run(self._night):
            for unit in _UNITS:
                if limit := nightly_run.parameters.get(f"night_{unit}"):
                    self._limits[unit] = float(limit)
        if self._limits:
            # A watch makes several runs in one process, and each has added to the labels.
            self._flow_run = server.flow_run(flow_run.id) or flow_run

    def require_some_left(self, spend: Spend) -> None:
        """Stop if the night's runs together have reached a limit. `spend` is this process's."""
        if not self._limits:
            return
        runs = pool_runs.tagged(self._server, supervisor.night_tag(self._night), None)
        runs += pool_runs.tagged(self._server, f"{_AFTER_NIGHT}{self._night}", None)
        others = [run for run in runs if run.id != self._flow_run.id]
        own = self._own(spend)
        for unit, limit in self._limits.items():
            total = own[unit] + sum(pool_runs.label_of(run, unit, 0) for run in others)
            if total >= limit:
                raise Stopped(
                    f"The night's budget of {limit:,.12g} {unit} is used up. {self._what_next()} "
                    f"To raise the budget: epcv deploy --night-{unit}"
                )

    def share(self, spend: Spend) -> None:
        """Let the night's other runs know what this one has spent. If that fails, the next call makes up for it."""
        if not self._limits:
            return
        with contextlib.suppress(ServiceError):
            pool_runs.label(self._server.with_retries(FEW_RETRIES), self._flow_run.id, **self._own(spend))

    def unreported(self, spend: Spend) -> list[str]:
        """Return the units that have a limit, but that the agent does not report."""
        return [unit for unit in self._limits if spend.calls and getattr(spend, unit) is None]

    def _what_next(self) -> str:
        if supervisor.night_with(self._flow_run):
            return "The change stays queued."
        return "To go on outside that budget, use epcv watch."

    def _own(self, spend: Spend) -> dict[str, float]:
        """Return what the flow run has spent, in this process and in those before a gate or a rate limit."""
        return {unit: pool_runs.label_of(self._flow_run, unit, 0) + (getattr(spend, unit) or 0) for unit in _UNITS}
