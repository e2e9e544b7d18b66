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

SiteKind = Literal["jira", "github", "linear", "gitlab", "gitea"]

_PUBLIC: dict[SiteKind, str] = {
    "github": "https://github.com",
    "gitlab": "https://gitlab.com",
    "gitea": "https://codeberg.org",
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
    """A tracker or forge on the web."""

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
        """Return the repository's path on this site.

        A GitLab under https://host/gitlab has that prefix in its https remotes, but not in its projects' paths.
        """
        rest = self.path.removeprefix(urlsplit(site.url).path.strip("/") + "/")
        return rest if "/" in rest else self.path


def host_of(url: str) -> str:
    """Return the address's host, by its usual name if it has several."""
    host = urlsplit(url).hostname or ""
    return _ALIASES.get(host, host)


def sites(kind: SiteKind, config: Config) -> list[Site]:
    """Return the trusted sites of this kind, the most specific first: epcv.toml, the environment, the public one."""
    implied = [Site(kind, url) for url in named_in_environment(kind)]
    if kind in _PUBLIC:
        implied.append(Site(kind, _PUBLIC[kind]))
    stated = []
    for table, its_kind in ((config.tracker, config.tracker.kind), (config.forge, config.forge.site_kind)):
        if its_kind != kind:
            continue
        if table.url:
            stated.append(Site(kind, table.url, table.api_url))
        elif table.api_url and implied:
            stated.append(Site(kind, implied[0].url, table.api_url))
    return stated + implied


def named_in_environment(kind: SiteKind) -> list[str]:
    """Return the addresses that environment variables give for this kind of site."""
    found = []
    for name in _VARIABLES.get(kind, ()):
        value = os.environ.get(name, "").strip()
        if not value:
            continue
        try:
            found.append(web_address(value))
        except ValueError as error:
            raise ConfigError(f"The environment variable {name} is not usable: {error}.") from None
    return found


def parse_remote(url: str) -> Remote | None:
    """Parse an https://, ssh:// or git:// URL, or user@host:path. Return None for a local path."""
    if "://" in url:
        match = re.fullmatch(r"(?:https?|ssh|git|git\+ssh|ssh\+git)://(?:[^/]*@)?(\[[^]]+\]|[^/:]+)(?::\d*)?/(.+)", url)
    else:
        match = re.fullmatch(r"(?:[^/:]*@)?([^/:]+):(.+)", url)
    if not match:
        return None
    try:
        return Remote(host_of(f"//{match[1]}"), repository_path(unquote(match[2])))
    except ValueError:
        return None


def remote_places(root: Path, name: str) -> list[Remote]:
    """Return the remote's URL as written, then as git's `insteadOf` rules rewrite it: either may name the forge."""
    git = Git.find(root)
    if not git:
        return []
    urls = (git.setting(f"remote.{name}.url"), git.attempt("remote", "get-url", "--", name))
    places = [parse_remote(url.strip()) for url in urls if url]
    return [place for place in places if place]


def find_repository(kinds: tuple[SiteKind, ...], root: Path, config: Config) -> tuple[Site, str] | None:
    """Return the known site of one of these kinds that the remote is on, and the repository's path there."""
    forge = config.forge
    places = remote_places(root, forge.remote)
    is_stated = forge.url or forge.api_url or (forge.repository and not places)
    if forge.site_kind and forge.site_kind in kinds and is_stated:
        return _stated_repository(forge.site_kind, places, config)
    for place in places:
        for kind in kinds:
            for site in sites(kind, config):
                if site.host == place.host:
                    return site, forge.repository or place.path_on(site)
    return None


def _stated_repository(kind: SiteKind, places: list[Remote], config: Config) -> tuple[Site, str] | None:
    """Return the repository on the forge that epcv.toml names. The remote's host may be an ssh alias or a mirror."""
    candidates = sites(kind, config)
    site = next((site for site in candidates if site.url == config.forge.url), candidates[0])
    if config.forge.repository:
        return site, config.forge.repository
    if places:
        return site, places[0].path_on(site)
    return None
