"""Reaching GitHub, for its issues and its pull requests alike."""

import os
from urllib.parse import quote

import httpx
from pydantic import SecretStr

from epcv.blocks.logins import GH, login_token
from epcv.blocks.service import Api, Rejected, Shape, credential, reveal
from epcv.change.trusted_sites import host_of

BODY_LIMIT = 65_536
"""Characters in a comment or a pull request's description."""


class _Permission(Shape):
    permission: str


def token_names(url: str) -> tuple[str, ...]:
    """Return the environment variables that may hold the token for `url`, in order of preference.

    As with the `gh` program, a token for github.com is not offered to an Enterprise Server, nor the reverse.
    """
    host = host_of(url)
    # In a workflow, GITHUB_TOKEN belongs to the server that runs it.
    workflow_host = host_of(os.environ.get("GITHUB_SERVER_URL", ""))
    if _is_hosted_by_github(host):
        if workflow_host in ("", host):
            return ("GH_TOKEN", "GITHUB_TOKEN")
        return ("GH_TOKEN",)
    if workflow_host == host:
        return ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITHUB_TOKEN")
    return ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def _is_hosted_by_github(host: str) -> bool:
    return host == "github.com" or host.endswith(".ghe.com")


def find_token(url: str, api_url: str | None = None) -> SecretStr | None:
    """Return the token for `url` from the environment, or else from `gh`."""
    return credential(*token_names(url)) or login_token(GH, url, api_url)


def rest_url(url: str) -> str:
    """Return the usual address of the REST API of the GitHub at `url`."""
    host = host_of(url)
    if _is_hosted_by_github(host):
        return f"https://api.{host}"
    return f"{url}/api/v3"


def connect(
    url: str,
    api_url: str | None,
    token: SecretStr | None,
    *,
    graphql: bool = False,
    cache: dict[str, httpx.Response] | None = None,
) -> Api:
    """Return a client for GitHub's REST or GraphQL API."""
    base = api_url or rest_url(url)
    if graphql:
        base = f"{base.removesuffix('/v3')}/graphql"
    names = " or ".join(token_names(url))
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    if token:
        headers["Authorization"] = f"Bearer {reveal(token, names)}"
    advice = f"Check that {names}, or else gh's login, has access to this repository."
    return Api("GitHub", base, headers, advice, cache)


def may_write(api: Api, repository: str, login: str) -> bool:
    """Return whether this person may push. A comment's `author_association` does not say."""
    try:
        found = api.get(f"/repos/{repository}/collaborators/{quote(login, safe='')}/permission", _Permission)
    except Rejected as error:
        if error.status != 404:
            raise
        return False
    return found.permission in ("admin", "write")
