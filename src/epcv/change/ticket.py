"""Telling a ticket from a request in words, and what a ticket says."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, parse_qs, urlsplit

from epcv.change.trusted_sites import Site, SiteKind, find_repository, host_of, remote_places, sites
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import Refused
from epcv.text import slug

_KEY = r"[A-Za-z][A-Za-z0-9_]*-[1-9][0-9]*"
_NUMBER = r"[1-9][0-9]*"
_REPOSITORY = r"[A-Za-z0-9][\w-]*/(?!\.\.?[/#])[\w.-]+"


@dataclass(frozen=True)
class TicketRef:
    """Where a ticket is, and what it is called."""

    site: Site
    """Always one that the user configured, whatever was pasted."""
    key: str
    """Fit for a change's name: PAY-123, GH-42, or GH-DOCS-42 for an issue of another repository."""
    id: str
    """What the tracker calls it: PAY-123, or owner/name#42."""
    url: str | None = None
    """As it was given, if it was."""

    @property
    def kind(self) -> SiteKind:
        return self.site.kind


@dataclass(frozen=True)
class Ticket:
    """A ticket as it was fetched."""

    key: str
    title: str
    url: str
    markdown: str
    """The whole of 00.request.md: title, description and comments."""


def parse_ticket(text: str, root: Path, config: Config) -> TicketRef | None:
    """Return the ticket that `text` names, or None if it is a request in words.

    Raise Refused for a ticket on no known tracker. A change's key looks the same, so look for a change first.
    """
    text = text.strip()
    if re.fullmatch(r"(?i)https?://\S+", text):
        return _from_url(text, root, config)
    if match := re.fullmatch(rf"({_REPOSITORY})?#({_NUMBER})", text):
        return _github_issue(match[1], match[2], root, config)
    if re.fullmatch(_KEY, text):
        return _from_key(text, root, config)
    return None


def closing_reference(url: str, key: str) -> str:
    """Return what to write after "Closes" so that the tracker links it, or nothing if there is no ticket.

    A GitHub issue is named in full, so that the reference holds in any repository.
    """
    if match := re.fullmatch(rf"/({_REPOSITORY})/issues/({_NUMBER})", urlsplit(url).path):
        return f"{match[1]}#{match[2]}"
    # A change called add-3-buttons begins with something like a key, too.
    if re.fullmatch(_KEY, key) and key.isupper():
        return key
    return ""


def _from_key(text: str, root: Path, config: Config) -> TicketRef | None:
    key = text.upper()
    site = _site_of_keys(config)
    if site:
        return TicketRef(site, key, key)
    if match := re.fullmatch(rf"GH-({_NUMBER})", key):
        return _github_issue(None, match[1], root, config)
    if text != key:
        return None  # With no tracker, something like "utf-8" is a request.
    raise Refused(
        f"{key} is no change here, and no tracker is set to look it up in. For Jira, put "
        f'kind = "jira" and url = "https://…" under [tracker] in {CONFIG_FILE}; for Linear, kind = "linear". '
        f'To do without a tracker: epcv run "what you want done" --id {key}'
    )


def _site_of_keys(config: Config) -> Site | None:
    """Return the Jira or Linear site on which a key such as PAY-123 is looked up."""
    kind = config.tracker.kind
    if not kind and sites("jira", config):
        kind = "jira"
    elif not kind and os.environ.get("LINEAR_API_KEY"):
        kind = "linear"
    if kind not in ("jira", "linear"):
        return None
    return next(iter(sites(kind, config)), None)


def _own_issues(root: Path, config: Config) -> tuple[Site, str] | None:
    """Return the GitHub site and repository that a bare number refers to."""
    tracker = config.tracker
    found = find_repository(("github",), root, config)
    if tracker.kind == "github" and (tracker.url or tracker.api_url):
        # The user has named the site, so the remote's path will do whatever its host.
        site = sites("github", config)[0]
        if tracker.repository:
            return site, tracker.repository
        if found:
            return site, found[1]
        places = remote_places(root, config.forge.remote)
        return (site, places[0].path) if places else None
    if not tracker.repository:
        return found
    if found:
        return found[0], tracker.repository
    return sites("github", config)[0], tracker.repository


def _github_issue(path: str | None, number: str, root: Path, config: Config, url: str | None = None) -> TicketRef:
    """Return the issue with this number in the repository at `path`, or with None in the project's own."""
    own_site, own_path = _own_issues(root, config) or (None, "")
    path = path or own_path
    if not path:
        raise Refused(
            f"#{number} would be a GitHub issue, but the remote '{config.forge.remote}' is not on a known GitHub host. "
            f'Under [tracker] in {CONFIG_FILE}, put kind = "github" and repository = "owner/name", '
            'and for GitHub Enterprise url = "https://…".'
        )
    if url:
        site = _require_known_site("github", url, config)
    else:
        site = own_site or sites("github", config)[0]
    key = f"GH-{number}"
    if own_site and (own_site.host != site.host or own_path.lower() != path.lower()):
        repository = slug(path.partition("/")[2], 20).upper() or "OTHER"
        key = f"GH-{repository}-{number}"
    return TicketRef(site, key, f"{path}#{number}", url)


def _from_url(url: str, root: Path, config: Config) -> TicketRef | None:
    try:
        parts = urlsplit(url)
        _ = parts.port  # Raises for a port that is no number.
    except ValueError:
        return None
    if match := re.fullmatch(rf"/({_REPOSITORY})/issues/({_NUMBER})/?", parts.path):
        return _github_issue(match[1], match[2], root, config, url)
    if match := re.fullmatch(rf"/[^/]+/issue/({_KEY})(?:/[^/]*)?", parts.path):
        linear_key = match[1].upper()
        return TicketRef(_require_known_site("linear", url, config), linear_key, linear_key, url)
    if key := _jira_key(parts):
        return TicketRef(_require_known_site("jira", url, config), key, key, url)
    return None


def _jira_key(parts: SplitResult) -> str | None:
    """Return the key from an issue's page, a board with the issue selected, an issue list or a service queue."""
    selected = parse_qs(parts.query).get("selectedIssue", [""])[0]
    if re.fullmatch(_KEY, selected):
        return selected.upper()
    match = re.search(rf"/(?:browse|projects/[^/]+/(?:issues|queues/.+))/({_KEY})/?$", parts.path)
    return match[1].upper() if match else None


def _require_known_site(kind: SiteKind, url: str, config: Config) -> Site:
    """Return the configured site that the address is on. Refuse any other, which must get no credentials."""
    parts = urlsplit(url)
    for site in sites(kind, config):
        base = urlsplit(site.url)
        if (site.host, base.port) == (host_of(url), parts.port) and parts.path.startswith(f"{base.path}/"):
            return site
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    if kind == "jira":
        address += re.split(r"/(?:browse|projects|secure|jira/(?:software|core|servicedesk))/", parts.path)[0]
    raise Refused(
        f"That ticket is on {address}, which is not a configured tracker, so no credentials were sent to it. "
        f'If it is yours, put kind = "{kind}" and url = "{address}" under [tracker] in {CONFIG_FILE}.'
    )
