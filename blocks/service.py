"""Calling a tracker's or forge's JSON API. Credentials go to one origin, whatever a reply points to."""

import logging
import math
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, NoReturn, TypeVar

import httpx
import tenacity
from pydantic import BaseModel, ConfigDict, SecretStr, TypeAdapter, ValidationError

from epcv.errors import Refused, ServiceError
from epcv.proxies import REQUEST_ERRORS, http_client, through_proxy
from epcv.text import one_line
from epcv.workspace.masking import mask, register_secret

T = TypeVar("T")

ATTEMPTS = 4
LONGEST_WAIT = 120
"""Seconds, over all the attempts at one request."""
MOST_PAGES = 200
_REDIRECTS = 5
_TIMEOUT = httpx.Timeout(60, connect=15)
# Each allowance's headers, and how many units of its reset time make a second.
_ALLOWANCES = (
    ("x-ratelimit-remaining", "x-ratelimit-reset", 1),
    ("ratelimit-remaining", "ratelimit-reset", 1),
    ("x-ratelimit-requests-remaining", "x-ratelimit-requests-reset", 1000),
    ("x-ratelimit-complexity-remaining", "x-ratelimit-complexity-reset", 1000),
)

log = logging.getLogger(__name__)


class Rejected(ServiceError):
    """The service understood the request and refused it, so the same request would fail again."""

    def __init__(self, *arguments: object, reason: str = "") -> None:
        super().__init__(*arguments)
        self.reason = reason
        """The service's own explanation, if it gave one."""


@dataclass(frozen=True)
class _Failure:
    """An attempt at a request that failed, and that may succeed later."""

    problem: str
    """The rest of a sentence that begins with the service's name."""
    may_retry: bool
    wait: float | None = None
    """Seconds until the next attempt. None leaves that to the exponential back-off."""


class Shape(BaseModel):
    """The part of a reply that epcv reads."""

    model_config = ConfigDict(defer_build=True)


def credential(*names: str) -> SecretStr | None:
    """Return the value of the first of these environment variables that is set."""
    for name in names:
        if value := os.environ.get(name, "").strip():
            return SecretStr(value)
    return None


def reveal(secret: SecretStr, what: str) -> str:
    """Return a secret's value for use in a header, and mask it from now on.

    It is checked here, because the HTTP library would quote a bad value in its error.
    """
    value = secret.get_secret_value().strip()
    register_secret(value)
    if not (value.isascii() and value.isprintable()):
        raise Refused(f"{what} holds a line break or a character that no token has. Copy it again.")
    return value


