"""Codex: `codex exec`."""

import json
import re
import threading
from datetime import datetime
from pathlib import Path
from typing import Any

from epcv.blocks.agents.base import AgentCall, AgentFailure
from epcv.blocks.agents.limits import kind_of_status, wait_in_error, wait_until
from epcv.blocks.agents.program import (
    LONGEST_OWN_WAIT,
    Event,
    Launch,
    ProgramAgent,
    Reader,
    folder,
    spent,
    with_patterns,
)
from epcv.blocks.agents.transcript import Transcript
from epcv.roles.role import Role
from epcv.workspace.process.runner import Result

# Codex's error events have no code: only these sentences of its own, which the model cannot write.
_STATUS = re.compile(r"(?:unexpected status|last status:) (\d{3})")
_LIMITED = re.compile(
    r"You.ve hit your usage limit|Selected model is at capacity|We.re currently experiencing high demand"
    r"|(?i:rate limit (?:reached|exceeded))"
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
    provider = "openai"
    login = "Log in again with `codex login`, or check the provider's key and the account's credit."

    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        schema = scratch / "reply.json"
        schema.write_text(json.dumps(strict_schema(call.reply_schema)))
        # Its read-only mode leaves a test suite no temporary folder, so a role that runs commands cannot have it.
        permissions = call.role.permissions
        mode = "workspace-write" if permissions.edit.usable or permissions.bash.usable else "read-only"
        if call.runner.sandbox:
            mode = "danger-full-access"  # Its own bubblewrap cannot start inside epcv's, which confines it instead.
        arguments = ["exec", "--json", "--ephemeral", "--sandbox", mode, "--output-schema", str(schema)]
        arguments += ["--config", 'approval_policy="never"', *(["--model", model] if model else []), "-"]
        return Launch(arguments, _Reader(Transcript(call)))

    def own_folders(self) -> list[Path]:
        return [folder("CODEX_HOME", ".codex")]

    def gaps(self, role: Role) -> list[str]:
        rules = role.permissions.by_tool()
        gaps = ["temperature"] * (role.temperature is not None) + ["steps"] * bool(role.max_turns)
        gaps += with_patterns(role, *rules) + [
            f"{tool} off" for tool in ("read", "glob", "grep") if not rules[tool].usable
        ]
        if rules["edit"].usable != rules["bash"].usable:
            gaps.append("bash off" if rules["edit"].usable else "edit off while it has a shell (epcv undoes its edits)")
        return gaps


def strict_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The subset that OpenAI's strict mode takes: every property is required, so an optional one may be null."""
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
    if _LIMITED.search(message):
        return AgentFailure("rate_limit", message, _wait_for_reset(message) or wait_in_error(message))
    if _UNAUTHORISED.search(message):
        return AgentFailure("unauthorised", message)
    status = _STATUS.search(message)
    return AgentFailure(kind_of_status(int(status[1]) if status else None), message)


def _wait_for_reset(message: str) -> float | None:
    """The time is local and in English whatever the locale, and has no date when it is today's."""
    if not (stated := _RESET.search(message)):
        return None
    day, year, hour, minute, half = stated.groups()
    # Its seconds are dropped, so the end of the minute is safe.
    moment = datetime.now().replace(hour=int(hour) % 12 + 12 * (half == "P"), minute=int(minute), second=59)
    if day:
        moment = moment.replace(year=int(year), month=_MONTHS.index(day[:3]) + 1, day=int(day[4:]))
    return wait_until(moment.timestamp())


class _Reader(Reader):
    _patience: threading.Timer | None = None

    def take(self, event: Event) -> None:
        self._end_patience()
        match event["type"]:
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
                self.usage = spent(event["usage"]["input_tokens"], event["usage"]["output_tokens"])

    def conclude(self, result: Result) -> None:
        self._end_patience()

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
        """Codex retries after these. It obeys any Retry-After in silence, and does not say how long that is."""
        self.transcript.trouble(message)
        if (failure := _failure(message)).kind == "rate_limit":
            self._patience = threading.Timer(LONGEST_OWN_WAIT, self.give_up, [failure])
            self._patience.daemon = True
            self._patience.start()

    def _end_patience(self) -> None:
        if self._patience:
            self._patience.cancel()
