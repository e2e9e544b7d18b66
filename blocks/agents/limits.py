"""Reads the kind and the wait from a provider's error. Text that a model wrote is never passed here."""

import contextlib
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Literal

from epcv.blocks.agents.base import AgentFailure

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)(?:ec(?:ond)?|in(?:ute)?|our|ay)?s?(?![a-z])"
_STATED_WAIT = re.compile(rf"(?:retry|try again|resets?) (?:in|after) ((?:{_AMOUNT}[, ]*(?:and )?)+)", re.IGNORECASE)
# Limits that come with the status of a rate limit, or of a bad request, and that no wait lifts.
_LASTING_LIMIT = re.compile(
    # Google, for a model that the plan lacks. Its passing limits have the same words and another number.
    r"limit: 0(?!\d|\.\d)|spend(?:ing)? cap|credits are depleted"
    # Anthropic.
    r"|(?:usage credits|extra usage) (?:are |is )?required|requires usage credits|credit balance is too low"
    r"|seat type doesn.t include|usage allocation has been disabled|usage limit is set to \$0(?![\d.]*[1-9])"
    # OpenAI. Its sentence about the quota is also Google's for any limit, so the link has to tell them apart.
    r"|insufficient_quota|exceeded your current quota.*platform\.openai\.com|request too large for"
    r"|insufficient (?:balance|credits)",
    re.IGNORECASE,
)
_LASTING_LIMIT_FIX = "Waiting will not lift this limit. Choose another `model`, or change the account's plan or credit."

Kind = Literal["rate_limit", "unauthorised", "crash"]


def with_fix(failure: AgentFailure, login_fix: str) -> AgentFailure:
    """Return the failure with what a person must do about it, if waiting or another try cannot help."""
    if is_lasting_limit(failure.message):
        return AgentFailure("unauthorised", f"{failure.message}\n{_LASTING_LIMIT_FIX}")
    if failure.kind == "unauthorised":
        return AgentFailure("unauthorised", f"{failure.message}\n{login_fix}")
    return failure


def is_lasting_limit(message: str) -> bool:
    """Return whether a provider's error is a limit that only a person can lift."""
    return _LASTING_LIMIT.search(message) is not None


def kind_of_status(status: object) -> Kind:
    """Return the kind of failure that an HTTP status stands for.

    503 and 529 mean an overloaded provider, which passes as a rate limit does. 402 is an account without credit.
    """
    if status in (429, 503, 529):
        return "rate_limit"
    if status in (401, 402, 403):
        return "unauthorised"
    return "crash"


def wait_in_headers(headers: Mapping[str, str] | None) -> float | None:
    """Return the seconds that a Retry-After header asks for."""
    named = {name.lower(): str(value).strip() for name, value in (headers or {}).items()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", named.get(name, "")):
            return float(named[name]) * unit
    with contextlib.suppress(ValueError, OverflowError):
        return wait_until(parsedate_to_datetime(named.get("retry-after", "")).timestamp())
    return None


def wait_in_error(message: str) -> float | None:
    """Return the seconds in an error such as "Your quota will reset after 2h3m" or "try again in 20 minutes"."""
    stated = _STATED_WAIT.search(message)
    if not stated:
        return None
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_AMOUNT, stated[1].lower()))


def wait_until(moment: float) -> float | None:
    """Return the seconds until a timestamp, or None if it has passed, so that the caller backs off."""
    left = moment - time.time()
    return left if left > 0 else None
