"""Every block, for Prefect's `prefect.collections` entry point: importing this makes their types known."""

from epcv.blocks.agents.registry import AGENT_BLOCKS
from epcv.blocks.forges.gitea import GiteaPullRequests
from epcv.blocks.forges.github import GitHubPullRequests
from epcv.blocks.forges.gitlab import GitLabMergeRequests
from epcv.blocks.repository import Repository
from epcv.blocks.trackers.github import GitHubIssues
from epcv.blocks.trackers.jira import Jira
from epcv.blocks.trackers.linear import Linear

BLOCKS = (
    Repository,
    *AGENT_BLOCKS,
    GitHubIssues,
    Jira,
    Linear,
    GitHubPullRequests,
    GitLabMergeRequests,
    GiteaPullRequests,
)
