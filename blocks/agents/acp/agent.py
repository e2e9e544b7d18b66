"""Any program that speaks the Agent Client Protocol, as an agent."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from epcv.blocks.agents.base import Agent, AgentCall, AgentFailure, AgentResult, Login
from epcv.blocks.agents.copilot import CopilotAgent
from epcv.blocks.agents.gemini import GeminiAgent
from epcv.blocks.agents.launch import IDLE_TIMEOUT, access_for, could_not_start, exit_message, locate, timeout_failure
from epcv.blocks.agents.limits import with_fix
from epcv.blocks.agents.opencode import OpenCodeAgent
from epcv.blocks.agents.program import ProgramAgent, create_missing, tuning_settings, with_patterns
from epcv.blocks.agents.transcript import Transcript
from epcv.config.model import CONFIG_FILE
from epcv.roles.role import Role
from epcv.workspace.process.runner import Result

if TYPE_CHECKING:
    from epcv.blocks.agents.acp.client import Client

_KNOWN_PROGRAMS = (OpenCodeAgent, CopilotAgent, GeminiAgent)


class AcpAgent(Agent):
    """A program that speaks the Agent Client Protocol, with your own login and settings."""

    _block_type_name = "epcv ACP Agent"

    def call(self, call: AgentCall) -> AgentResult:
        # The protocol's package takes a second to import.
        from epcv.blocks.agents.acp.client import Client

        argv = locate(self.settings.command, call.workspace, call.checkout)
        if not argv:
            return AgentResult(failure=self._missing())
        known = self._known_program()
        own = known.own_folders() if known else []
        if call.runner.sandbox:
            create_missing(own)
        access = access_for(call, self.settings, *own)
        env = dict(call.env)
        if known:
            env |= known.unattended_variables()
        if model := self.settings.model or call.role.model:
            env["EPCV_MODEL"] = model
        start = partial(
            call.runner.run,
            argv,
            cwd=call.workspace,
            env=env,
            timeout=self.settings.timeout,
            idle_timeout=self._idle_timeout,
            access=access,
            separate_stderr=True,
            on_stderr=Transcript(call).note,
        )
        client = Client(call, self.settings, access)
        result = client.run(start)
        return AgentResult(client.text or "", client.meter.usage, self._failure(client, result), client.conversation)

    def obstacle(self, role: Role, root: Path) -> str | None:
        if locate(self.settings.command, root, root):
            return None
        return self._missing().message

    def cannot_honour(self, role: Role) -> list[str]:
        gaps = ["a role's permissions for the tools that it uses without asking"]
        gaps += with_patterns(role, "glob", "grep")
        # The built-in roles have a temperature, which nobody needs to be warned of.
        if role.source:
            gaps += tuning_settings(role)
        if model := self.settings.model or role.model:
            gaps.append(f"the model {model} unless the program offers it as a choice")
        return gaps

    def logins(self, role: Role, root: Path) -> list[Login]:
        known = self._known_program()
        return known.logins(role, root) if known else []

    def settings_files(self, root: Path) -> list[Path]:
        known = self._known_program()
        return known.settings_files(root) if known else []

    @property
    def _idle_timeout(self) -> float:
        return self.settings.idle_timeout or IDLE_TIMEOUT

    def _known_program(self) -> ProgramAgent | None:
        """Return the program's own kind of agent, if the command starts one that has it, by name or through `npx`."""
        for word in self.settings.command:
            for agent in _KNOWN_PROGRAMS:
                if word == agent.package or word.startswith(f"{agent.package}@"):
                    return agent(settings=self.settings)
        for agent in _KNOWN_PROGRAMS:
            if PurePath(self.settings.command[0]).name == agent.program:
                return agent(settings=self.settings)
        return None

    def _failure(self, client: "Client", result: Result) -> AgentFailure | None:
        if client.text is not None:
            return None
        if could_not_start(result):
            return self._missing(result.stderr)
        failure = client.failure
        if not failure and result.timed_out:
            return self._timed_out(client, result)
        if not failure:
            failure = _failure_of_exit(client, result)
        message = f"{PurePath(self.settings.command[0]).name}: {exit_message(failure.message)}"
        if failure.kind == "crash" and not client.greeting:
            return AgentFailure("missing", f"{message}\n{self._not_acp}")
        return with_fix(replace(failure, message=message), self._how_to_log_in(client))

    def _timed_out(self, client: "Client", result: Result) -> AgentFailure:
        failure = timeout_failure(result.timed_out or "total", self.settings.timeout, self._idle_timeout)
        if client.greeting:
            return failure
        return replace(failure, message=f"{failure.message}\n{self._not_acp}")

    def _how_to_log_in(self, client: "Client") -> str:
        """Say how to fix the credentials. epcv never starts a login, which could open a browser and wait."""
        if known := self._known_program():
            return known.login
        fix = f"Log in with `{self.settings.command[0]}` yourself, or check the key that it uses."
        methods = client.greeting.auth_methods if client.greeting else None
        if not methods:
            return fix
        return f"{fix} It offers: {'; '.join(method.description or method.name for method in methods)}"

    @property
    def _not_acp(self) -> str:
        return (
            f"`{shlex.join(self.settings.command)}` did not answer in the Agent Client Protocol. Most programs need "
            f"an argument for that, such as `acp` or `--acp`. Correct `command` under [agent] in {CONFIG_FILE}."
        )

    def _missing(self, reason: str = "there is no such program, or it is not executable") -> AgentFailure:
        fix = f"Install it, or correct `command` under [agent] in {CONFIG_FILE}."
        return AgentFailure("missing", f"Cannot run `{self.settings.command[0]}`: {reason}. {fix}")


def _failure_of_exit(client: "Client", result: Result) -> AgentFailure:
    """Return the failure for a program that ended by itself, before it had answered."""
    how = f"ended with exit code {result.exit_code}" if result.exit_code else "stopped before it had answered"
    # After the greeting, standard output holds only the protocol's messages, which the transcript has.
    printed = "" if client.greeting else result.stdout
    return AgentFailure("crash", f"It {how}: {exit_message(result.stderr, printed)}")