@dataclass(frozen=True)
class Api:
    """A client for one service. It retries, follows pages, and validates each reply against a `Shape`."""

    name: str
    url: str
    headers: Mapping[str, str] = field(repr=False)
    advice: str
    """What to check when access is denied."""

    def get(self, path: str, shape: type[T], **params: str | int) -> T:
        """Send a GET request, and return its reply as `shape`."""
        return self._read(self._call("GET", httpx.URL(self.url + path, params=params)), shape)

    def send(self, method: str, path: str, body: Mapping[str, Any], shape: type[T]) -> T:
        """Send a JSON body, and return the reply as `shape`."""
        response = self._call(method, httpx.URL(self.url + path), body, repeatable=method != "POST")
        return self._read(response, shape)

    def pages(self, path: str, shape: type[list[T]], **params: str | int) -> list[T]:
        """Return every item of a list that is paged by `Link` headers."""
        items: list[T] = []
        url = httpx.URL(self.url + path, params={"per_page": 100, **params})
        for _ in self.page_numbers():
            response = self._call("GET", url)
            items += self._read(response, shape)
            link = response.links.get("next", {}).get("url")
            if not link:
                break
            following = self._join(url, link)
            if not self._is_own(following):
                # Behind a gateway, links name the host behind it. Their query still says which page is next.
                following = url.copy_with(query=following.query)
            url = following
        return items

    def page_numbers(self) -> Iterator[int]:
        """Count the pages of a loop, and raise if a faulty service would keep it going for ever."""
        yield from range(MOST_PAGES)
        raise ServiceError(f"{self.name} still offered more after {MOST_PAGES} pages.")

    def graphql(self, query: str, shape: type[T], *, repeatable: bool = True, **variables: Any) -> T:
        """Send a GraphQL query, and return the `data` of its reply as `shape`."""
        body = {"query": query, "variables": variables}
        response = self._call("POST", httpx.URL(self.url), body, repeatable=repeatable)
        return self._read(response, shape, inside="data")

    def _call(
        self, method: str, url: httpx.URL, body: Mapping[str, Any] | None = None, *, repeatable: bool = True
    ) -> httpx.Response:
        """Send a request, with retries, and return its successful response.

        A request that is not `repeatable` is sent again only where it is known to have had no effect.
        """
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda outcome: isinstance(outcome, _Failure)),
            wait=_next_wait,
            stop=_must_give_up,
            before_sleep=self._log_retry,
            sleep=time.sleep,
            retry_error_callback=self._give_up,
        )
        response = retrying(self._attempt, method, url, body, repeatable)
        assert isinstance(response, httpx.Response)
        self._require_success(response)
        return response

    def _attempt(
        self, method: str, url: httpx.URL, body: Mapping[str, Any] | None, repeatable: bool
    ) -> httpx.Response | _Failure:
        """Send a request once, and return the response or a temporary failure."""
        try:
            response = self._follow(method, url, body)
        except REQUEST_ERRORS as error:
            place = f"{url.netloc.decode()}{through_proxy(str(url))}"
            reason = _safe(str(error) or type(error).__name__)
            never_sent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            return _Failure(f"could not be reached at {place}: {reason}", may_retry=repeatable or never_sent)
        if _is_rate_limit(response):
            # Without a stated time GitHub asks for a minute, which is every service's window too.
            return _Failure("is limiting the rate of requests", may_retry=True, wait=_stated_wait(response) or 60)
        if response.is_server_error:
            return _Failure(f"answered {_summary(response)}", may_retry=repeatable, wait=_stated_wait(response))
        return response

    def _log_retry(self, state: tenacity.RetryCallState) -> None:
        log.warning("%s %s. Trying again in %.0f s.", self.name, _last_failure(state).problem, state.upcoming_sleep)

    def _give_up(self, state: tenacity.RetryCallState) -> NoReturn:
        when = "later"
        if state.upcoming_sleep >= 60:
            when = f"in {math.ceil(state.upcoming_sleep / 60)} min"
        raise ServiceError(f"{self.name} {_last_failure(state).problem}. Run the same command again {when}.")

    def _follow(self, method: str, url: httpx.URL, body: Mapping[str, Any] | None) -> httpx.Response:
        """Send a request, and follow redirects as long as they keep the origin and the method."""
        headers = {"Accept": "application/json", "User-Agent": "epcv", **self.headers}
        with _client(headers) as client:
            for _ in range(_REDIRECTS):
                response = client.request(method, url, json=body)
                if not response.has_redirect_location:
                    return response
                url = self._join(url, response.headers["location"])
                keeps_method = method == "GET" or response.status_code in (307, 308)
                if not self._is_own(url) or not keeps_method:
                    break
        target = _safe(f"{url.scheme}://{url.netloc.decode()}{url.path}")
        raise Rejected(
            f"{self.name} redirected the request to {target}, "
            f"which was not followed. Check its address in epcv.toml. {self.advice}"
        )

    def _join(self, url: httpx.URL, link: str) -> httpx.URL:
        try:
            return url.join(link)
        except (httpx.InvalidURL, ValueError):
            raise ServiceError(f"{self.name} pointed to something that is not an address: {_safe(link)}") from None

    def _is_own(self, url: httpx.URL) -> bool:
        """Return whether `url` has the service's origin, and so may be sent its credentials."""
        own = httpx.URL(self.url)
        return (url.scheme, url.host, url.port, url.userinfo) == (own.scheme, own.host, own.port, own.userinfo)

    def _require_success(self, response: httpx.Response) -> None:
        reply = _json(response)
        # GraphQL reports errors inside a 200.
        has_errors = isinstance(reply, dict) and (reply.get("errors") or reply.get("errorMessages"))
        if response.is_success and not has_errors:
            return
        request = f"{response.request.method} {response.request.url.path}"
        message = f"{self.name} answered {request} with {_summary(response)}."
        # A thing that one may not see is reported as missing, so most statuses can mean a lack of access.
        if response.status_code not in (409, 413, 422):
            message += f" {self.advice}"
        raise Rejected(message, reason=_reason(response))

    def _read(self, response: httpx.Response, shape: type[T], inside: str | None = None) -> T:
        """Validate the reply, or its field `inside`, as `shape`."""
        where = f"{self.name}'s reply to {response.request.url.path}"
        reply = _json(response)
        if reply is None:
            raise Rejected(f"{where} is not JSON; it may be a sign-in page. Check its address. {self.advice}")
        if inside and isinstance(reply, dict):
            reply = reply.get(inside)
        try:
            return TypeAdapter(shape).validate_python(reply)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the whole"
            raise ServiceError(f"{where} is not as its API describes ({place}: {first['msg']}).") from None


