"""Reading a service's HTTP response: its JSON, its explanation of an error, and its rate limit."""

from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from epcv.text import one_line
from epcv.workspace.masking import mask

TEXT_KEPT = 4_000_000
"""Bytes of a long text, counted from its end."""
TEXT_READ = 100_000_000
# Each allowance's headers, and how many units of its reset time make a second.
_ALLOWANCES = (
    ("x-ratelimit-remaining", "x-ratelimit-reset", 1),
    ("ratelimit-remaining", "ratelimit-reset", 1),
    ("x-ratelimit-requests-remaining", "x-ratelimit-requests-reset", 1000),
    ("x-ratelimit-complexity-remaining", "x-ratelimit-complexity-reset", 1000),
)


def get_bounded(client: httpx.Client, url: httpx.URL) -> httpx.Response:
    """Send a GET request, and keep only the last whole lines of a long body."""
    body = bytearray()
    size = 0
    with client.stream("GET", url) as response:
        for chunk in response.iter_bytes():
            size += len(chunk)
            body += chunk
            del body[:-TEXT_KEPT]
            if size > TEXT_READ:
                break
    if size > TEXT_KEPT:
        # Half a secret would not be masked.
        del body[: body.find(b"\n") + 1]
    # The body is decoded already.
    response.headers.pop("content-encoding", None)
    return httpx.Response(response.status_code, headers=response.headers, content=bytes(body), request=response.request)


def json_of(response: httpx.Response) -> Any:
    """Return the response's JSON, or None if it has none."""
    try:
        return response.json()
    except (ValueError, RecursionError):
        return None


def safe_line(text: str) -> str:
    """Return text from outside as one short line without secrets."""
    return one_line(mask(text), 400)


def error_summary(response: httpx.Response) -> str:
    """Describe an error response by its status and the service's explanation."""
    status = "an error" if response.is_success else f"{response.status_code} {response.reason_phrase}".strip()
    if reason := error_reason(response):
        return f"{status}: {reason.rstrip('.')}"
    return status


def error_reason(response: httpx.Response) -> str:
    """Return the service's explanation of an error, with each sentence once."""
    sentences = dict.fromkeys(_messages(json_of(response)))
    return safe_line("; ".join(sentences))


def _messages(value: Any) -> Iterator[str]:
    """Yield the sentences of an error reply, from wherever each service keeps them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _messages(item)
    elif isinstance(value, dict):
        names = [name for name in ("message", "errorMessages", "errors", "error", "error_description") if name in value]
        for name in names:
            yield from _messages(value[name])
        extensions = value.get("extensions")
        if isinstance(extensions, dict):
            yield from _messages(extensions.get("userPresentableMessage"))
        if not names:
            yield from (f"{name}: {text}" for name, item in value.items() for text in _messages(item))


def is_rate_limit(response: httpx.Response) -> bool:
    if response.status_code == 429:
        return True
    reply = json_of(response)
    if response.status_code == 403:
        used_up = response.headers.get("x-ratelimit-remaining") == "0" or "retry-after" in response.headers
        return used_up or "rate limit" in " ".join(_messages(reply)).lower()
    # GitHub's GraphQL says so inside a 200, and Linear inside a 400.
    return any(code in ("ratelimited", "ratelimit") for code in _graphql_error_codes(reply))


def _graphql_error_codes(reply: Any) -> Iterator[str]:
    """Yield the types and codes of a GraphQL reply's errors, in lower case and without underscores."""
    if not isinstance(reply, dict) or not isinstance(reply.get("errors"), list):
        return
    for error in reply["errors"]:
        if not isinstance(error, dict):
            continue
        for part in (error, error.get("extensions")):
            if isinstance(part, dict):
                yield from (str(part.get(name)).lower().replace("_", "") for name in ("type", "code"))


def stated_wait(response: httpx.Response, now: float) -> float | None:
    """Return the seconds until the service will answer again, if it says. The result is at least one."""
    headers = response.headers
    retry_after = headers.get("retry-after", "")
    if retry_after.isdecimal():
        return max(1.0, float(retry_after[:9]))
    moment = _timestamp(retry_after) or _latest_reset(headers)
    if not moment:
        return None
    return max(1.0, moment - now)


def _latest_reset(headers: httpx.Headers) -> float | None:
    """Return the time by which every allowance that is used up has been renewed."""
    resets = [
        _timestamp(headers.get(reset, ""), units)
        for remaining, reset, units in _ALLOWANCES
        if headers.get(remaining) == "0"
    ]
    return max(filter(None, resets), default=None)


def _timestamp(text: str, units: int = 1) -> float | None:
    """Parse a count since the epoch, an HTTP date or ISO 8601. `units` of the count make a second."""
    if text.isdecimal():
        return int(text[:15]) / units
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        try:
            moment = parse(text)
        except ValueError:
            continue
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
