"""Gemini CLI, with the prompt piped in."""

import json
from pathlib import Path

from epcv.blocks.agents.base import AgentCall, AgentFailure
from epcv.blocks.agents.launch import last_words
from epcv.blocks.agents.limits import kind_of_status, wait_in_error
from epcv.blocks.agents.program import Event, Launch, ProgramAgent, Reader, folder, spent, with_patterns
from epcv.blocks.agents.transcript import Transcript
from epcv.roles.permissions import wildcard_regex
from epcv.roles.role import Role
from epcv.workspace.process.runner import Result

_SHELL = "run_shell_command"
_TOOLS = {
    "read": ["read_file", "read_many_files"],
    "glob": ["glob", "list_directory"],
    "grep": ["grep_search"],
    "edit": ["write_file", "replace"],
    "bash": [_SHELL],
    "webfetch": ["web_fetch"],
}
# The exit code is the HTTP status modulo 256; 41 is its own code for a missing login.
_STATUS_OF_EXIT = {status % 256: status for status in (401, 402, 403, 429, 503)} | {41: 401}
# Google answers a bad key with 400.
_BAD_KEY = ("API_KEY_INVALID", "API key not valid", "API key expired")
# Patterns are matched against a tool's arguments as JSON, with a NUL after each.
_IN_ARGUMENT, _END_OF_ARGUMENT = r"[^\x00]", r'"\x00'


class GeminiAgent(ProgramAgent):
    """Gemini CLI, with your own login and settings."""

    _block_type_name = "epcv Gemini Agent"
    program = "gemini"
    package = "@google/gemini-cli"
    provider = "google"
    login = "Run `gemini` and log in with /auth, or check GEMINI_API_KEY."

    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        (scratch / "role.toml").write_text(_policy(call.role), encoding="utf-8")
        # Naming any policy replaces the user's own, so those are named too.
        policies = [scratch / "role.toml", *(path for own in self.own_folders() if (path := own / "policies").is_dir())]
        arguments = ["--output-format", "stream-json", "--skip-trust", "--approval-mode", "yolo"]
        arguments += [*(f"--policy={path}" for path in policies), *(["--model", model] if model else [])]
        return Launch(arguments, _Reader(Transcript(call)))

    def own_folders(self) -> list[Path]:
        return [folder("GEMINI_CLI_HOME", "") / ".gemini"]

    def gaps(self, role: Role) -> list[str]:
        gaps = ["temperature"] * (role.temperature is not None) + ["steps"] * bool(role.max_turns)
        return gaps + with_patterns(role, "read", "glob", "grep", "edit", "webfetch")


def _policy(role: Role) -> str:
    """Headless, its default and plan modes both let the model switch to writing. A policy holds."""
    tools, bash = role.permissions.by_tool(), role.permissions.bash
    permitted = [name for tool, names in _TOOLS.items() if tools[tool].usable for name in names]
    forbidden = [name for names in _TOOLS.values() for name in names if name not in permitted]
    rules: list[Event] = [{"toolName": [*forbidden, "enter_plan_mode"], "decision": "deny", "priority": 999}]
    if not role.writes:
        # Low, so that the user's own refusals still come first.
        rules.append({"toolName": "*", "decision": "deny", "priority": 0})
        rules += [{"toolName": name, "decision": "allow", "priority": 1} for name in permitted]
    entries = list(bash.patterns) if bash.default or not bash.usable else [("*", False), *bash.patterns]
    for priority, (pattern, allows) in enumerate(entries, 999 - len(entries)):
        regex = wildcard_regex(json.dumps(pattern, ensure_ascii=False)[1:-1], _IN_ARGUMENT) + _END_OF_ARGUMENT
        decision = "allow" if allows else "deny"
        rules.append({"toolName": _SHELL, "commandRegex": regex, "decision": decision, "priority": priority})
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for rule in rules for key, value in rule.items())
    return "".join(f"[[rule]]\n{line}" if line.startswith("toolName") else line for line in lines)


class _Reader(Reader):
    _error: str | None = None

    def take(self, event: Event) -> None:
        match event["type"]:
            case "message" if event["role"] == "assistant":
                self.text += event["content"]
            case "tool_use":
                self.transcript.said(self.text)
                self.text = ""
                self.transcript.tool(event["tool_name"], event.get("parameters"))
            case "tool_result":
                self.transcript.result(event.get("output") or event.get("error", {}).get("message", ""))
            case "error":
                self._error = event["message"]
                self.transcript.trouble(event["message"])
            case "result":
                self.finished = event["status"] == "success"
                self._error = event.get("error", {}).get("message") or self._error
                self.usage = spent(event["stats"]["input_tokens"], event["stats"]["output_tokens"])

    def conclude(self, result: Result) -> None:
        self.transcript.said(self.text)
        if (self.finished and result.ok) or result.timed_out:
            return
        message = self._error or last_words(result.stderr)
        bad_key = any(sign in (self._error or "") for sign in _BAD_KEY)
        kind = kind_of_status(401 if bad_key else _STATUS_OF_EXIT.get(result.exit_code))
        self.failure = AgentFailure(kind, message, wait_in_error(message))
