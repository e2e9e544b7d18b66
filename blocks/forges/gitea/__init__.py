"""Gitea and Forgejo as a forge."""

from epcv.blocks.forges.gitea.block import GiteaPullRequests

__all__ = ["GiteaPullRequests"]
