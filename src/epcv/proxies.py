"""The proxy variables: which of them cannot be used, and HTTP clients that say so."""

import os
import urllib.request
from typing import Any

import httpx
from socksio import SOCKSError

from epcv.errors import Refused

REQUEST_ERRORS = (httpx.RequestError, SOCKSError)
"""httpx lets socksio's own error through when a proxy does not answer in SOCKS 5."""


def unusable_proxy() -> str | None:
    """Say which proxy variable httpx refuses, if any. One is enough to stop every client, whatever it calls."""
    proxies = urllib.request.getproxies()
    if "*" in proxies.get("no", "").replace(" ", "").split(","):
        return None
    for scheme in ("http", "https", "all"):
        address = proxies.get(scheme)
        if address and not _is_usable(address):
            # The address is left out, because it may hold a password.
            return (
                f"{_variable(scheme)} names a proxy that epcv cannot use. The proxy variables take an address like "
                "socks5://host:1080, beginning with socks5://, socks5h://, http:// or https://. "
                "Correct it, or unset it."
            )
    return None


def through_proxy(url: str) -> str:
    """Return words for an error message that name the proxy for this address. They are empty if there is none."""
    proxies = urllib.request.getproxies()
    address = httpx.URL(url)
    for scheme in (address.scheme, "all"):
        if proxies.get(scheme) and not urllib.request.proxy_bypass(address.netloc.decode()):
            return f" through the proxy in {_variable(scheme)}"
    return ""


def http_client(**options: Any) -> httpx.Client:
    """Make an httpx client, or refuse with the variable that prevents it."""
    try:
        return httpx.Client(**options)
    except (OSError, ValueError, httpx.InvalidURL) as error:
        cause = unusable_proxy() or f"{error}. Check SSL_CERT_FILE, NO_PROXY and the other proxy variables."
        raise Refused(f"No request can be made: {cause}") from None


def _is_usable(address: str) -> bool:
    if "://" not in address:
        address = f"http://{address}"
    try:
        httpx.Proxy(address)
    except (ValueError, httpx.InvalidURL):
        return False
    return True


def _variable(scheme: str) -> str:
    """Return the variable's name as the user spelled it. Lower case wins, as it does in httpx."""
    name = f"{scheme}_proxy"
    return name if name in os.environ else name.upper()
