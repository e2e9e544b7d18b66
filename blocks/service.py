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
from typing import Any, TypeVar

import httpx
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
    """The service understood and said no, so the same request would fail again."""


class Shape(BaseModel):
    """The part of a reply that epcv reads."""

    model_config = ConfigDict(defer_build=True)


def credential(*names: str) -> SecretStr | None:
    """The first of these environment variables that is set."""
    for name in names:
        if value := os.environ.get(name, "").strip():
            return SecretStr(value)
    return None


def reveal(secret: SecretStr, what: str) -> str:
    """For a header. Checked here, because the HTTP library would quote a bad value in its error."""
    value = secret.get_secret_value().strip()
    register_secret(value)
    if not (value.isascii() and value.isprintable()):
        raise Refused(f"{what} holds a line break or a character that no token has. Copy it again.")
    return value


@dataclass(frozen=True)
class Api:
    name: str
    url: str
    headers: Mapping[str, str] = field(repr=False)
    advice: str
    """What to check when access is denied."""

    def get(self, path: str, shape: type[T], **params: str | int) -> T:
        return self._read(self._call("GET", httpx.URL(self.url + path, params=params)), shape)

    def send(self, method: str, path: str, body: Mapping[str, Any], shape: type[T]) -> T:
        response = self._call(method, httpx.URL(self.url + path), body, repeatable=method != "POST")
        return self._read(response, shape)

    def pages(self, path: str, shape: type[list[T]], **params: str | int) -> list[T]:
        """Every item of a list that is paged by `Link` headers."""
        items: list[T] = []
        url = httpx.URL(self.url + path, params={"per_page": 100, **params})
        for _ in self.turns():
            response = self._call("GET", url)
            items += self._read(response, shape)
            if not (link := response.links.get("next", {}).get("url")):
                break
            # Behind a gateway, links name the host behind it. Their query still says which page is next.
            following = self._join(url, link)
            url = following if self._is_own(following) else url.copy_with(query=following.query)
        return items

    def turns(self) -> Iterator[int]:
        """For a loop over pages, which a faulty service must not keep going for ever."""
        yield from range(MOST_PAGES)
        raise ServiceError(f"{self.name} still offered more after {MOST_PAGES} pages.")

    def graphql(self, query: str, shape: type[T], *, repeatable: bool = True, **variables: Any) -> T:
        body = {"query": query, "variables": variables}
        response = self._call("POST", httpx.URL(self.url), body, repeatable=repeatable)
        return self._read(response, shape, inside="data")

    def _call(
        self, method: str, url: httpx.URL, body: Mapping[str, Any] | None = None, *, repeatable: bool = True
    ) -> httpx.Response:
        """A request that is not `repeatable` is sent again only where it is known to have had no effect."""
        attempt, waited = 0, 0.0
        while True:
            attempt += 1
            pause = 2.0 ** (attempt - 1)
            try:
                response = self._follow(method, url, body)
            except REQUEST_ERRORS as error:
                place = f"{url.netloc.decode()}{through_proxy(str(url))}"
                trouble = f"could not be reached at {place}: {_safe(str(error) or type(error).__name__)}"
                again = repeatable or isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            else:
                if _is_rate_limit(response):
                    # Without a stated time GitHub asks for a minute, which is every service's window too.
                    trouble, again, pause = "is limiting the rate of requests", True, _stated_wait(response) or 60
                elif response.is_server_error:
                    trouble, again = f"answered {_summary(response)}", repeatable
                    pause = _stated_wait(response) or pause
                else:
                    return self._accepted(response)
            waited += pause
            if not again or attempt == ATTEMPTS or waited > LONGEST_WAIT:
                when = f"in {math.ceil(pause / 60)} min" if pause >= 60 else "later"
                raise ServiceError(f"{self.name} {trouble}. Run the same command again {when}.")
            log.warning("%s %s. Trying again in %.0f s.", self.name, trouble, pause)
            time.sleep(pause)

    def _follow(self, method: str, url: httpx.URL, body: Mapping[str, Any] | None) -> httpx.Response:
        headers = {"Accept": "application/json", "User-Agent": "epcv", **self.headers}
        with _client(headers) as client:
            for _ in range(_REDIRECTS):
                response = client.request(method, url, json=body)
                if not response.has_redirect_location:
                    return response
                url = self._join(url, response.headers["location"])
                if not self._is_own(url) or (method != "GET" and response.status_code not in (307, 308)):
                    break
        raise Rejected(
            f"{self.name} redirected the request to {_safe(f'{url.scheme}://{url.netloc.decode()}{url.path}')}, "
            f"which was not followed. Check its address in epcv.toml. {self.advice}"
        )

    def _join(self, url: httpx.URL, link: str) -> httpx.URL:
        try:
            return url.join(link)
        except (httpx.InvalidURL, ValueError):
            raise ServiceError(f"{self.name} pointed to something that is not an address: {_safe(link)}") from None

    def _is_own(self, url: httpx.URL) -> bool:
        own = httpx.URL(self.url)
        return (url.scheme, url.host, url.port, url.userinfo) == (own.scheme, own.host, own.port, own.userinfo)

    def _accepted(self, response: httpx.Response) -> httpx.Response:
        reply = _json(response)
        # GraphQL reports errors inside a 200.
        if response.is_success and not (
            isinstance(reply, dict) and (reply.get("errors") or reply.get("errorMessages"))
        ):
            return response
        # A thing that one may not see is reported as missing.
        advice = f" {self.advice}" if response.status_code not in (409, 413, 422) else ""
        request = f"{response.request.method} {response.request.url.path}"
        raise Rejected(f"{self.name} answered {request} with {_summary(response)}.{advice}")

    def _read(self, response: httpx.Response, shape: type[T], inside: str | None = None) -> T:
        where = f"{self.name}'s reply to {response.request.url.path}"
        if (reply := _json(response)) is None:
            raise Rejected(f"{where} is not JSON; it may be a sign-in page. Check its address. {self.advice}")
        try:
            return TypeAdapter(shape).validate_python(
                reply.get(inside) if inside and isinstance(reply, dict) else reply
            )
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the whole"
            raise ServiceError(f"{where} is not as its API describes ({place}: {first['msg']}).") from None


