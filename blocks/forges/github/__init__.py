"""GitHub as a forge."""

from epcv.blocks.forges.github.block import GitHubPullRequests

__all__ = ["GitHubPullRequests"]
