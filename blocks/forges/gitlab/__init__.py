"""GitLab as a forge."""

from epcv.blocks.forges.gitlab.block import GitLabMergeRequests

__all__ = ["GitLabMergeRequests"]
