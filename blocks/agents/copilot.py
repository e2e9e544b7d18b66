"""GitHub Copilot CLI, with the prompt piped in."""

import contextlib
import json
import re
import sys
from datetime import datetime
from pathlib import Path

from epcv.blocks.agents.base import AgentCall, AgentFailure, Login
from epcv.blocks.agents.limits import kind_of_status, wait_in_error, wait_until
from epcv.blocks.agents.logins import copilot_logins
from epcv.blocks.agents.program import (
    Event,
    Launch,
    ProgramAgent,
    Reader,
    folder,
    model_option,
    spent,
    split_tools,
    tuning_settings,
    with_patterns,
)
from epcv.blocks.agents.transcript import Transcript
from epcv.roles.role import Role
from epcv.workspace.process.runner import Result

_TOOLS = {
    "read": ["view"],
    "glob": ["glob"],
    "grep": ["grep", "rg"],
    "edit": ["create", "edit", "apply_patch"],
    "bash": ["bash", "read_bash", "write_bash", "stop_bash", "list_bash"],
    "webfetch": ["web_fetch"],
}
_STATUS_OF_ERROR = {"authentication": 401, "authorization": 403, "rate_limit": 429, "quota": 429}
_UNUSABLE_LOGIN = re.compile(r"(?:No authentication information found|Classic Personal Access Tokens).*", re.IGNORECASE)
# Copilot matches a program's name, with the subcommand for git and gh, and never the arguments.
_COMMAND_NAME = re.compile(r"((?:git|gh) \w[\w-]*|\w[\w.-]*) ?\*")


class CopilotAgent(ProgramAgent):
    """GitHub Copilot CLI, with your own login and settings."""

    _block_type_name = "epcv Copilot Agent"
    program = "copilot"
    package = "@github/copilot"
    usual_key_variable = "COPILOT_GITHUB_TOKEN"
    provider = "github-copilot"
    login = "Log in again with `copilot login`, or check COPILOT_GITHUB_TOKEN or COPILOT_PROVIDER_API_KEY."

    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        usage = scratch / "usage.json"
        arguments = ["--output-format", "json", "--no-ask-user", "--usage-output-file", str(usage)]
        arguments += [*model_option(model), *_permission_options(call.role)]
        if call.resume:
            arguments.append(f"--resume={call.resume}")
        return Launch(arguments, _Reader(Transcript(call), usage), self.unattended_variables())

    def unattended_variables(self) -> dict[str, str]:
        # It would wait ten minutes for a server that the model left running.
        return {"COPILOT_TASK_WAIT_TIMEOUT_SECONDS": "1"}

    def own_folders(self) -> list[Path]:
        cache = folder("XDG_CACHE_HOME", "Library/Caches" if sys.platform == "darwin" else ".cache")
        return [folder("COPILOT_HOME", ".copilot"), cache / "copilot"]

    def settings_files(self, root: Path) -> list[Path]:
        return [self.own_folders()[0] / "mcp-config.json", root / ".mcp.json", root / ".github/mcp.json"]

    def logins(self, role: Role, root: Path) -> list[Login]:
        return copilot_logins(self.own_folders()[0])

    def gaps(self, role: Role) -> list[str]:
        bash = role.permissions.bash
        gaps = tuning_settings(role) + with_patterns(role, "read", "glob", "grep", "edit", "webfetch")
        if bash.usable and not bash.default:
            gaps.append("a list of allowed commands in full: it also runs those it deems harmless, such as `git tag`")
        for pattern, allows in bash.patterns:
            if not _shell_rules([pattern]) or allows == bash.default:
                gaps.append(f"the bash pattern `{pattern}`")
        return gaps


def _shell_rules(patterns: list[str]) -> list[str]:
    """Translate the bash patterns that Copilot can express into its rules, and drop the others."""
    matches = map(_COMMAND_NAME.fullmatch, patterns)
    return [f"shell({match[1]}:*)" for match in matches if match]


def _permission_options(role: Role) -> list[str]:
    """Return the options that enforce the role's permissions."""
    bash = role.permissions.bash
    options = _tool_options(role)
    if bash.default:
        # It would otherwise refuse a command that names an interpreter outside the workspace, or a local server.
        options += ["--allow-all-tools", "--allow-all-paths", "--allow-all-urls"]
    else:
        options += [f"--allow-tool={rule}" for rule in _shell_rules(bash.allowed)]
        if role.permissions.edit.usable:
            options.append("--allow-tool=write")
    options += [f"--deny-tool={rule}" for rule in _shell_rules(bash.denied)]
    if not role.writes:
        options.append("--deny-tool=write")
    return options


def _tool_options(role: Role) -> list[str]:
    """Return the options that take tools away. Plan mode and `--deny-tool write` leave the shell free to write."""
    usable, unusable = split_tools(role, _TOOLS)
    if not role.writes:
        # An empty list would mean every tool.
        return ["--disable-builtin-mcps", "--available-tools", *(usable or ["none"])]
    if unusable:
        return ["--excluded-tools", *unusable]
    return []


class _Reader(Reader):
    """Follows Copilot's JSON events, and reads its usage file at the end."""

    def __init__(self, transcript: Transcript, usage_file: Path) -> None:
        super().__init__(transcript)
        self._usage_file = usage_file
        self._quota_resets: str | None = None

    def take(self, event: Event) -> None:
        data = event.get("data", {})
        match event["type"]:
            case "assistant.message":
                self.transcript.said(data["content"])
                if data["content"] and not data.get("parentToolCallId"):
                    self.text = data["content"]
            case "tool.execution_start":
                self.transcript.tool(data["toolName"], data.get("arguments"))
            case "tool.execution_complete":
                output = data.get("result", {}).get("content")
                self.transcript.result(output or data.get("error", {}).get("message", ""))
            case "model.call_failure":
                self.note_retry(f"The request failed: {data.get('errorMessage') or data.get('statusCode')}")
                empty = [quota for quota in data.get("quotaSnapshots", {}).values() if quota.get("hasQuota") is False]
                self._quota_resets = empty[0].get("resetDate") if empty else None
            case "session.error":
                self._fail(data)
            case "result":
                self.conversation = event.get("sessionId")
                self.finished = event["exitCode"] == 0
                if self.finished and self.text:
                    self.failure = None

    def conclude(self, result: Result) -> None:
        # Without a login that it can use, it ends before its first event.
        if not result.ok and not self.failure and (refusal := _UNUSABLE_LOGIN.search(result.stderr)):
            self.failure = AgentFailure("unauthorised", refusal[0])
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            models = json.loads(self._usage_file.read_bytes())["modelMetrics"].values()
            input_tokens = sum(model["usage"]["inputTokens"] for model in models)
            output_tokens = sum(model["usage"]["outputTokens"] for model in models)
            cached = sum(model["usage"].get("cacheReadTokens", 0) for model in models)
            self.totals = spent(input_tokens, output_tokens, cached=cached)

    def _fail(self, data: Event) -> None:
        self.transcript.trouble(data["message"])
        wait = wait_in_error(data["message"])
        self.text = ""
        if data.get("errorType") == "quota" and self._quota_resets:
            with contextlib.suppress(ValueError):
                wait = wait or wait_until(datetime.fromisoformat(self._quota_resets).timestamp())
        kind = kind_of_status(_STATUS_OF_ERROR.get(data.get("errorType", "")) or data.get("statusCode"))
        self.failure = AgentFailure(kind, data["message"], wait)
