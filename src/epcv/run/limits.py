"""Budgets and rate limits."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from epcv.change.spend import Spend
from epcv.config.agent import AgentSettings
from epcv.errors import RateLimited, Stopped
from epcv.run.context import Run
from epcv.text import one_line

FIRST_BACK_OFF = 5
LONGEST_BACK_OFF = 900
_YEAR = 366 * 86400


def require_budget(run: Run) -> None:
    """Stop if the change has used up its tokens or its dollars."""
    budget = run.config.budget
    if not budget.tokens and not budget.dollars:
        return
    spend = Spend.of(run.state.calls)
    for name, limit, spent in (("tokens", budget.tokens, spend.tokens), ("dollars", budget.dollars, spend.dollars)):
        if not limit:
            continue
        if spent is not None and spent >= limit:
            raise Stopped(f"The budget of {limit:,} {name} is used up ({spend}). Raise budget.{name} in epcv.toml.")
        if spent is None and spend.calls:
            run.reporter.warn_once(f"The agent does not report its {name}, so budget.{name} cannot hold it back.")


class RateLimitBackoff:
    """Waits out rate limits for one model call. A limit is the agent's, so it holds back every job that uses it."""

    def __init__(self, run: Run, agents: list[AgentSettings], wait_until: Callable[[float], None]) -> None:
        self._run = run
        self._agents = agents
        self._wait_until = wait_until
        self._waited = 0.0
        self._limits_met = 0

    def limited(self, agent: AgentSettings, retry_after: float | None, message: str = "") -> None:
        """Note that `agent` has met a limit. Where it does not say for how long, each wait is twice the last."""
        self._run.limit_messages[_account(agent)] = one_line(message, 400)
        if retry_after is None:
            seconds = min(FIRST_BACK_OFF * 2**self._limits_met, LONGEST_BACK_OFF)
        else:
            seconds = min(max(retry_after, 1), _YEAR)
        self._limits_met += 1
        self._run.limited_until[_account(agent)] = max(self._limit_ends(agent), time.time() + seconds)

    def available_agent(self, role: str) -> AgentSettings:
        """Return the first agent whose limit ends within the wait that is left, once that limit has ended."""
        run = self._run
        while True:
            agent = self._first_within_wait(role)
            if agent is not self._agents[0]:
                run.reporter.warn_once(
                    f"The {role}'s agent is rate-limited for longer than max_wait: using the fallback."
                )
            ends = self._limit_ends(agent)
            wait = ends - time.time()
            if wait <= 0:
                return agent
            if run.options.until and ends >= run.options.until.timestamp():
                too_late = f"The {role}'s agent is rate-limited until {_clock(ends)}, which is past the deadline."
                raise Stopped(self._with_its_words(too_late, agent))
            waiting = f"The {role}'s agent is rate-limited. Waiting until {_clock(ends)}; this costs no fix round."
            run.say(self._with_its_words(waiting, agent))
            self._wait_until(ends)
            self._waited += wait

    def _first_within_wait(self, role: str) -> AgentSettings:
        longest = min(self._run.config.max_wait, self._run.host.longest_wait)
        latest = time.time() + max(longest - self._waited, 0)
        for agent in self._agents:
            if self._limit_ends(agent) <= latest:
                return agent
        soonest = min(self._agents, key=self._limit_ends)
        ends = self._limit_ends(soonest)
        too_long = f"The {role}'s agent is rate-limited until {_clock(ends)}, which is past max_wait."
        raise RateLimited(self._with_its_words(too_long, soonest), datetime.fromtimestamp(ends, UTC))

    def _with_its_words(self, sentence: str, agent: AgentSettings) -> str:
        """Add what the provider said, from which a person can tell a limit that waiting will not cure."""
        words = self._run.limit_messages.get(_account(agent))
        if not words:
            return sentence
        return f"{sentence} It said: {words}"

    def _limit_ends(self, agent: AgentSettings) -> float:
        return self._run.limited_until.get(_account(agent), 0)


def _account(agent: AgentSettings) -> str:
    """Return a key that is the same for agents that share a rate limit."""
    return repr((agent.kind, agent.command, agent.base_url, agent.api_key_env, agent.model))


def _clock(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"
