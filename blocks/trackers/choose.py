"""The block for a site, with its credentials from the environment."""

import os

from epcv.blocks.github import find_token
from epcv.blocks.service import credential
from epcv.blocks.trackers.base import Tracker
from epcv.blocks.trackers.github import GitHubIssues
from epcv.blocks.trackers.jira import Jira
from epcv.blocks.trackers.linear import API_URL, Linear
from epcv.change.trusted_sites import Site
from epcv.config.model import Config
from epcv.errors import Refused


def tracker_for(site: Site, config: Config) -> Tracker:
    """Return the block for a tracker's site, or raise Refused if its credentials are not set."""
    if site.kind == "jira":
        return _jira(site, config)
    if site.kind == "github":
        return GitHubIssues(url=site.url, api_url=site.api_url, token=find_token(site.url, site.api_url))
    token = credential("LINEAR_API_KEY")
    if not token:
        raise Refused("Linear needs a personal API key. Put it in the environment variable LINEAR_API_KEY.")
    return Linear(token=token, api_url=site.api_url or API_URL)


def _jira(site: Site, config: Config) -> Jira:
    cloud = config.tracker.cloud
    if cloud is None:
        cloud = site.host.endswith((".atlassian.net", ".jira.com"))
    user = (os.environ.get("JIRA_EMAIL") or os.environ.get("JIRA_USERNAME") or "").strip() or None
    token = credential("JIRA_API_TOKEN")
    if cloud and not (user and token):
        raise Refused(f"{site.url} needs the environment variables JIRA_EMAIL and JIRA_API_TOKEN.")
    if not cloud and (personal := credential("JIRA_PERSONAL_TOKEN", "JIRA_PAT")):
        user = None
        token = personal
    if not token:
        raise Refused(
            f"{site.url} needs a personal access token in the environment variable JIRA_PERSONAL_TOKEN. "
            "If it is Jira Cloud, put cloud = true under [tracker] in epcv.toml."
        )
    return Jira(url=site.url, api_url=site.api_url, cloud=cloud, user=user, token=token)
