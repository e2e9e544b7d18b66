"""Tokens and money. What an agent does not report is unknown, never zero."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict


class Usage(BaseModel):
    """What an agent reported of one call."""

    model_config = ConfigDict(defer_build=True)

    input_tokens: int | None = None
    cached_tokens: int | None = None
    """Those of `input_tokens` that the provider read from its cache."""
    output_tokens: int | None = None
    dollars: float | None = None


class Call(Usage):
    """One model call, as the state records it."""

    role: str
    task: str | None = None
    seconds: float = 0


class Spend(BaseModel):
    """The total of some calls, and how many of them left something unreported."""

    model_config = ConfigDict(defer_build=True)

    calls: int
    tokens: int | None
    dollars: float | None
    calls_without_tokens: int
    calls_without_cost: int
    cached_tokens: int | None = None
    """Those of `tokens` that providers read from their caches, which costs less."""

    @classmethod
    def of(cls, calls: Iterable[Usage]) -> "Spend":
        """Add up these calls."""
        calls = list(calls)
        tokens = []
        dollars = []
        for call in calls:
            if call.input_tokens is not None or call.output_tokens is not None:
                tokens.append((call.input_tokens or 0) + (call.output_tokens or 0))
            if call.dollars is not None:
                dollars.append(call.dollars)
        cached = [call.cached_tokens for call in calls if call.cached_tokens is not None]
        return cls(
            calls=len(calls),
            tokens=sum(tokens) if tokens else None,
            dollars=round(sum(dollars), 6) if dollars else None,
            calls_without_tokens=len(calls) - len(tokens),
            calls_without_cost=len(calls) - len(dollars),
            cached_tokens=sum(cached) if cached else None,
        )

    def __str__(self) -> str:
        if not self.calls:
            return "no model calls"
        noun = "model calls" if self.calls > 1 else "model call"
        return f"{self.calls} {noun}, {self._describe_tokens()}, {self._describe_cost()}"

    def _describe_tokens(self) -> str:
        if self.tokens is None:
            return "tokens unknown"
        amount = f"{self.tokens:,} tokens"
        if self.cached_tokens:
            amount += f" ({self.cached_tokens:,} cached)"
        if self.calls_without_tokens:
            return f"at least {amount}"
        return amount

    def _describe_cost(self) -> str:
        if self.dollars is None:
            return "cost unknown"
        amount = f"${self.dollars:.2f}"
        if 0 < self.dollars < 0.01:
            amount = f"${self.dollars:.4f}"
        if self.calls_without_cost:
            return f"at least {amount}"
        return amount
