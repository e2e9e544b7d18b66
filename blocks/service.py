"""Calling a tracker's or forge's JSON API. Credentials go to one origin, whatever a reply points to."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NoReturn, TypeVar

import httpx
import tenacity
from pydantic import BaseModel, ConfigDict, SecretStr, TypeAdapter, ValidationError

from epcv.blocks.responses import (
    error_reason,
    error_summary,
    get_bounded,
    is_rate_limit,
    json_of,
    safe_line,
    stated_wait,
)
from epcv.errors import Refused, ServiceError
from epcv.proxies import REQUEST_ERRORS, http_client, through_proxy
from epcv.workspace.masking import register_secret

T = TypeVar("T")

ATTEMPTS = 4
LONGEST_WAIT = 120
"""Seconds, over all the attempts at one request."""
MOST_PAGES = 200
PAGE_SIZE = 100
_REDIRECTS = 5
_TIMEOUT = httpx.Timeout(60, connect=15)

log = logging.getLogger(__name__)


class Rejected(ServiceError):
    """The service understood the request and refused it, so the same request would fail again."""

    def __init__(self, *arguments: object, reason: str = "", status: int | None = None) -> None:
        super().__init__(*arguments)
        self.reason = reason
        """The service's own explanation, if it gave one."""
        self.status = status


