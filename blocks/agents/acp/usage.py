"""Works out one call's usage from figures that agents count in different ways. A doubtful figure stays unknown."""

import math
from pathlib import Path

from acp import schema
from pydantic import ValidationError

from epcv.blocks.agents.totals import keep_totals, kept_totals
from epcv.change.spend import Usage

_TOKENS = ("input_tokens", "cached_tokens", "output_tokens")
_NOTHING_YET = Usage(input_tokens=0, cached_tokens=0, output_tokens=0, dollars=0)


class Meter:
    """Collects the two sorts of report: the figures that end a turn, and a session's running totals."""

    def __init__(self, *, resumed: bool) -> None:
        self.program = ""
        """The agent's name for itself."""
        self._resumed = resumed
        self._turns: list[Usage] = []
        self._totals = Usage()
        self._totals_before = Usage() if resumed else _NOTHING_YET

    def take_totals(self, update: schema.UsageUpdate) -> None:
        if update.cumulative_usage:
            self._totals = _tokens(update.cumulative_usage).model_copy(update={"dollars": self._totals.dollars})
        if update.cost and update.cost.currency.upper() == "USD" and math.isfinite(update.cost.amount):
            self._totals = self._totals.model_copy(update={"dollars": update.cost.amount})

    def take_turn(self, figures: object, *, used_tools: bool) -> None:
        """Take the `usage` that ended a turn. The protocol does not say what that covers."""
        try:
            usage = _tokens(schema.Usage.model_validate(_with_total(figures)))
        except ValidationError:
            usage = Usage()
        match self.program:
            case "gemini-cli":  # The turn.
                self._turns.append(usage)
            case "Copilot":  # Every turn since the program started.
                self._turns = [usage]
            case "OpenCode":  # The turn's last request.
                self._turns.append(Usage() if used_tools else usage)
            case _:  # The turn or the session, which are the same only at first.
                is_first = not self._resumed and not self._turns
                self._turns.append(usage if is_first else Usage())

    def recall(self, folder: Path | None, session: str) -> None:
        """Find the totals that a resumed session had before this call: as just reported, or as they were kept."""
        kept = kept_totals(folder, session)
        self._totals_before = kept.model_copy(update=self._totals.model_dump(exclude_none=True))

    def keep(self, folder: Path, session: str) -> None:
        """Keep the session's totals for the call that resumes it."""
        totals = self._totals_before.model_copy(update=self._totals.model_dump(exclude_none=True))
        keep_totals(folder, session, totals)

    @property
    def usage(self) -> Usage:
        figures = {name: self._growth(name) for name in _TOKENS}
        if not figures["input_tokens"] and not figures["output_tokens"]:
            figures = {name: self._sum_of_turns(name) for name in _TOKENS}
        # The programs write 0 for what they do not know.
        if not figures["input_tokens"] and not figures["output_tokens"]:
            figures = {}
        return Usage.model_validate(figures | {"dollars": self._growth("dollars") or None})

    def _growth(self, name: str) -> float | None:
        now: float | None = getattr(self._totals, name)
        before: float | None = getattr(self._totals_before, name)
        if now is None or before is None or now < before:
            return None
        return now - before

    def _sum_of_turns(self, name: str) -> float | None:
        counts = [getattr(turn, name) for turn in self._turns]
        if None in counts:
            return None
        return int(sum(counts))


def _with_total(figures: object) -> object:
    """Supply the total that the schema requires and some agents leave out."""
    return {"totalTokens": 0} | figures if isinstance(figures, dict) else figures


def _tokens(figures: schema.Usage | schema.CumulativeUsage) -> Usage:
    """Return the counts, with cached tokens as part of the input and thoughts as part of the output."""
    input_tokens = figures.input_tokens
    output_tokens = figures.output_tokens
    if input_tokens is not None and output_tokens is not None:
        # Some agents count these apart, which shows in a total that is larger than input and output.
        uncounted = figures.total_tokens - input_tokens - output_tokens
        cache = (figures.cached_read_tokens or 0) + (figures.cached_write_tokens or 0)
        thoughts = figures.thought_tokens or 0
        if uncounted in (cache, cache + thoughts):
            input_tokens += cache
            uncounted -= cache
        if uncounted == thoughts:
            output_tokens += thoughts
    return Usage(input_tokens=input_tokens, cached_tokens=figures.cached_read_tokens, output_tokens=output_tokens)
