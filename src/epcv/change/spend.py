"""Tokens and money. What an agent does not report is unknown, never zero."""

from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict


class Usage(BaseModel):
    model_config = ConfigDict(defer_build=True)

    input_tokens: int | None = None
    output_tokens: int | None = None
    dollars: float | None = None


class Call(Usage):
    role: str
    task: str | None = None
    seconds: float = 0


class Spend(BaseModel):
    model_config = ConfigDict(defer_build=True)

    calls: int
    tokens: int | None
    dollars: float | None
    calls_without_tokens: int
    calls_without_cost: int

    @classmethod
    def of(cls, calls: Iterable[Usage]) -> "Spend":
        calls = list(calls)
        tokens = [
            (call.input_tokens or 0) + (call.output_tokens or 0)
            for call in calls
            if (call.input_tokens, call.output_tokens) != (None, None)
        ]
        dollars = [call.dollars for call in calls if call.dollars is not None]
        return cls(
            calls=len(calls),
            tokens=sum(tokens) if tokens else None,
            dollars=round(sum(dollars), 6) if dollars else None,
            calls_without_tokens=len(calls) - len(tokens),
            calls_without_cost=len(calls) - len(dollars),
        )

    def __str__(self) -> str:
        if not self.calls:
            return "no model calls"
        tokens, cost = "tokens unknown", "cost unknown"
        if self.tokens is not None:
            tokens = f"{'at least ' if self.calls_without_tokens else ''}{self.tokens:,} tokens"
        if self.dollars is not None:
            amount = f"${self.dollars:.4f}" if 0 < self.dollars < 0.01 else f"${self.dollars:.2f}"
            cost = f"{'at least ' if self.calls_without_cost else ''}{amount}"
        return f"{self.calls} model call{'s' if self.calls > 1 else ''}, {tokens}, {cost}"
