"""Claude Code: `claude --print`."""

import json
import os
from pathlib import Path

from epcv.blocks.agents.base import AgentCall, AgentFailure, Login
from epcv.blocks.agents.limits import kind_of_status, wait_until
from epcv.blocks.agents.logins import claude_logins
from epcv.blocks.agents.program import (
    LONGEST_OWN_WAIT,
    Event,
    Launch,
    ProgramAgent,
    Reader,
    folder,
    model_option,
    spent,
    tuning_settings,
    with_patterns,
)
from epcv.blocks.agents.transcript import Transcript
from epcv.roles.permissions import Rules
from epcv.roles.role import Role

_TOOLS = {
    "read": ["Read"],
    "glob": ["Glob"],
    "grep": ["Grep"],
    "edit": ["Edit", "Write", "NotebookEdit"],
    "bash": ["Bash"],
    "webfetch": ["WebFetch"],
}
_TAKE_PATTERNS = ("read", "edit", "bash")
_STATUS_OF_ERROR = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429}


class ClaudeAgent(ProgramAgent):
    """Claude Code, with your own login and settings."""

    _block_type_name = "epcv Claude Code Agent"
    program = "claude"
    package = "@anthropic-ai/claude-code"
    usual_key_variable = "ANTHROPIC_API_KEY"
    provider = "anthropic"
    login = "Log in again with `claude auth login`, or check ANTHROPIC_API_KEY and the account's credit."

    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        arguments = ["--print", "--output-format", "stream-json", "--verbose"]
        if call.resume:
            arguments.append(f"--resume={call.resume}")
        elif not call.keep_in:
            arguments.append("--no-session-persistence")
        arguments += ["--json-schema", json.dumps(call.reply_schema), *_permission_options(call.role)]
        arguments += model_option(model)
        env = {
            "CLAUDE_CODE_MAX_RETRIES": os.environ.get("CLAUDE_CODE_MAX_RETRIES", "4"),
            # Path patterns start at the current directory, which a `cd` would otherwise move.
            "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
            # It would wait ten minutes for a server that the model left running, and then take another turn.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        }
        return Launch(arguments, _Reader(Transcript(call)), env)

    def own_folders(self) -> list[Path]:
        return [folder("CLAUDE_CONFIG_DIR", ".claude"), Path.home() / ".claude.json"]

    def settings_files(self, root: Path) -> list[Path]:
        account = folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
        return [account, root / ".mcp.json", *self._layers_of_settings(root)]

    def logins(self, role: Role, root: Path) -> list[Login]:
        return claude_logins(self.own_folders()[0], self._layers_of_settings(root))

    def _layers_of_settings(self, root: Path) -> list[Path]:
        user = self.own_folders()[0] / "settings.json"
        return [user, root / ".claude/settings.json", root / ".claude/settings.local.json"]

    def gaps(self, role: Role) -> list[str]:
        rules = role.permissions.by_tool()
        # Its API refuses a temperature while the model is thinking, which Claude Code turns on.
        gaps = tuning_settings(role) + with_patterns(role, "glob", "grep", "webfetch")
        if rules["read"].allowed:
            gaps.append("read patterns that allow")
        for tool in ("edit", "bash"):
            if _allows_after_denying(rules[tool]):
                gaps.append(f"exceptions to a denied {tool} pattern")
        return gaps


def _allows_after_denying(rules: Rules) -> bool:
    """Return whether a pattern that allows follows one that denies. In Claude Code a denial always wins."""
    decisions = [allows for _, allows in rules.patterns]
    return False in decisions and True in decisions[decisions.index(False) :]


def _permission_options(role: Role) -> list[str]:
    """Return the options that enforce the role's permissions.

    `dontAsk` refuses whatever is not allowed here. Plan mode would not do, because it answers with a plan.
    """
    available = []
    allowed = []
    denied = []
    for tool, rules in role.permissions.by_tool().items():
        names = _TOOLS[tool]
        if not rules.usable:
            denied += names
            continue
        available += names
        allowed += _allow_rules(tool, rules)
        if tool in _TAKE_PATTERNS:
            denied += [f"{names[0]}({pattern})" for pattern in rules.denied]
    settings = {"permissions": {"allow": allowed, "deny": denied}}
    options = ["--permission-mode", "dontAsk", "--settings", json.dumps(settings)]
    if not role.writes:
        options += ["--tools", ",".join(available), "--strict-mcp-config"]
    return options


def _allow_rules(tool: str, rules: Rules) -> list[str]:
    """Return Claude Code's allow rules for a usable tool. Reading and searching need none."""
    if tool == "edit" and rules.default:
        return ["Edit(./**)"]
    if tool == "edit":
        return [f"Edit({pattern})" for pattern in rules.allowed]
    if tool == "bash" and not rules.default:
        return [f"Bash({pattern})" for pattern in rules.allowed]
    if tool in ("bash", "webfetch"):
        return _TOOLS[tool]
    return []


class _Reader(Reader):
    """Follows Claude Code's `stream-json` events."""

    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._messages: dict[str, Event] = {}
        self._reply = ""
        self._error: str | None = None
        self._limit_resets: float | None = None
        self._retry_delay: float | None = None

    def take(self, event: Event) -> None:
        match event["type"]:
            case "assistant":
                self._error = event.get("error")
                self._take_message(event["message"])
            case "user":
                for block in event["message"]["content"]:
                    if isinstance(block, dict) and block["type"] == "tool_result":
                        self.transcript.result(_text_of(block.get("content", "")))
            case "rate_limit_event":
                limit = event["rate_limit_info"]
                self._limit_resets = limit.get("resetsAt") if limit["status"] == "rejected" else None
            case "system" if event["subtype"] == "init":
                self.conversation = event["session_id"]
                if event.get("apiKeySource", "none") != "none":
                    self.transcript.note(f"Claude Code pays with a key, from {event['apiKeySource']}.")
            case "system" if event["subtype"] == "api_retry":
                self._take_retry(event)
            case "result":
                self._take_result(event)

    def _take_message(self, message: Event) -> None:
        for block in message["content"]:
            if block["type"] == "text":
                self.transcript.said(block["text"])
            elif block["type"] == "tool_use":
                self.transcript.tool(block["name"], block["input"])
        # Stands in for the result's totals if the call is ended early. One message can arrive as several events.
        self._messages[message["id"]] = message["usage"]
        inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        cached = _total(self._messages, "cache_read_input_tokens")
        self.usage = spent(_total(self._messages, *inputs), _total(self._messages, "output_tokens"), cached=cached)

    def _take_retry(self, event: Event) -> None:
        self._retry_delay = event["retry_delay_ms"] / 1000
        status = event.get("error_status")
        message = str(event.get("error"))
        if status:
            message += f" (HTTP {status})"
        self.transcript.trouble(f"Retry {event['attempt']}: {message}")
        # The first retry may come with a refreshed login.
        if kind_of_status(status) == "unauthorised" and event["attempt"] > 1:
            self.give_up(AgentFailure("unauthorised", message))
        elif self._retry_delay > LONGEST_OWN_WAIT:
            self.give_up(AgentFailure("rate_limit", message, self._retry_delay))

    def _take_result(self, event: Event) -> None:
        if structured := event.get("structured_output"):
            self._reply = json.dumps(structured)
        # A turn that follows the reply, such as one about a finished shell, does not replace it.
        if self._reply and not event.get("is_error"):
            self.text = self._reply
        else:
            self.text = event.get("result") or ""
        self.finished = True
        # A reply that never fitted the schema is a malformed reply, which is asked for again.
        if event.get("is_error") and event.get("subtype") != "error_max_structured_output_retries":
            self.failure = self._failure_of(event)
        if models := event.get("modelUsage"):
            inputs = _total(models, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
            cached = _total(models, "cacheReadInputTokens")
            self.totals = spent(inputs, _total(models, "outputTokens"), event.get("total_cost_usd"), cached=cached)

    def _failure_of(self, result: Event) -> AgentFailure:
        kind = kind_of_status(_STATUS_OF_ERROR.get(self._error or "") or result.get("api_error_status"))
        message = self.text or "\n".join(result.get("errors", [])) or str(result.get("subtype"))
        if kind != "rate_limit":
            return AgentFailure(kind, message)
        if self._limit_resets:
            return AgentFailure(kind, message, wait_until(self._limit_resets))
        return AgentFailure(kind, message, self._retry_delay)


def _total(usages: dict[str, Event], *keys: str) -> int:
    return sum(usage.get(key) or 0 for usage in usages.values() for key in keys)


def _text_of(content: str | list[Event]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content)