@dataclass(frozen=True)
class _Request:
    method: str
    url: httpx.URL
    body: Mapping[str, Any] | None = None
    repeatable: bool = True
    """If not, it is sent again only where it is known to have had no effect."""
    headers: Mapping[str, str] = field(default_factory=dict)
    is_download: bool = False
    """Its reply is a text of any size, which another host may serve."""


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
    cache: dict[str, httpx.Response] | None = field(default=None, repr=False)
    """Earlier responses by address. With it, a GET asks only whether the response has changed."""
    check: Callable[[httpx.Response], None] | None = None
    """Raises for a response that is an error in a way that only this service has."""

    def get(self, path: str, shape: type[T], **params: str | int) -> T:
        """Send a GET request, and return its reply as `shape`."""
        return self._read(self._get(httpx.URL(self.url + path, params=params)), shape)

    def send(self, method: str, path: str, body: Mapping[str, Any], shape: type[T]) -> T:
        """Send a JSON body, and return the reply as `shape`."""
        response = self._call(_Request(method, httpx.URL(self.url + path), body, repeatable=method != "POST"))
        return self._read(response, shape)

    def send_once(self, method: str, path: str, body: Mapping[str, Any]) -> None:
        """Send a JSON body that must not take effect twice. The reply may be empty."""
        self._call(_Request(method, httpx.URL(self.url + path), body, repeatable=False))

    def download(self, path: str) -> str:
        """Return a plain text, or the end of a long one. One redirect may lead to another host."""
        response = self._call(_Request("GET", httpx.URL(self.url + path), is_download=True))
        return response.content.decode(errors="replace")

    def pages(self, path: str, shape: type[list[T]], *, inside: str | None = None, **params: str | int) -> list[T]:
        """Return every item of a list that is paged by `Link` headers. It may be the reply's field `inside`."""
        items: list[T] = []
        url = httpx.URL(self.url + path, params={"per_page": PAGE_SIZE, **params})
        for _ in self.page_numbers():
            response = self._get(url)
            items += self._read(response, shape, inside)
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
        response = self._call(_Request("POST", httpx.URL(self.url), body, repeatable))
        return self._read(response, shape, inside="data")

    def _get(self, url: httpx.URL) -> httpx.Response:
        """Send a GET request, and return the cached response if the service says that it still holds."""
        if self.cache is None:
            return self._call(_Request("GET", url))
        earlier = self.cache.get(str(url))
        headers = {"If-None-Match": earlier.headers["etag"]} if earlier else {}
        response = self._call(_Request("GET", url, headers=headers))
        if earlier and response.status_code == httpx.codes.NOT_MODIFIED:
            return earlier
        # A full page may be unchanged although another now follows it.
        if "etag" in response.headers and not _is_full_page(response):
            self.cache[str(url)] = response
        return response

    def _call(self, request: _Request) -> httpx.Response:
        """Send a request, with retries, and return its successful response."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda outcome: isinstance(outcome, _Failure)),
            wait=_next_wait,
            stop=_must_give_up,
            before_sleep=self._log_retry,
            sleep=time.sleep,
            retry_error_callback=self._give_up,
        )
        response = retrying(self._attempt, request)
        assert isinstance(response, httpx.Response)
        if self.check:
            self.check(response)
        if response.status_code != httpx.codes.NOT_MODIFIED:
            self._require_success(response)
        return response

    def _attempt(self, request: _Request) -> httpx.Response | _Failure:
        """Send a request once, and return the response or a temporary failure."""
        try:
            response = self._follow(request)
        except REQUEST_ERRORS as error:
            place = f"{request.url.netloc.decode()}{through_proxy(str(request.url))}"
            reason = safe_line(str(error) or type(error).__name__)
            never_sent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            return _Failure(f"could not be reached at {place}: {reason}", may_retry=request.repeatable or never_sent)
        wait = stated_wait(response, time.time())
        if is_rate_limit(response):
            # Without a stated time GitHub asks for a minute, which is every service's window too.
            return _Failure("is limiting the rate of requests", may_retry=True, wait=wait or 60)
        if response.is_server_error:
            return _Failure(f"answered {error_summary(response)}", may_retry=request.repeatable, wait=wait)
        return response

    def _log_retry(self, state: tenacity.RetryCallState) -> None:
        log.warning("%s %s. Trying again in %.0f s.", self.name, _last_failure(state).problem, state.upcoming_sleep)

    def _give_up(self, state: tenacity.RetryCallState) -> NoReturn:
        when = "later"
        if state.upcoming_sleep >= 60:
            when = f"in {math.ceil(state.upcoming_sleep / 60)} min"
        raise ServiceError(f"{self.name} {_last_failure(state).problem}. Run the same command again {when}.")

    def _follow(self, request: _Request) -> httpx.Response:
        """Send a request, and follow redirects as long as they keep the origin and the method."""
        headers = {"Accept": "application/json", "User-Agent": "epcv", **self.headers, **request.headers}
        url = request.url
        with _client(headers) as client:
            for _ in range(_REDIRECTS):
                if request.is_download:
                    response = get_bounded(client, url)
                else:
                    response = client.request(request.method, url, json=request.body)
                if not response.has_redirect_location:
                    return response
                url = self._join(url, response.headers["location"])
                if request.is_download and not self._is_own(url) and url.scheme in ("https", request.url.scheme):
                    with _client({"User-Agent": "epcv"}) as without_credentials:
                        return get_bounded(without_credentials, url)
                keeps_method = request.method == "GET" or response.status_code in (307, 308)
                if not self._is_own(url) or not keeps_method:
                    break
        target = safe_line(f"{url.scheme}://{url.netloc.decode()}{url.path}")
        raise Rejected(
            f"{self.name} redirected the request to {target}, "
            f"which was not followed. Check its address in epcv.toml. {self.advice}"
        )

    def _join(self, url: httpx.URL, link: str) -> httpx.URL:
        try:
            return url.join(link)
        except (httpx.InvalidURL, ValueError):
            raise ServiceError(f"{self.name} pointed to something that is not an address: {safe_line(link)}") from None

    def _is_own(self, url: httpx.URL) -> bool:
        """Return whether `url` has the service's origin, and so may be sent its credentials."""
        own = httpx.URL(self.url)
        return (url.scheme, url.host, url.port, url.userinfo) == (own.scheme, own.host, own.port, own.userinfo)

    def _require_success(self, response: httpx.Response) -> None:
        reply = json_of(response)
        # GraphQL reports errors inside a 200.
        has_errors = isinstance(reply, dict) and (reply.get("errors") or reply.get("errorMessages"))
        if response.is_success and not has_errors:
            return
        request = f"{response.request.method} {response.request.url.path}"
        message = f"{self.name} answered {request} with {error_summary(response)}."
        # A thing that one may not see is reported as missing, so most statuses can mean a lack of access.
        if response.status_code not in (409, 413, 422):
            message += f" {self.advice}"
        raise Rejected(message, reason=error_reason(response), status=response.status_code)

    def _read(self, response: httpx.Response, shape: type[T], inside: str | None = None) -> T:
        """Validate the reply, or its field `inside`, as `shape`."""
        where = f"{self.name}'s reply to {response.request.url.path}"
        reply = json_of(response)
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


def _is_full_page(response: httpx.Response) -> bool:
    reply = json_of(response)
    return isinstance(reply, list) and len(reply) >= PAGE_SIZE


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
        raise Refused(f"No request can be made: {safe_line(str(error))}. Check SSL_CERT_FILE.") from None
    return http_client(headers=headers, timeout=_TIMEOUT, verify=certificates, follow_redirects=False)
