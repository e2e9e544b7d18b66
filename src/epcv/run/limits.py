"""Budgets and rate limits."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from epcv.change.spend import Spend
from epcv.config.agent import AgentSettings
from epcv.errors import RateLimited, Stopped
from epcv.run.context import Run

FIRST_BACK_OFF, LONGEST_BACK_OFF = 5, 900


def require_budget(run: Run) -> None:
    budget = run.config.budget
    if not (budget.tokens or budget.dollars):
        return
    spend = Spend.of(run.state.calls)
    for name, limit, spent in (("tokens", budget.tokens, spend.tokens), ("dollars", budget.dollars, spend.dollars)):
        if limit and (spent or 0) >= limit:
            raise Stopped(f"The budget of {limit:,} {name} is used up ({spend}). Raise budget.{name} in epcv.toml.")
        if limit and spend.calls and spent is None:
            run.reporter.warn_once(f"The agent does not report its {name}, so budget.{name} cannot hold it back.")


class RateLimitBackoff:
    """One call's waiting for rate limits. A limit is the agent's, and so holds back every job that uses it."""

    def __init__(self, run: Run, agents: list[AgentSettings], wait_until: Callable[[float], None]) -> None:
        self._run, self._agents, self._wait_until = run, agents, wait_until
        self._waited, self._limits = 0.0, 0

    def limited(self, agent: AgentSettings, retry_after: float | None) -> None:
        back_off = min(FIRST_BACK_OFF * 2**self._limits, LONGEST_BACK_OFF)
        self._limits += 1
        seconds = back_off if retry_after is None else min(max(retry_after, 1), 366 * 86400)
        held = self._run.limited_until
        held[_account(agent)] = max(held.get(_account(agent), 0), time.time() + seconds)

    def available_agent(self, role: str) -> AgentSettings:
        """The first agent whose limit ends within the wait that is left, once it has ended."""
        run = self._run
        while True:
            ends = [run.limited_until.get(_account(agent), 0) for agent in self._agents]
            waits = [max(end - time.time(), 0) for end in ends]
            left = max(min(run.config.max_wait, run.host.longest_wait) - self._waited, 0)
            chosen = next((index for index, wait in enumerate(waits) if wait <= left), None)
            until = datetime.fromtimestamp(min(ends) if chosen is None else ends[chosen], UTC)
            when = f"{until.astimezone():%Y-%m-%d %H:%M:%S}"
            if chosen is None:
                raise RateLimited(f"The {role}'s agent is rate-limited until {when}, which is past max_wait.", until)
            if chosen:
                run.reporter.warn_once(
                    f"The {role}'s agent is rate-limited for longer than max_wait: using the fallback."
                )
            if not waits[chosen]:
                return self._agents[chosen]
            if run.options.until and until >= run.options.until:
                raise Stopped(f"The {role}'s agent is rate-limited until {when}, which is past the deadline.")
            run.say(f"The {role}'s agent is rate-limited. Waiting until {when}; this costs no fix round.")
            self._wait_until(ends[chosen])
            self._waited += waits[chosen]


def _account(agent: AgentSettings) -> str:
    return repr((agent.kind, agent.command, agent.base_url, agent.api_key_env, agent.model))
