"""Where a Prefect server is, and the credentials for it."""

import ipaddress
from dataclasses import dataclass, field
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Connection:
    """The addresses of a server's API and UI, and what it takes to sign in."""

    api_url: str
    ui_url: str
    auth: str | None = field(default=None, repr=False)
    """`user:password`."""
    api_key: str | None = field(default=None, repr=False)
    embedded: bool = False

    @property
    def cloud(self) -> bool:
        """Whether this is a workspace of Prefect Cloud."""
        path = urlsplit(self.api_url).path
        return "/accounts/" in path and "/workspaces/" in path

    @property
    def loopback(self) -> bool:
        return is_loopback(self.api_url)

    @property
    def name(self) -> str:
        """The API's address without any login, for messages."""
        return _without_login(self.api_url)

    def page_url(self, path: str = "") -> str:
        """Return the address of a page in Prefect's newer UI. The older one clips a gate's description."""
        base = _without_login(self.ui_url).rstrip("/")
        if self.cloud or base.endswith("/v2"):
            return f"{base}/{path}"
        return f"{base}/v2/{path}"

    def run_url(self, flow_run_id: object) -> str:
        return self.page_url(f"runs/flow-run/{flow_run_id}")

    def artifact_url(self, artifact_id: object) -> str:
        return self.page_url(f"artifacts/artifact/{artifact_id}")


def is_loopback(url: str) -> bool:
    """Return whether the address is on this machine, where no proxy could reach it."""
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
