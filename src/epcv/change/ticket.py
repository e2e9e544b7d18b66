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
    key: str
    title: str
    url: str
    markdown: str
    """The whole of 00.request.md: title, description and comments."""


def parse_ticket(text: str, root: Path, config: Config) -> TicketRef | None:
    """None for ordinary request text. Raises Refused for a ticket on no known tracker, so look for a change first."""
    text = text.strip()
    if re.fullmatch(r"(?i)https?://\S+", text):
        return _from_url(text, root, config)
    if match := re.fullmatch(rf"({_REPOSITORY})?#({_NUMBER})", text):
        return _github_issue(match[1], match[2], root, config)
    if not re.fullmatch(_KEY, text):
        return None
    key, site = text.upper(), _site_of_keys(config)
    if not site and (match := re.fullmatch(rf"GH-({_NUMBER})", key)):
        return _github_issue(None, match[1], root, config)
    if site:
        return TicketRef(site, key, key)
    if text != key:
        return None
    raise Refused(
        f"{key} is no change here, and no tracker is set to look it up in. For Jira, put "
        f'kind = "jira" and url = "https://…" under [tracker] in {CONFIG_FILE}; for Linear, kind = "linear". '
        f'To do without a tracker: epcv run "what you want done" --id {key}'
    )


def closing_reference(url: str, key: str) -> str:
    """What to write after "Closes" so that the tracker links it. A GitHub issue is named in full, to hold anywhere."""
    match = re.fullmatch(rf"/({_REPOSITORY})/issues/({_NUMBER})", urlsplit(url).path)
    if match:
        return f"{match[1]}#{match[2]}"
    # A change called add-3-buttons begins with something like a key, too.
    return key if re.fullmatch(_KEY, key) and key.isupper() else ""


def _site_of_keys(config: Config) -> Site | None:
    kind = config.tracker.kind
    if not kind and sites("jira", config):
        kind = "jira"
    elif not kind and os.environ.get("LINEAR_API_KEY"):
        kind = "linear"
    return next(iter(sites(kind, config)), None) if kind in ("jira", "linear") else None


def _own_issues(root: Path, config: Config) -> tuple[Site, str] | None:
    """The GitHub site and repository that a bare number refers to."""
    tracker, found = config.tracker, find_repository(("github",), root, config)
    if tracker.kind == "github" and (tracker.url or tracker.api_url):
        site = sites("github", config)[0]
        paths = [place.path for place in remote_places(root, config.forge.remote)]
        path = tracker.repository or (found[1] if found else next(iter(paths), None))
        return (site, path) if path else None
    if tracker.repository:
        return (found[0] if found else sites("github", config)[0]), tracker.repository
    return found


def _github_issue(path: str | None, number: str, root: Path, config: Config, url: str | None = None) -> TicketRef:
    own = _own_issues(root, config)
    if not (path := path or (own[1] if own else None)):
        raise Refused(
            f"#{number} would be a GitHub issue, but the remote '{config.forge.remote}' is not on a known GitHub host. "
            f'Under [tracker] in {CONFIG_FILE}, put kind = "github" and repository = "owner/name", '
            'and for GitHub Enterprise url = "https://…".'
        )
    site = _known("github", url, config) if url else own[0] if own else sites("github", config)[0]
    is_own = own is None or (own[0].host, own[1].lower()) == (site.host, path.lower())
    prefix = "GH" if is_own else f"GH-{slug(path.partition('/')[2], 20).upper() or 'OTHER'}"
    return TicketRef(site, f"{prefix}-{number}", f"{path}#{number}", url)


def _from_url(url: str, root: Path, config: Config) -> TicketRef | None:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return None
    if match := re.fullmatch(rf"/({_REPOSITORY})/issues/({_NUMBER})/?", parts.path):
        return _github_issue(match[1], match[2], root, config, url)
    if match := re.fullmatch(rf"/[^/]+/issue/({_KEY})(?:/[^/]*)?", parts.path):
        return TicketRef(_known("linear", url, config), match[1].upper(), match[1].upper(), url)
    if key := _jira_key(parts):
        return TicketRef(_known("jira", url, config), key, key, url)
    return None


def _jira_key(parts: SplitResult) -> str | None:
    """From an issue's page, a board with the issue selected, a project's issue list or a service queue."""
    selected = parse_qs(parts.query).get("selectedIssue", [""])[0]
    if re.fullmatch(_KEY, selected):
        return selected.upper()
    match = re.search(rf"/(?:browse|projects/[^/]+/(?:issues|queues/.+))/({_KEY})/?$", parts.path)
    return match[1].upper() if match else None


def _known(kind: SiteKind, url: str, config: Config) -> Site:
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
