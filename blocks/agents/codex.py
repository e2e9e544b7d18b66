"""Codex: `codex exec`."""

import json
import re
import threading
from datetime import datetime
from pathlib import Path
from typing import Any

from epcv.blocks.agents.base import AgentCall, AgentFailure, Login
from epcv.blocks.agents.launch import access_for
from epcv.blocks.agents.limits import kind_of_status, wait_in_error, wait_until
from epcv.blocks.agents.logins import codex_logins, setting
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
from epcv.roles.role import Role
from epcv.workspace.process.runner import Result
from epcv.workspace.process.sandbox import caches_in

# Codex's error events have no code: only these sentences of its own, which the model cannot write.
_STATUS = re.compile(r"(?:unexpected status|last status:) (\d{3})")
_LIMITED = re.compile(
    r"You.ve hit your usage limit|Selected model is at capacity|We.re currently experiencing high demand"
    r"|Policy-restricted capacity is unavailable|(?i:rate limit (?:reached|exceeded))"
)
_UNAUTHORISED = re.compile(
    r"Your access token could not be refreshed|Missing environment variable|Not logged in|Quota exceeded"
    r"|To use Codex with your ChatGPT plan|Your workspace is out of credits|You hit your spend cap"
)
_RESET = re.compile(r"ry again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M")
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]


class CodexAgent(ProgramAgent):
    """Codex, with your own login and settings."""

    _block_type_name = "epcv Codex Agent"
    program = "codex"
    package = "@openai/codex"
    usual_key_variable = "CODEX_API_KEY"
    provider = "openai"
    login = "Log in again with `codex login`, or check the provider's key and the account's credit."

    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        schema = scratch / "reply.json"
        schema.write_text(json.dumps(strict_schema(call.reply_schema)))
        arguments = ["exec", "--json", "--sandbox", _sandbox_mode(call), "--output-schema", str(schema)]
        arguments += ["--config", 'approval_policy="never"', *model_option(model)]
        env = {}
        if _sandbox_mode(call) == "workspace-write":
            # In its sandbox the home folder, with the usual caches, is read-only, and TMPDIR is writable.
            # With --add-dir a resumed conversation would remember this folder, and fail every command once it is gone.
            env = caches_in(scratch) | {"TMPDIR": str(scratch)}
            for path in access_for(call, self.settings).writable:
                arguments += ["--add-dir", str(path)]
        if call.resume:
            arguments += ["resume", call.resume]
        elif not call.keep_in:
            arguments.append("--ephemeral")
        return Launch([*arguments, "-"], _Reader(Transcript(call)), env)

    def own_folders(self) -> list[Path]:
        return [folder("CODEX_HOME", ".codex")]

    def settings_files(self, root: Path) -> list[Path]:
        return [self.own_folders()[0] / "config.toml", root / ".codex/config.toml"]

    def logins(self, role: Role, root: Path) -> list[Login]:
        return codex_logins(self.own_folders()[0])

    def limitations(self, role: Role, *, sandbox: bool) -> list[str]:
        config = self.own_folders()[0] / "config.toml"
        has_network = setting([config], "sandbox_workspace_write", "network_access")
        if sandbox or has_network or not role.permissions.bash.usable:
            return []
        return [
            "Codex's own sandbox lets commands open no socket, so it cannot install packages or run tests that use "
            f"a local server. To allow that, set `network_access = true` under [sandbox_workspace_write] in {config}."
        ]

    def gaps(self, role: Role) -> list[str]:
        rules = role.permissions.by_tool()
        gaps = tuning_settings(role) + with_patterns(role, *rules)
        gaps += [f"{tool} off" for tool in ("read", "glob", "grep") if not rules[tool].usable]
        if rules["edit"].usable and not rules["bash"].usable:
            gaps.append("bash off")
        if rules["bash"].usable and not rules["edit"].usable:
            gaps.append("edit off while it has a shell (epcv undoes its edits)")
        return gaps


