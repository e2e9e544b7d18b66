"""What the agent programs share: the prompt on standard input, and one JSON event to a line of output."""

import contextlib
import json
import os
import tempfile
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from epcv.blocks.agents.base import Agent, AgentCall, AgentFailure, AgentResult
from epcv.blocks.agents.launch import IDLE_TIMEOUT, access_for, could_not_start, exit_message, locate, timeout_failure
from epcv.blocks.agents.limits import is_lasting_limit, with_fix
from epcv.blocks.agents.totals import growth, keep_totals, kept_totals
from epcv.blocks.agents.transcript import Transcript
from epcv.change.spend import Usage
from epcv.config.model import CONFIG_FILE
from epcv.roles.role import Role
from epcv.workspace.process.runner import Result

Event = dict[str, Any]
# A program keeps its conversation through a short wait. A longer one is epcv's: visible, and with a fallback.
LONGEST_OWN_WAIT = 90.0


class Reader(ABC):
    """Follows one call's events."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.text = ""
        self.usage = Usage()
        self.totals: Usage | None = None
        """Takes the place of `usage`, where the program's figures cover the conversation's earlier calls too."""
        self.failure: AgentFailure | None = None
        self.conversation: str | None = None
        """The program's id for this conversation."""
        self.finished = False
        """The program reported a proper end. Exit code 0 does not show that."""
        self.stop = threading.Event()

    @abstractmethod
    def take(self, event: Event) -> None:
        """Update the text, usage and failure from one event."""

    def conclude(self, result: Result) -> None:  # noqa: B027
        """Take in what is known only once the program has ended."""

    def give_up(self, failure: AgentFailure) -> None:
        """End the program, which would go on retrying."""
        self.failure = failure
        self.stop.set()

    def note_retry(self, message: str) -> None:
        """Record an error that the program will retry, and end the program if no retry can help."""
        self.transcript.trouble(message)
        if is_lasting_limit(message):
            self.give_up(AgentFailure("unauthorised", message))

    def read(self, line: str) -> None:
        """Pass one line of the program's output to `take`, or to the transcript if it is no event."""
        if self.stop.is_set():
            return
        try:
            self.take(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # Not an event, or one that another version of the program shapes differently.
            self.transcript.note(line)


@dataclass(frozen=True)
class Launch:
    """How to start a program for one call, and the reader of its events."""

    arguments: list[str]
    reader: Reader
    env: dict[str, str] = field(default_factory=dict)
    stdin: str | None = None
    """What the program reads, if that is not the prompt as it stands."""


class ProgramAgent(Agent, ABC):
    """An agent that is a program from npm. A subclass implements `launch`, `own_folders` and `gaps`."""

    program: ClassVar[str]
    package: ClassVar[str]
    provider: ClassVar[str | None]
    """Its name in a role file's `provider/model`. None if the program takes that form itself."""
    login: ClassVar[str]
    """How to fix bad credentials."""

    @abstractmethod
    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        """Build the command line. Files that the program needs go in `scratch`, never in the workspace."""

    def unattended_variables(self) -> dict[str, str]:
        """Return the variables that the program needs when nobody watches it, even as an `acp` agent."""
        return {}

    @abstractmethod
    def own_folders(self) -> list[Path]:
        """Return where the program keeps settings, login and caches. They stay writable in the sandbox."""

    @abstractmethod
    def gaps(self, role: Role) -> list[str]:
        """Return the settings of the role that this program does not enforce, apart from the model."""

    def call(self, call: AgentCall) -> AgentResult:
        argv = locate(self._command, call.workspace, call.checkout)
        if not argv:
            return AgentResult(failure=self._missing())
        with tempfile.TemporaryDirectory(prefix="epcv-agent-", ignore_cleanup_errors=True) as scratch:
            launch = self.launch(call, self.settings.model or self._model_of(call.role), Path(scratch))
            reader = launch.reader
            own = self.own_folders()
            if call.runner.sandbox:
                create_missing(own)
            result = call.runner.run(
                [*argv, *launch.arguments],
                cwd=call.workspace,
                stdin=call.prompt if launch.stdin is None else launch.stdin,
                env={**call.env, **launch.env},
                timeout=self.settings.timeout,
                idle_timeout=self._idle_timeout,
                access=access_for(call, self.settings, *own, Path(scratch)),
                separate_stderr=True,
                on_line=reader.read,
                on_stderr=reader.transcript.note,
                stop=reader.stop,
            )
            reader.conclude(result)
        conversation = reader.conversation if call.keep_in else None
        return AgentResult(reader.text, _usage_of_call(call, reader), self._failure(reader, result), conversation)

    def obstacle(self, role: Role, root: Path) -> str | None:
        if locate(self._command, root, root):
            return None
        return self._missing().message

    def cannot_honour(self, role: Role) -> list[str]:
        gaps = list(self.gaps(role))
        if role.model and not self.settings.model and not self._model_of(role):
            gaps.append(f"the model {role.model}")
        return gaps

    @property
    def _command(self) -> list[str]:
        return self.settings.command or [self.program]

    @property
    def _idle_timeout(self) -> float:
        return self.settings.idle_timeout or IDLE_TIMEOUT

    def _model_of(self, role: Role) -> str | None:
        """Return the role's model as this program names it, or None if it is another provider's."""
        provider, slash, name = (role.model or "").partition("/")
        if not slash or not self.provider:
            return role.model
        return name if provider == self.provider else None

    def _failure(self, reader: Reader, result: Result) -> AgentFailure | None:
        if could_not_start(result):
            return self._missing()
        if failure := reader.failure:
            return with_fix(replace(failure, message=f"{self.program}: {exit_message(failure.message)}"), self.login)
        if reader.finished and result.ok:
            return None
        if result.timed_out:
            return timeout_failure(result.timed_out, self.settings.timeout, self._idle_timeout)
        how = f"ended with exit code {result.exit_code}" if result.exit_code else "stopped before it had answered"
        return AgentFailure("crash", f"{self.program} {how}: {exit_message(result.stderr or result.stdout)}")

    def _missing(self) -> AgentFailure:
        return AgentFailure(
            "missing",
            f"Cannot find or run `{self._command[0]}`. Install it (npm install -g {self.package}), "
            f"or give its path as `command` under [agent] in {CONFIG_FILE}.",
        )


def _usage_of_call(call: AgentCall, reader: Reader) -> Usage:
    """Return what this call alone has used, and keep the conversation's totals for the next."""
    if reader.totals is None:
        return reader.usage
    before = kept_totals(call.keep_in, call.resume) if call.resume else Usage()
    if call.keep_in and reader.conversation:
        keep_totals(call.keep_in, reader.conversation, reader.totals)
    return growth(before, reader.totals)


def folder(variable: str, usual: str) -> Path:
    """Return the folder that an environment variable names, or else the usual one under the home folder."""
    return Path(os.environ.get(variable) or Path.home() / usual)


def spent(input_tokens: int, output_tokens: int, dollars: float | None = None, *, cached: int = 0) -> Usage:
    """Return the usage for a program's figures. The programs write 0 for what they do not know."""
    if not input_tokens and not output_tokens:
        return Usage(dollars=dollars or None)
    return Usage(
        input_tokens=input_tokens, cached_tokens=cached or None, output_tokens=output_tokens, dollars=dollars or None
    )


def model_option(model: str | None) -> list[str]:
    """Return the option that chooses a model, which every program spells the same."""
    if not model:
        return []
    return ["--model", model]


def split_tools(role: Role, names_by_tool: dict[str, list[str]]) -> tuple[list[str], list[str]]:
    """Split a program's tool names into those that the role may use, and the others."""
    rules = role.permissions.by_tool()
    usable = []
    unusable = []
    for tool, names in names_by_tool.items():
        if rules[tool].usable:
            usable += names
        else:
            unusable += names
    return usable, unusable


def tuning_settings(role: Role) -> list[str]:
    """Return which of `temperature` and `steps` the role sets, for the `gaps` of a program that takes neither."""
    settings = []
    if role.temperature is not None:
        settings.append("temperature")
    if role.max_turns:
        settings.append("steps")
    return settings


def with_patterns(role: Role, *tools: str) -> list[str]:
    """Return those of the tools for which the role has patterns, worded for `gaps`."""
    rules = role.permissions.by_tool()
    return [f"{tool} patterns" for tool in tools if rules[tool].patterns]


def create_missing(paths: list[Path]) -> None:
    """Create the folders among these paths, because the sandbox can only open up what exists."""
    for path in paths:
        if path.suffix != ".json":
            with contextlib.suppress(OSError):
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