def _last_failure(state: tenacity.RetryCallState) -> _Failure:
    assert state.outcome
    failure: _Failure = state.outcome.result()
    return failure


def _next_wait(state: tenacity.RetryCallState) -> float:
    """Return the seconds that the service asked for, or else 1, 2, 4 and so on."""
    return _last_failure(state).wait or tenacity.wait_exponential()(state)


def _must_give_up(state: tenacity.RetryCallState) -> bool:
    if not _last_failure(state).may_retry:
        return True
    return state.attempt_number == ATTEMPTS or state.idle_for + state.upcoming_sleep > LONGEST_WAIT


_certificates = cache(httpx.create_ssl_context)


def _client(headers: Mapping[str, str]) -> httpx.Client:
    try:
        certificates = _certificates()
    except OSError as error:
        raise Refused(f"No request can be made: {_safe(str(error))}. Check SSL_CERT_FILE.") from None
    return http_client(headers=headers, timeout=_TIMEOUT, verify=certificates, follow_redirects=False)


def _json(response: httpx.Response) -> Any:
    """Return the response's JSON, or None if it has none."""
    try:
        return response.json()
    except (ValueError, RecursionError):
        return None


def _safe(text: str) -> str:
    """Return text from outside as one short line without secrets."""
    return one_line(mask(text), 400)


def _summary(response: httpx.Response) -> str:
    """Describe an error response by its status and the service's explanation."""
    status = "an error" if response.is_success else f"{response.status_code} {response.reason_phrase}".strip()
    if reason := _reason(response):
        return f"{status}: {reason.rstrip('.')}"
    return status


def _reason(response: httpx.Response) -> str:
    """Return the service's explanation of an error, with each sentence once."""
    sentences = dict.fromkeys(_messages(_json(response)))
    return _safe("; ".join(sentences))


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


def _is_rate_limit(response: httpx.Response) -> bool:
    if response.status_code == 429:
        return True
    reply = _json(response)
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


def _stated_wait(response: httpx.Response) -> float | None:
    """Return the seconds until the service will answer again, if it says. The result is at least one."""
    headers = response.headers
    retry_after = headers.get("retry-after", "")
    if retry_after.isdecimal():
        return max(1.0, float(retry_after[:9]))
    moment = _timestamp(retry_after) or _latest_reset(headers)
    if not moment:
        return None
    return max(1.0, moment - time.time())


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