def _sandbox_mode(call: AgentCall) -> str:
    """Return the mode for Codex's own sandbox."""
    if call.runner.sandbox:
        # Its own bubblewrap cannot start inside epcv's, which confines it instead.
        return "danger-full-access"
    permissions = call.role.permissions
    # Its read-only mode leaves a test suite no temporary folder, so a role that runs commands cannot have it.
    if permissions.edit.usable or permissions.bash.usable:
        return "workspace-write"
    return "read-only"


def strict_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Reduce a JSON Schema to what OpenAI's strict mode takes.

    Every property is required there, so an optional one becomes nullable.
    """
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    strict: dict[str, Any] = {key: schema[key] for key in ("type", "enum", "const", "description") if key in schema}
    if "items" in schema:
        strict["items"] = strict_schema(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = [strict_schema(option) for option in schema["anyOf"]]
    if "$defs" in schema:
        strict["$defs"] = {name: strict_schema(definition) for name, definition in schema["$defs"].items()}
    if schema.get("type") == "object":
        properties = {name: strict_schema(value) for name, value in schema.get("properties", {}).items()}
        for name in properties.keys() - set(schema.get("required", [])):
            if {"type": "null"} not in properties[name].get("anyOf", []):
                properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
        strict |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    return strict


def _failure(message: str) -> AgentFailure:
    """Classify one of Codex's error messages."""
    if _LIMITED.search(message):
        return AgentFailure("rate_limit", message, _wait_for_reset(message) or wait_in_error(message))
    if _UNAUTHORISED.search(message):
        return AgentFailure("unauthorised", message)
    status = _STATUS.search(message)
    return AgentFailure(kind_of_status(int(status[1]) if status else None), message)


def _wait_for_reset(message: str) -> float | None:
    """Return the seconds until the time that a usage limit's message states.

    The time is local and in English whatever the locale, and has no date when it is today's.
    """
    stated = _RESET.search(message)
    if not stated:
        return None
    day, year, hour, minute, half = stated.groups()
    hour_of_day = int(hour) % 12
    if half == "P":
        hour_of_day += 12
    # Its seconds are dropped, so the end of the minute is safe.
    moment = datetime.now().replace(hour=hour_of_day, minute=int(minute), second=59)
    if day:
        moment = moment.replace(year=int(year), month=_MONTHS.index(day[:3]) + 1, day=int(day[4:]))
    return wait_until(moment.timestamp())


class _Reader(Reader):
    """Follows the events of `codex exec --json`."""

    _give_up_timer: threading.Timer | None = None

    def take(self, event: Event) -> None:
        self._cancel_timer()
        match event["type"]:
            case "thread.started":
                self.conversation = event["thread_id"]
            case "item.started" if event["item"]["type"] == "command_execution":
                self.transcript.tool("shell", {"command": event["item"]["command"]})
            case "item.completed":
                self._take_item(event["item"])
            case "error":
                self._take_notice(event["message"])
            case "turn.failed":
                self.failure = _failure(event["error"]["message"])
            case "turn.completed":
                self.finished = True
                usage = event["usage"]
                cached = usage.get("cached_input_tokens", 0)
                self.totals = spent(usage["input_tokens"], usage["output_tokens"], cached=cached)

    def conclude(self, result: Result) -> None:
        self._cancel_timer()

    def _take_item(self, item: Event) -> None:
        match item["type"]:
            case "agent_message":
                self.text = item["text"]
                self.transcript.said(item["text"])
            case "command_execution":
                self.transcript.result(item["aggregated_output"])
            case "file_change":
                self.transcript.tool("edit", {"path": ", ".join(change["path"] for change in item["changes"])})
            case "reasoning" | "error":
                self.transcript.note(item.get("text") or item["message"])
            case other:
                self.transcript.tool(other, item)

    def _take_notice(self, message: str) -> None:
        """Note an error that Codex will retry, and give up if it then waits too long.

        Codex obeys any Retry-After in silence, and does not say how long that is.
        """
        self.note_retry(message)
        failure = _failure(message)
        if failure.kind == "rate_limit":
            self._give_up_timer = threading.Timer(LONGEST_OWN_WAIT, self.give_up, [failure])
            self._give_up_timer.daemon = True
            self._give_up_timer.start()

    def _cancel_timer(self) -> None:
        if self._give_up_timer:
            self._give_up_timer.cancel()