_certificates = cache(httpx.create_ssl_context)


def _client(headers: Mapping[str, str]) -> httpx.Client:
    try:
        certificates = _certificates()
    except OSError as error:
        raise Refused(f"No request can be made: {_safe(str(error))}. Check SSL_CERT_FILE.") from None
    return http_client(headers=headers, timeout=_TIMEOUT, verify=certificates, follow_redirects=False)


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except (ValueError, RecursionError):
        return None


def _safe(text: str) -> str:
    return one_line(mask(text), 400)


def _summary(response: httpx.Response) -> str:
    status = "an error" if response.is_success else f"{response.status_code} {response.reason_phrase}".strip()
    said = "; ".join(dict.fromkeys(_messages(_json(response))))
    return f"{status}: {_safe(said).rstrip('.')}" if said else status


def _messages(value: Any) -> Iterator[str]:
    """The sentences in an error reply, from wherever each service keeps them."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _messages(item)
    elif isinstance(value, dict):
        names = [name for name in ("message", "errorMessages", "errors", "error", "error_description") if name in value]
        for name in names:
            yield from _messages(value[name])
        if isinstance(more := value.get("extensions"), dict):
            yield from _messages(more.get("userPresentableMessage"))
        if not names:
            yield from (f"{name}: {text}" for name, item in value.items() for text in _messages(item))


def _is_rate_limit(response: httpx.Response) -> bool:
    if response.status_code == 429:
        return True
    reply = _json(response)
    if response.status_code == 403:
        spent = response.headers.get("x-ratelimit-remaining") == "0" or "retry-after" in response.headers
        return spent or "rate limit" in " ".join(_messages(reply)).lower()
    # GitHub's GraphQL says so inside a 200, and Linear inside a 400.
    errors = reply.get("errors") if isinstance(reply, dict) else None
    return any(
        str(part.get(name)).lower().replace("_", "") in ("ratelimited", "ratelimit")
        for error in (errors if isinstance(errors, list) else [])
        if isinstance(error, dict)
        for part in (error, error.get("extensions"))
        if isinstance(part, dict)
        for name in ("type", "code")
    )


def _stated_wait(response: httpx.Response) -> float | None:
    """Seconds until the service will answer again, if it says; at least one."""
    headers, now = response.headers, time.time()
    waits = []
    if (stated := headers.get("retry-after", "")).isdecimal():
        waits = [float(stated[:9])]
    elif moment := _moment(stated):
        waits = [moment - now]
    else:
        for remaining, reset, units in _ALLOWANCES:
            if headers.get(remaining) == "0" and (moment := _moment(headers.get(reset, ""), units)):
                waits.append(moment - now)
    return max(1.0, *waits) if waits else None


def _moment(text: str, units: int = 1) -> float | None:
    """From a count since the epoch, an HTTP date or ISO 8601."""
    if text.isdecimal():
        return int(text[:15]) / units
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        try:
            moment = parse(text)
        except ValueError:
            continue
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None
