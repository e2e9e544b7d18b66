"""Takes a change request to verified git commits.

The names in `__all__` are the Python API, which docs/python-api.md describes. Everything else is internal. Each name is
imported when it is first used, because Prefect takes seconds to import and most commands do not need it.
"""

from typing import TYPE_CHECKING

from epcv import _compat

if TYPE_CHECKING:
    from epcv.blocks.agents.acp.agent import AcpAgent
    from epcv.blocks.agents.api import ApiAgent
    from epcv.blocks.agents.base import Agent, AgentCall, AgentFailure, AgentResult
    from epcv.blocks.agents.claude import ClaudeAgent
    from epcv.blocks.agents.codex import CodexAgent
    from epcv.blocks.agents.command import CommandAgent
    from epcv.blocks.agents.copilot import CopilotAgent
    from epcv.blocks.agents.gemini import GeminiAgent
    from epcv.blocks.agents.opencode import OpenCodeAgent
    from epcv.blocks.forges.base import Forge, PullRequest
    from epcv.blocks.forges.gitea import GiteaPullRequests
    from epcv.blocks.forges.github import GitHubPullRequests
    from epcv.blocks.forges.gitlab import GitLabMergeRequests
    from epcv.blocks.repository import Repository
    from epcv.blocks.trackers.base import Comment, Issue, Tracker
    from epcv.blocks.trackers.github import GitHubIssues
    from epcv.blocks.trackers.jira import Jira
    from epcv.blocks.trackers.linear import Linear
    from epcv.change.plan import Capabilities, Phase, Plan, PlanStatus, Task
    from epcv.change.spend import Usage
    from epcv.config.agent import AgentSettings
    from epcv.errors import (
        ConfigError,
        EpcvError,
        Exit,
        GitError,
        Interrupted,
        PlanError,
        RateLimited,
        Refused,
        ServiceError,
        Stopped,
    )
    from epcv.evidence.attempt import Attempt
    from epcv.evidence.examine import Rule
    from epcv.evidence.ruling import Ruling
    from epcv.flows.deployed import batch as deployed_batch
    from epcv.flows.deployed import change as deployed_change
    from epcv.flows.nightly import nightly as deployed_nightly
    from epcv.flows.watch_deployed import watch as deployed_watch
    from epcv.formats.base import Format, Mark
    from epcv.roles.role import Role

__all__ = [
    "AcpAgent",
    "Agent",
    "AgentCall",
    "AgentFailure",
    "AgentResult",
    "AgentSettings",
    "ApiAgent",
    "Attempt",
    "Capabilities",
    "ClaudeAgent",
    "CodexAgent",
    "CommandAgent",
    "Comment",
    "ConfigError",
    "CopilotAgent",
    "EpcvError",
    "Exit",
    "Forge",
    "Format",
    "GeminiAgent",
    "GitError",
    "GitHubIssues",
    "GitHubPullRequests",
    "GitLabMergeRequests",
    "GiteaPullRequests",
    "Interrupted",
    "Issue",
    "Jira",
    "Linear",
    "Mark",
    "OpenCodeAgent",
    "Phase",
    "Plan",
    "PlanError",
    "PlanStatus",
    "PullRequest",
    "RateLimited",
    "Refused",
    "Repository",
    "Role",
    "Rule",
    "Ruling",
    "ServiceError",
    "Stopped",
    "Task",
    "Tracker",
    "Usage",
    "deployed_batch",
    "deployed_change",
    "deployed_nightly",
    "deployed_watch",
]

_LOCATIONS = {
    # The deployed flows.
    "deployed_change": "epcv.flows.deployed:change",
    "deployed_batch": "epcv.flows.deployed:batch",
    "deployed_nightly": "epcv.flows.nightly:nightly",
    "deployed_watch": "epcv.flows.watch_deployed:watch",
    # The blocks.
    "Repository": "epcv.blocks.repository:Repository",
    "AcpAgent": "epcv.blocks.agents.acp.agent:AcpAgent",
    "ApiAgent": "epcv.blocks.agents.api:ApiAgent",
    "ClaudeAgent": "epcv.blocks.agents.claude:ClaudeAgent",
    "CodexAgent": "epcv.blocks.agents.codex:CodexAgent",
    "CommandAgent": "epcv.blocks.agents.command:CommandAgent",
    "CopilotAgent": "epcv.blocks.agents.copilot:CopilotAgent",
    "GeminiAgent": "epcv.blocks.agents.gemini:GeminiAgent",
    "OpenCodeAgent": "epcv.blocks.agents.opencode:OpenCodeAgent",
    "GitHubIssues": "epcv.blocks.trackers.github:GitHubIssues",
    "Jira": "epcv.blocks.trackers.jira:Jira",
    "Linear": "epcv.blocks.trackers.linear:Linear",
    "GitHubPullRequests": "epcv.blocks.forges.github:GitHubPullRequests",
    "GitLabMergeRequests": "epcv.blocks.forges.gitlab:GitLabMergeRequests",
    "GiteaPullRequests": "epcv.blocks.forges.gitea:GiteaPullRequests",
    # Agents.
    "Agent": "epcv.blocks.agents.base:Agent",
    "AgentCall": "epcv.blocks.agents.base:AgentCall",
    "AgentFailure": "epcv.blocks.agents.base:AgentFailure",
    "AgentResult": "epcv.blocks.agents.base:AgentResult",
    "AgentSettings": "epcv.config.agent:AgentSettings",
    "Role": "epcv.roles.role:Role",
    "Usage": "epcv.change.spend:Usage",
    # Trackers and forges.
    "Tracker": "epcv.blocks.trackers.base:Tracker",
    "Issue": "epcv.blocks.trackers.base:Issue",
    "Comment": "epcv.blocks.trackers.base:Comment",
    "Forge": "epcv.blocks.forges.base:Forge",
    "PullRequest": "epcv.blocks.forges.base:PullRequest",
    # Plan formats.
    "Format": "epcv.formats.base:Format",
    "Mark": "epcv.formats.base:Mark",
    "Plan": "epcv.change.plan:Plan",
    "Phase": "epcv.change.plan:Phase",
    "Task": "epcv.change.plan:Task",
    "Capabilities": "epcv.change.plan:Capabilities",
    "PlanStatus": "epcv.change.plan:PlanStatus",
    # Rules.
    "Rule": "epcv.evidence.examine:Rule",
    "Attempt": "epcv.evidence.attempt:Attempt",
    "Ruling": "epcv.evidence.ruling:Ruling",
    # Errors.
    "EpcvError": "epcv.errors:EpcvError",
    "Refused": "epcv.errors:Refused",
    "ConfigError": "epcv.errors:ConfigError",
    "PlanError": "epcv.errors:PlanError",
    "Stopped": "epcv.errors:Stopped",
    "Interrupted": "epcv.errors:Interrupted",
    "RateLimited": "epcv.errors:RateLimited",
    "GitError": "epcv.errors:GitError",
    "ServiceError": "epcv.errors:ServiceError",
    "Exit": "epcv.errors:Exit",
}

# Type checkers would accept any misspelled name of a module that has `__getattr__`.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from pkgutil import resolve_name

        if name not in _LOCATIONS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return resolve_name(_LOCATIONS[name])


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_compat.install()
