"""The block for a repository's forge, with its credentials from the environment or from a login."""

from pathlib import Path

from epcv.blocks.forges.base import Forge
from epcv.blocks.forges.gitea import GiteaPullRequests
from epcv.blocks.forges.github import GitHubPullRequests
from epcv.blocks.forges.gitlab import GitLabMergeRequests
from epcv.blocks.github import find_token, token_names
from epcv.blocks.logins import GLAB, login_token
from epcv.blocks.service import credential
from epcv.change.trusted_sites import find_repository
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import Refused


def forge_for(root: Path, config: Config) -> Forge:
    """Return the block for the forge that the repository's remote is on."""
    kind = config.forge.site_kind
    found = find_repository((kind,) if kind else ("github", "gitlab", "gitea"), root, config)
    if not found:
        raise Refused(
            f"The remote '{config.forge.remote}' is not on a known forge. Under [forge] in {CONFIG_FILE}, put "
            'kind = "github", "gitlab", "gitea" or "forgejo" and url = "https://…", and repository = "owner/name" '
            "if the remote's URL does not show it."
        )
    site, repository = found
    block: type[GitHubPullRequests | GitLabMergeRequests | GiteaPullRequests]
    if site.kind == "github":
        block = GitHubPullRequests
        token = find_token(site.url, site.api_url)
        sources = f"{' or '.join(token_names(site.url))}, or from `gh auth login`"
    elif site.kind == "gitlab":
        block = GitLabMergeRequests
        token = credential("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN") or login_token(GLAB, site.url, site.api_url)
        sources = "GITLAB_TOKEN or GITLAB_ACCESS_TOKEN, or from `glab auth login`"
    else:
        block = GiteaPullRequests
        token = credential("GITEA_TOKEN")
        sources = "GITEA_TOKEN"
    if not token:
        raise Refused(f"A {block.noun} on {site.url} needs a token in the environment variable {sources}.")
    return block(url=site.url, api_url=site.api_url, repository=repository, token=token)
