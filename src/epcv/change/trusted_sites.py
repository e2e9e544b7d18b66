"""The trackers and forges that may be sent credentials: those named in epcv.toml or the environment, and no others."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from epcv.config.model import Config
from epcv.config.services import repository_path, web_address
from epcv.errors import ConfigError
from epcv.workspace.git.commands import Git

SiteKind = Literal["jira", "github", "linear", "gitlab"]

_PUBLIC: dict[SiteKind, str] = {
    "github": "https://github.com",
    "gitlab": "https://gitlab.com",
    "linear": "https://linear.app",
}
_VARIABLES: dict[SiteKind, tuple[str, ...]] = {
    "jira": ("JIRA_URL", "JIRA_BASE_URL", "JIRA_SERVER"),
    "github": ("GH_HOST", "GITHUB_SERVER_URL"),
    "gitlab": ("GITLAB_HOST", "CI_SERVER_URL"),
}
_ALIASES = {"www.github.com": "github.com", "ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


@dataclass(frozen=True)
class Site:
    kind: SiteKind
    url: str
    """As a browser opens it."""
    api_url: str | None = None

    @property
    def host(self) -> str:
        return host_of(self.url)


@dataclass(frozen=True)
class Remote:
    """What a git remote's URL says of its place on a forge."""

    host: str
    path: str

    def path_on(self, site: Site) -> str:
        """A GitLab under https://host/gitlab has that prefix in its https remotes, but not in its projects' paths."""
        rest = self.path.removeprefix(urlsplit(site.url).path.strip("/") + "/")
        return rest if "/" in rest else self.path


def host_of(url: str) -> str:
    host = urlsplit(url).hostname or ""
    return _ALIASES.get(host, host)


def sites(kind: SiteKind, config: Config) -> list[Site]:
    """The most specific first: epcv.toml, the environment, the public service."""
    implied = [Site(kind, url) for url in (*named_in_environment(kind), _PUBLIC.get(kind)) if url]
    tables = [table for table in (config.tracker, config.forge) if table.kind == kind]
    stated = [
        Site(kind, table.url or implied[0].url, table.api_url)
        for table in tables
        if table.url or (table.api_url and implied)
    ]
    return stated + implied


def named_in_environment(kind: SiteKind) -> list[str]:
    found = []
    for name in _VARIABLES.get(kind, ()):
        if value := os.environ.get(name, "").strip():
            try:
                found.append(web_address(value))
            except ValueError as error:
                raise ConfigError(f"The environment variable {name} is not usable: {error}.") from None
    return found


def parse_remote(url: str) -> Remote | None:
    """From https://, ssh://, git:// and user@host:path. None for a local path."""
    match = re.fullmatch(r"(?:https?|ssh|git|git\+ssh|ssh\+git)://(?:[^/]*@)?(\[[^]]+\]|[^/:]+)(?::\d*)?/(.+)", url)
    if "://" not in url:
        match = re.fullmatch(r"(?:[^/:]*@)?([^/:]+):(.+)", url)
    if not match:
        return None
    try:
        return Remote(host_of(f"//{match[1]}"), repository_path(unquote(match[2])))
    except ValueError:
        return None


def remote_places(root: Path, name: str) -> list[Remote]:
    """The remote's URL as written, then as git's `insteadOf` rules rewrite it: either may name the forge."""
    if not (git := Git.find(root)):
        return []
    urls = (git.setting(f"remote.{name}.url"), git.attempt("remote", "get-url", "--", name))
    return [place for url in urls if url and (place := parse_remote(url.strip()))]


def find_repository(kinds: tuple[SiteKind, ...], root: Path, config: Config) -> tuple[Site, str] | None:
    """The known site of one of these kinds that the remote is on, and the repository's path there."""
    forge = config.forge
    places = remote_places(root, forge.remote)
    if forge.kind in kinds and forge.kind and (forge.url or forge.api_url or (forge.repository and not places)):
        # The user has named the site, so the remote's host may be an ssh alias or a mirror.
        site = next((s for s in sites(forge.kind, config) if s.url == forge.url), sites(forge.kind, config)[0])
        path = forge.repository or next((place.path_on(site) for place in places), None)
        return (site, path) if path else None
    for place in places:
        for site in (site for kind in kinds for site in sites(kind, config)):
            if site.host == place.host:
                return site, forge.repository or place.path_on(site)
    return None
