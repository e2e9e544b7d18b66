"""OpenCode: `opencode run`, with the role as an agent of its own."""

import json
import os
from pathlib import Path
from typing import Any

from epcv.blocks.agents.base import AgentCall, AgentFailure, Login
from epcv.blocks.agents.limits import kind_of_status, wait_in_headers, wait_until
from epcv.blocks.agents.logins import opencode_logins
from epcv.blocks.agents.program import (
    LONGEST_OWN_WAIT,
    Event,
    Launch,
    ProgramAgent,
    Reader,
    folder,
    model_option,
    spent,
)
from epcv.blocks.agents.transcript import Transcript
from epcv.roles.permissions import Rules
from epcv.roles.role import Role

_CUT_STEPS = 3
# `opencode run` prints nothing while it waits out a rate limit, even for hours. Only plugins are told.
_RETRY_PLUGIN = """\
export const ReportRetries = async () => ({
  event: async ({ event }) => {
    const status = event.type === "session.status" && event.properties.status
    if (status && status.type === "retry") process.stdout.write(JSON.stringify(status) + "\\n")
  },
})
"""
_OWN_READ_RULES = {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"}


class OpenCodeAgent(ProgramAgent):
    """OpenCode, with your own login and settings."""

    _block_type_name = "epcv OpenCode Agent"
    program = "opencode"
    package = "opencode-ai"
    provider = None
    login = "Log in again with: opencode auth login"

    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        name = f"epcv-{call.role.name}"
        plugin = scratch / "retries.js"
        plugin.write_text(_RETRY_PLUGIN)
        config = {"agent": {name: _agent_settings(call.role)}, "plugin": [plugin.as_uri()], "snapshot": False}
        arguments = ["run", "--format", "json", "--auto", "--agent", name, "--title", name, *model_option(model)]
        if call.resume:
            arguments.append(f"--session={call.resume}")
        return Launch(arguments, _Reader(Transcript(call)), _variables(config, scratch))

    def own_folders(self) -> list[Path]:
        usual = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
        return [folder(f"XDG_{kind}_HOME", path) / "opencode" for kind, path in usual.items()]

    def settings_files(self, root: Path) -> list[Path]:
        places = (self.own_folders()[0], root, root / ".opencode")
        return [place / name for place in places for name in ("opencode.json", "opencode.jsonc")]

    def logins(self, role: Role, root: Path) -> list[Login]:
        # Settings that are given in variables can name any provider and key.
        if os.environ.get("OPENCODE_CONFIG") or os.environ.get("OPENCODE_CONFIG_CONTENT"):
            return []
        data = self.own_folders()[1]
        return opencode_logins(self.settings.model or role.model, data, self.settings_files(root))

    def gaps(self, role: Role) -> list[str]:
        return []


def _variables(config: dict[str, Any], scratch: Path) -> dict[str, str]:
    """Return the environment variable that adds `config` to the user's settings.

    OpenCode has two such variables, and the user may be using either.
    """
    try:
        own = json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}")
        both = {"agent": own.get("agent", {}) | config["agent"], "plugin": own.get("plugin", []) + config["plugin"]}
    except (ValueError, AttributeError, TypeError):
        (scratch / "opencode.json").write_text(json.dumps(config))
        return {"OPENCODE_CONFIG": str(scratch / "opencode.json")}
    return {"OPENCODE_CONFIG_CONTENT": json.dumps(own | config | both)}


def _agent_settings(role: Role) -> dict[str, Any]:
    settings: dict[str, Any] = {"mode": "primary", "permission": _permission(role)}
    if role.temperature is not None:
        settings["temperature"] = role.temperature
    if role.max_turns is not None:
        settings["steps"] = role.max_turns
    return settings


def _permission(role: Role) -> dict[str, Any]:
    """Return the role's permissions in OpenCode's form.

    The coder keeps the user's own tools and refusals. Any other role gets only what is listed.
    """
    # A subagent would work under other permissions, and its spend is not reported.
    permission: dict[str, Any] = {"task": "deny"} if role.writes else {"*": "deny"}
    for tool, rules in role.permissions.by_tool().items():
        table = _pattern_table(tool, rules, role.writes)
        if tool == "webfetch":
            # OpenCode takes no patterns here.
            if "*" in table:
                permission[tool] = table["*"]
        elif table:
            permission[tool] = table
    if not role.writes and role.permissions.bash.usable:
        permission["external_directory"] = "allow"
    return permission


def _pattern_table(tool: str, rules: Rules, writes: bool) -> dict[str, str]:
    """Return the decision for each pattern of one tool. Their order matters, because the last match wins."""
    table = {}
    if not rules.default:
        table["*"] = "deny"
    elif not writes:
        table["*"] = "allow"
    if tool == "read" and rules.default:
        for pattern, decision in _OWN_READ_RULES.items():
            if pattern not in dict(rules.patterns):
                table[pattern] = decision
    for pattern, allows in rules.patterns:
        table[pattern] = "allow" if allows else "deny"
    return table


class _Reader(Reader):
    """Follows the JSON events of `opencode run`, and those of the retry plugin."""

    _input = 0
    _cached = 0
    _output = 0
    _cut_steps = 0
    _dollars = 0.0

    def take(self, event: Event) -> None:
        part = event.get("part", {})
        match event["type"]:
            case "step_start":
                self.conversation = event.get("sessionID")
                self.text = ""
                self.finished = False
                self.failure = None
            case "text":
                self.text += part["text"] + "\n"
                self.transcript.said(part["text"])
            case "tool_use":
                self.transcript.tool(part["tool"], part["state"].get("input"))
                self.transcript.result(part["state"].get("output") or part["state"].get("error", ""))
            case "step_finish":
                self._end_step(part)
            case "retry":
                self.note_retry(f"Retry {event['attempt']}: {event['message']}")
                wait = wait_until(event["next"] / 1000) or 0
                # Its own back-off stays below this; only a provider's Retry-After exceeds it.
                if wait > LONGEST_OWN_WAIT:
                    self.give_up(AgentFailure("rate_limit", event["message"], wait))
            case "error":
                self._fail(event["error"].get("name", "Error"), event["error"].get("data", {}))

    def _end_step(self, part: Event) -> None:
        cut = part.get("reason") == "unknown"
        self.finished = not cut and part.get("reason") != "tool-calls"
        self._cut_steps = self._cut_steps + 1 if cut else 0
        if self._cut_steps == _CUT_STEPS:
            self.give_up(AgentFailure("crash", f"The model's stream was cut short {_CUT_STEPS} times in a row."))
        tokens = part["tokens"]
        self._input += tokens["input"] + sum(tokens.get("cache", {}).values())
        self._cached += tokens.get("cache", {}).get("read", 0)
        self._output += tokens["output"] + tokens.get("reasoning", 0)
        self._dollars += part.get("cost", 0)
        self.usage = spent(self._input, self._output, self._dollars, cached=self._cached)

    def _fail(self, name: str, data: Event) -> None:
        message = data.get("message", name)
        self.transcript.trouble(message)
        kind = "unauthorised" if name == "ProviderAuthError" else kind_of_status(data.get("statusCode"))
        # The first error is the cause; a general one may follow it.
        self.failure = self.failure or AgentFailure(kind, message, wait_in_headers(data.get("responseHeaders")))
