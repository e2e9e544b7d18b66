"""Answers an agent's permission requests from the role's rules."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from acp import schema

from epcv.blocks.agents.acp.tool_use import ToolUse
from epcv.roles.permissions import Rules
from epcv.roles.role import Role
from epcv.roles.shell import refused_command
from epcv.workspace.process.sandbox import Access


def reason_to_refuse(use: ToolUse, role: Role, access: Access) -> str | None:
    """Return what the role may not do, as in "run `git push`", or None if it may use the tool so."""
    permissions = role.permissions
    match use.kind:
        case "think":
            return None
        case "read":
            return _refused_path("read", use.paths, permissions.read, access)
        case "search":
            return _refused_search(use, role, access)
        case "edit" | "delete" | "move":
            return _refused_edit(use, role, access)
        case "execute":
            return _refused_script(use.command or use.command_in_title, permissions.bash)
        case "fetch":
            return _refused_fetch(use, permissions.webfetch)
        case "switch_mode":
            # In another mode the agent might stop asking.
            return "switch to another mode"
    return _refused_other(use, role, access)


def answer(options: Sequence[schema.PermissionOption], allowed: bool) -> schema.RequestPermissionResponse:
    """Choose an option that holds for this request only. The agent could save an "always" in the user's settings."""
    kinds = ["allow_once", "reject_once"] if allowed else ["reject_once"]
    for kind in kinds:
        for option in options:
            if option.kind == kind:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
    return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


def _refused_other(use: ToolUse, role: Role, access: Access) -> str | None:
    """Judge a tool of no known kind, such as an MCP server's, by what it shows. Only the coder may use one."""
    if not role.writes or not role.permissions.edit.usable:
        return f"use the tool `{use.title}`"
    if use.command:
        return _refused_script(use.command, role.permissions.bash)
    if use.has_diff:
        return _refused_edit(use, role, access)
    if use.paths:
        return _refused_path("change", use.paths, role.permissions.edit, access)
    return None


def _refused_script(script: str, rules: Rules) -> str | None:
    if not script.strip():
        return None if _allows_everything(rules) else "run a command without saying which"
    if refused := refused_command(script, rules):
        return f"run `{refused}`"
    return None


def _refused_fetch(use: ToolUse, rules: Rules) -> str | None:
    url = use.arguments.get("url")
    if not isinstance(url, str):
        return None if _allows_everything(rules) else "fetch from the web"
    return None if rules.allows(url) else f"fetch {url}"


def _refused_search(use: ToolUse, role: Role, access: Access) -> str | None:
    # The protocol has one kind for both.
    if not role.permissions.glob.usable or not role.permissions.grep.usable:
        return "search files"
    if not use.paths:
        return None
    return _refused_path("search", use.paths, role.permissions.read, access)


def _refused_edit(use: ToolUse, role: Role, access: Access) -> str | None:
    workspace = access.workspace.resolve()
    for path in use.paths:
        file = _resolved(path, access)
        if file.is_relative_to(workspace):
            if ".git" in (part.lower() for part in file.relative_to(workspace).parts):
                return f"change {path}, which is git's own"
        elif not any(file.is_relative_to(folder.resolve()) for folder in access.writable):
            return f"change {path}, which is outside the repository"
    return _refused_path("change", use.paths, role.permissions.edit, access)


def _refused_path(verb: str, paths: list[str], rules: Rules, access: Access) -> str | None:
    if not rules.usable:
        return f"{verb} files"
    if not paths and not _allows_everything(rules):
        return f"{verb} a file without saying which"
    workspace = access.workspace.resolve()
    for path in paths:
        file = _resolved(path, access)
        if file.is_relative_to(workspace):
            file = file.relative_to(workspace)
        # With a leading slash as well, so that `**/*.key` covers the root.
        if not rules.allows(str(file), str("/" / file)):
            return f"{verb} {file}"
    return None


def _resolved(path: str, access: Access) -> Path:
    """Return the file that a path means. Links are followed, so that none leads round a rule."""
    if path.startswith("file://"):
        path = unquote(path.removeprefix("file://"))
    return Path(os.path.realpath(access.workspace / os.path.expanduser(path.replace("\0", ""))))


def _allows_everything(rules: Rules) -> bool:
    return rules.default and not rules.denied
