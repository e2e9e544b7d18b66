"""Any program as an agent: the prompt on standard input, the reply on standard output."""

import math
import shlex
from pathlib import Path
from typing import Any

from epcv.blocks.agents.base import Agent, AgentCall, AgentFailure, AgentResult
from epcv.blocks.agents.launch import OUTPUT_LIMIT, access_for, could_not_start, exit_message, locate, timeout_failure
from epcv.blocks.agents.reply import last_json_object
from epcv.change.spend import Usage
from epcv.config.model import CONFIG_FILE
from epcv.roles.role import Role
from epcv.text import one_line
from epcv.workspace.masking import mask
from epcv.workspace.process.runner import Result

# The exit codes with which a program reports these failures.
RATE_LIMITED = 75
UNAUTHORISED = 77


class CommandAgent(Agent):
    """A program of your own that reads a prompt and prints a JSON reply."""

    _block_type_name = "epcv Command Agent"

    def call(self, call: AgentCall) -> AgentResult:
        argv = locate(self.settings.command, call.workspace, call.checkout)
        if not argv:
            return AgentResult(failure=self._missing())
        env = dict(call.env)
        if model := self.settings.model or call.role.model:
            env["EPCV_MODEL"] = model

        def on_stderr(line: str) -> None:
            call.on_output(line)
            if activity := one_line(mask(line[:4000]), 120):
                call.on_activity(activity)

        result = call.runner.run(
            argv,
            cwd=call.workspace,
            stdin=call.prompt,
            env=env,
            timeout=self.settings.timeout,
            idle_timeout=self.settings.idle_timeout,
            access=access_for(call, self.settings),
            separate_stderr=True,
            on_line=call.on_output,
            on_stderr=on_stderr,
            limit=OUTPUT_LIMIT,
        )
        reply = last_json_object(result.stdout) or {}
        return AgentResult(result.stdout, _usage(reply.get("usage")), self._failure(result, reply))

    def obstacle(self, role: Role, root: Path) -> str | None:
        if locate(self.settings.command, root, root):
            return None
        return self._missing().message

    def cannot_honour(self, role: Role) -> list[str]:
        if role.source:
            return ["the role file's temperature, tools and permissions"]
        return []

    def _failure(self, result: Result, reply: dict[str, Any]) -> AgentFailure | None:
        if result.ok:
            return None
        if result.timed_out:
            return timeout_failure(result.timed_out, self.settings.timeout, self.settings.idle_timeout)
        if could_not_start(result):
            return self._missing(result.stderr)
        message = exit_message(result.stdout, result.stderr)
        if result.exit_code == RATE_LIMITED:
            return AgentFailure("rate_limit", message, _amount(reply.get("retry_after")))
        if result.exit_code == UNAUTHORISED:
            fix = f"Renew the credentials that `{shlex.join(self.settings.command)}` uses."
            return AgentFailure("unauthorised", f"{message}\n{fix}")
        return AgentFailure("crash", f"Exit code {result.exit_code}: {message}")

    def _missing(self, reason: str = "there is no such program, or it is not executable") -> AgentFailure:
        fix = f"Install it, or correct `command` under [agent] in {CONFIG_FILE}."
        return AgentFailure("missing", f"Cannot run `{self.settings.command[0]}`: {reason}. {fix}")


def _usage(reported: object) -> Usage:
    """Read the `usage` of a reply. A figure that is absent or senseless is unknown, and does not spoil the reply."""
    figures = reported if isinstance(reported, dict) else {}
    tokens = {name: _amount(figures.get(name)) for name in ("input_tokens", "cached_tokens", "output_tokens")}
    counts = {name: int(count) for name, count in tokens.items() if count is not None}
    return Usage(**counts, dollars=_amount(figures.get("dollars")))


def _amount(value: Any) -> float | None:
    """Return the value as a number, or None unless it is finite and not negative."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= 0 else None
