"""Gemini CLI, with the prompt piped in."""

import json
from pathlib import Path

from epcv.blocks.agents.base import AgentCall, AgentFailure, Login
from epcv.blocks.agents.launch import exit_message
from epcv.blocks.agents.limits import kind_of_status, wait_in_error
from epcv.blocks.agents.logins import gemini_logins, setting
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
from epcv.change.spend import Usage
from epcv.roles.permissions import Rules, wildcard_regex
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
_IN_ARGUMENT = r"[^\x00]"
_END_OF_ARGUMENT = r'"\x00'
_TOP_PRIORITY = 999


class GeminiAgent(ProgramAgent):
    """Gemini CLI, with your own login and settings."""

    _block_type_name = "epcv Gemini Agent"
    program = "gemini"
    package = "@google/gemini-cli"
    usual_key_variable = "GEMINI_API_KEY"
    provider = "google"
    login = "Run `gemini` and log in with /auth, or check GEMINI_API_KEY."

    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        policy = scratch / "role.toml"
        policy.write_text(_policy(call.role), encoding="utf-8")
        arguments = ["--output-format", "stream-json", "--skip-trust", "--approval-mode", "yolo", f"--policy={policy}"]
        # Naming any policy replaces the user's own, so those are named too.
        for own in self.own_folders():
            if (own / "policies").is_dir():
                arguments.append(f"--policy={own / 'policies'}")
        arguments += model_option(model)
        message = call.prompt
        # In its input, it takes `@word` for a file's name and rewrites the text around it. It leaves a session alone.
        if call.resume:
            arguments.append(f"--resume={call.resume}")
            message = _with_at_signs_escaped(message)
        elif "@" in message:
            session = scratch / "session.json"
            session.write_text(_session_that_begins_with(message), encoding="utf-8")
            arguments.append(f"--session-file={session}")
            message = "Begin."
        return Launch(arguments, _Reader(Transcript(call)), stdin=message)

    def own_folders(self) -> list[Path]:
        return [folder("GEMINI_CLI_HOME", "") / ".gemini"]

    def settings_files(self, root: Path) -> list[Path]:
        return [self.own_folders()[0] / "settings.json", root / ".gemini/settings.json"]

    def logins(self, role: Role, root: Path) -> list[Login]:
        return gemini_logins(self.settings_files(root))

    def limitations(self, role: Role, *, sandbox: bool) -> list[str]:
        file = self.own_folders()[0] / "settings.json"
        lists_files = setting([file], "context", "includeDirectoryTree") is not False
        if not (role.writes and self.settings.resume and lists_files):
            return []
        return [
            "Gemini CLI lists the project's files anew at the start of a resumed conversation, so after the coder has "
            "added one, a fix round misses the cache. "
            f"To avoid that, set `context.includeDirectoryTree` to false in {file}."
        ]

    def gaps(self, role: Role) -> list[str]:
        return tuning_settings(role) + with_patterns(role, "read", "glob", "grep", "edit", "webfetch")


def _session_that_begins_with(prompt: str) -> str:
    """Return a session for `--session-file`. Gemini CLI replaces its ids when it imports it."""
    message = {"id": "prompt", "type": "user", "content": [{"text": prompt}]}
    return json.dumps({"sessionId": "epcv", "projectHash": "epcv", "messages": [message]})


def _with_at_signs_escaped(message: str) -> str:
    """Escape each `@` in a later message, which can only come as input. The backslashes reach the model."""
    if "@" not in message:
        return message
    escaped = message.replace("@", "\\@")
    return f"In this message only, a backslash has been added before each at sign.\n\n{escaped}"


def _policy(role: Role) -> str:
    """Return the role's permissions as a policy file.

    When Gemini runs headless, its default and plan modes both let the model switch to writing. A policy does not.
    """
    lines = []
    for rule in _tool_rules(role) + _shell_rules(role.permissions.bash):
        lines.append("[[rule]]\n")
        lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items()]
    return "".join(lines)


def _tool_rules(role: Role) -> list[dict[str, object]]:
    usable, unusable = split_tools(role, _TOOLS)
    rules: list[dict[str, object]] = [
        {"toolName": [*unusable, "enter_plan_mode"], "decision": "deny", "priority": _TOP_PRIORITY}
    ]
    if not role.writes:
        # Low, so that the user's own refusals still come first.
        rules.append({"toolName": "*", "decision": "deny", "priority": 0})
        rules += [{"toolName": name, "decision": "allow", "priority": 1} for name in usable]
    return rules


def _shell_rules(bash: Rules) -> list[dict[str, object]]:
    """Return a rule for each bash pattern. A later pattern wins, so it gets a higher priority."""
    patterns = list(bash.patterns)
    if bash.usable and not bash.default:
        patterns.insert(0, ("*", False))
    rules: list[dict[str, object]] = []
    for priority, (pattern, allows) in enumerate(patterns, _TOP_PRIORITY - len(patterns)):
        as_in_json = json.dumps(pattern, ensure_ascii=False)[1:-1]
        regex = wildcard_regex(as_in_json, _IN_ARGUMENT) + _END_OF_ARGUMENT
        decision = "allow" if allows else "deny"
        rules.append({"toolName": _SHELL, "commandRegex": regex, "decision": decision, "priority": priority})
    return rules


class _Reader(Reader):
    """Follows Gemini's `stream-json` events."""

    _error: str | None = None

    def take(self, event: Event) -> None:
        match event["type"]:
            case "init":
                self.conversation = event["session_id"]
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
                self.usage = _usage(event["stats"])

    def conclude(self, result: Result) -> None:
        self.transcript.said(self.text)
        if (self.finished and result.ok) or result.timed_out:
            return
        message = self._error or exit_message(result.stderr)
        kind = kind_of_status(_STATUS_OF_EXIT.get(result.exit_code))
        if self._error and any(sign in self._error for sign in _BAD_KEY):
            kind = "unauthorised"
        self.failure = AgentFailure(kind, message, wait_in_error(message))


def _usage(stats: Event) -> Usage:
    # Its `output_tokens` leaves out thinking, which is paid for as output.
    output_tokens = max(stats["output_tokens"], stats.get("total_tokens", 0) - stats["input_tokens"])
    return spent(stats["input_tokens"], output_tokens, cached=stats.get("cached", 0))
