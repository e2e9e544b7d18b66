"""Reads the kind and the wait from a provider's error. Text that a model wrote is never passed here."""

import contextlib
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Literal

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d)(?:ec(?:ond)?|in(?:ute)?|our|ay)?s?(?![a-z])"
_STATED_WAIT = re.compile(rf"(?:retry|try again|resets?) (?:in|after) ((?:{_AMOUNT}[, ]*(?:and )?)+)", re.IGNORECASE)


def kind_of_status(status: object) -> Literal["rate_limit", "unauthorised", "crash"]:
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
