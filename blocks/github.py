"""Reaching GitHub, for its issues and its pull requests alike."""

import os

from pydantic import SecretStr

from epcv.blocks.service import Api, credential, reveal
from epcv.change.trusted_sites import host_of

BODY_LIMIT = 65_536
"""Characters in a comment or a pull request's description."""


def token_names(url: str) -> tuple[str, ...]:
    """As with the `gh` program, a token for github.com is not offered to an Enterprise Server, nor the reverse."""
    host, workflow = host_of(url), host_of(os.environ.get("GITHUB_SERVER_URL", ""))
    own = ("GH_TOKEN", "GITHUB_TOKEN")
    if host == "github.com" or host.endswith(".ghe.com"):
        return own if workflow in ("", host) else own[:1]
    # In a workflow, GITHUB_TOKEN belongs to the server that runs it.
    return ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", *(own[1:] if workflow == host else ()))


def find_token(url: str) -> SecretStr | None:
    return credential(*token_names(url))


def rest_url(url: str) -> str:
    host = host_of(url)
    return f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{url}/api/v3"


def connect(url: str, api_url: str | None, token: SecretStr | None, *, graphql: bool = False) -> Api:
    base, names = api_url or rest_url(url), " or ".join(token_names(url))
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    if token:
        headers["Authorization"] = f"Bearer {reveal(token, names)}"
    advice = f"Check that {names} holds a token with access to this repository."
    return Api("GitHub", f"{base.removesuffix('/v3')}/graphql" if graphql else base, headers, advice)
