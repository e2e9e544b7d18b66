"""GitHub Copilot CLI, with the prompt piped in."""

import contextlib
import json
import re
import sys
from datetime import datetime
from pathlib import Path

from epcv.blocks.agents.base import AgentCall, AgentFailure
from epcv.blocks.agents.limits import kind_of_status, wait_in_error, wait_until
from epcv.blocks.agents.program import Event, Launch, ProgramAgent, Reader, folder, spent, with_patterns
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
# Copilot matches a program's name, with the subcommand for git and gh, and never the arguments.
_COMMAND_NAME = re.compile(r"((?:git|gh) \w[\w-]*|\w[\w.-]*) ?\*")


class CopilotAgent(ProgramAgent):
    """GitHub Copilot CLI, with your own login and settings."""

    _block_type_name = "epcv Copilot Agent"
    program = "copilot"
    package = "@github/copilot"
    provider = "github-copilot"
    login = "Log in again with `copilot login`, or check COPILOT_GITHUB_TOKEN or COPILOT_PROVIDER_API_KEY."

    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        usage = scratch / "usage.json"
        arguments = ["--output-format", "json", "--no-ask-user", "--usage-output-file", str(usage)]
        arguments += [*(["--model", model] if model else []), *_permission_options(call.role)]
        return Launch(arguments, _Reader(Transcript(call), usage))

    def own_folders(self) -> list[Path]:
        cache = folder("XDG_CACHE_HOME", "Library/Caches" if sys.platform == "darwin" else ".cache")
        return [folder("COPILOT_HOME", ".copilot"), cache / "copilot"]

    def gaps(self, role: Role) -> list[str]:
        bash = role.permissions.bash
        gaps = ["temperature"] * (role.temperature is not None) + ["steps"] * bool(role.max_turns)
        gaps += with_patterns(role, "read", "glob", "grep", "edit", "webfetch")
        if bash.usable and not bash.default:
            gaps.append("a list of allowed commands in full: it also runs those it deems harmless, such as `git tag`")
        lost = [pattern for pattern, allows in bash.patterns if not _shell_rules([pattern]) or allows == bash.default]
        return gaps + [f"the bash pattern `{pattern}`" for pattern in lost]


def _shell_rules(patterns: list[str]) -> list[str]:
    return [f"shell({name[1]}:*)" for pattern in patterns if (name := _COMMAND_NAME.fullmatch(pattern))]


def _permission_options(role: Role) -> list[str]:
    """Tools are taken away, because its plan mode and `--deny-tool write` both leave the shell free to write."""
    rules, bash = role.permissions.by_tool(), role.permissions.bash
    if role.writes:
        absent = [name for tool, names in _TOOLS.items() if not rules[tool].usable for name in names]
        options = ["--excluded-tools", *absent] if absent else []
    else:
        present = [name for tool, names in _TOOLS.items() if rules[tool].usable for name in names]
        # An empty list would mean every tool.
        options = ["--disable-builtin-mcps", "--available-tools", *(present or ["none"])]
    if bash.default:
        # It would otherwise refuse a command that names an interpreter outside the workspace, or a local server.
        options += ["--allow-all-tools", "--allow-all-paths", "--allow-all-urls"]
    else:
        options += [f"--allow-tool={rule}" for rule in _shell_rules(bash.allowed) + ["write"] * rules["edit"].usable]
    return options + [f"--deny-tool={rule}" for rule in _shell_rules(bash.denied) + ["write"] * (not role.writes)]


class _Reader(Reader):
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
                self.transcript.result(
                    data.get("result", {}).get("content") or data.get("error", {}).get("message", "")
                )
            case "model.call_failure":
                self.transcript.trouble(f"The request failed: {data.get('errorMessage') or data.get('statusCode')}")
                empty = [quota for quota in data.get("quotaSnapshots", {}).values() if quota.get("hasQuota") is False]
                self._quota_resets = empty[0].get("resetDate") if empty else None
            case "session.error":
                self._fail(data)
            case "result":
                self.finished = event["exitCode"] == 0
                self.failure = None if self.finished and self.text else self.failure

    def conclude(self, result: Result) -> None:
        # Without any login it ends before its first event.
        if not result.ok and not self.failure and "Error: No authentication information found" in result.stderr:
            self.failure = AgentFailure("unauthorised", "There is no login.")
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            usages = [model["usage"] for model in json.loads(self._usage_file.read_bytes())["modelMetrics"].values()]
            self.usage = spent(*(sum(usage[key] for usage in usages) for key in ("inputTokens", "outputTokens")))

    def _fail(self, data: Event) -> None:
        self.transcript.trouble(data["message"])
        self.text, wait = "", wait_in_error(data["message"])
        if data.get("errorType") == "quota" and self._quota_resets:
            with contextlib.suppress(ValueError):
                wait = wait or wait_until(datetime.fromisoformat(self._quota_resets).timestamp())
        kind = kind_of_status(_STATUS_OF_ERROR.get(data.get("errorType", "")) or data.get("statusCode"))
        self.failure = AgentFailure(kind, data["message"], wait)
