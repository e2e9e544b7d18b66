"""The names of roles and agents. Apart from the settings, so that the command line can list them without pydantic."""

from typing import Literal, get_args

RoleName = Literal["explorer", "planner", "coder", "verifier", "inspector"]
ROLE_NAMES: tuple[RoleName, ...] = get_args(RoleName)
ROLES_FOLDER = ".agents/roles"
AgentKind = Literal["command", "claude", "codex", "copilot", "gemini", "opencode", "api", "acp"]
