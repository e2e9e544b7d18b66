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
from epcv.blocks.agents.launch import IDLE_TIMEOUT, access_for, could_not_start, last_words, locate, timeout_failure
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
        self.failure: AgentFailure | None = None
        self.finished = False
        """The program reported a proper end. Exit code 0 does not show that."""
        self.stop = threading.Event()

    @abstractmethod
    def take(self, event: Event) -> None: ...

    def conclude(self, result: Result) -> None:  # noqa: B027
        """Take in what is known only once the program has ended."""

    def give_up(self, failure: AgentFailure) -> None:
        """End the program, which would go on retrying."""
        self.failure = failure
        self.stop.set()

    def read(self, line: str) -> None:
        if self.stop.is_set():
            return
        try:
            self.take(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # Not an event, or one that another version of the program shapes differently.
            self.transcript.note(line)


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    reader: Reader
    env: dict[str, str] = field(default_factory=dict)


class ProgramAgent(Agent, ABC):
    program: ClassVar[str]
    package: ClassVar[str]
    provider: ClassVar[str | None]
    """Its name in a role file's `provider/model`. None if the program takes that form itself."""
    login: ClassVar[str]
    """How to mend bad credentials."""

    @abstractmethod
    def launch(self, call: AgentCall, model: str | None, scratch: Path) -> Launch:
        """Files that the program needs go in `scratch`, never in the workspace."""

    @abstractmethod
    def own_folders(self) -> list[Path]:
        """Its settings, login and caches, which stay writable in the sandbox."""

    @abstractmethod
    def gaps(self, role: Role) -> list[str]:
        """`cannot_honour`, apart from what holds for all programs."""

    def call(self, call: AgentCall) -> AgentResult:
        argv = locate(self._command, call.workspace, call.checkout)
        if not argv:
            return AgentResult(failure=self._missing())
        with tempfile.TemporaryDirectory(prefix="epcv-agent-", ignore_cleanup_errors=True) as scratch:
            launch = self.launch(call, self.settings.model or self._model_of(call.role), Path(scratch))
            reader, own = launch.reader, self.own_folders()
            if call.runner.sandbox:
                _create_missing(own)
            result = call.runner.run(
                [*argv, *launch.arguments],
                cwd=call.workspace,
                stdin=call.prompt,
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
        return AgentResult(reader.text, reader.usage, self._failure(reader, result))

    def obstacle(self, role: Role, root: Path) -> str | None:
        return None if locate(self._command, root, root) else self._missing().message

    def cannot_honour(self, role: Role) -> list[str]:
        foreign = role.model and not self.settings.model and not self._model_of(role)
        return [*self.gaps(role), *([f"the model {role.model}"] if foreign else [])]

    @property
    def _command(self) -> list[str]:
        return self.settings.command or [self.program]

    @property
    def _idle_timeout(self) -> float:
        return self.settings.idle_timeout or IDLE_TIMEOUT

    def _model_of(self, role: Role) -> str | None:
        provider, slash, name = (role.model or "").partition("/")
        if not slash or not self.provider:
            return role.model
        return name if provider == self.provider else None

    def _failure(self, reader: Reader, result: Result) -> AgentFailure | None:
        if could_not_start(result):
            return self._missing()
        if failure := reader.failure:
            fix = f"\n{self.login}" if failure.kind == "unauthorised" else ""
            return replace(failure, message=f"{self.program}: {last_words(failure.message)}{fix}")
        if reader.finished and result.ok:
            return None
        if result.timed_out:
            return timeout_failure(result.timed_out, self.settings.timeout, self._idle_timeout)
        how = f"ended with exit code {result.exit_code}" if result.exit_code else "stopped before it had answered"
        return AgentFailure("crash", f"{self.program} {how}: {last_words(result.stderr or result.stdout)}")

    def _missing(self) -> AgentFailure:
        return AgentFailure(
            "missing",
            f"Cannot find or run `{self._command[0]}`. Install it (npm install -g {self.package}), "
            f"or give its path as `command` under [agent] in {CONFIG_FILE}.",
        )


def folder(variable: str, usual: str) -> Path:
    """The folder that a variable names, or else the usual one under the home folder."""
    return Path(os.environ.get(variable) or Path.home() / usual)


def spent(input_tokens: int, output_tokens: int, dollars: float | None = None) -> Usage:
    """The programs write 0 for what they do not know."""
    if not input_tokens and not output_tokens:
        return Usage(dollars=dollars or None)
    return Usage(input_tokens=input_tokens, output_tokens=output_tokens, dollars=dollars or None)


def with_patterns(role: Role, *tools: str) -> list[str]:
    """Those of the tools for which the role has patterns, worded for `cannot_honour`."""
    rules = role.permissions.by_tool()
    return [f"{tool} patterns" for tool in tools if rules[tool].patterns]


def _create_missing(paths: list[Path]) -> None:
    # The sandbox can only open up what exists.
    for path in paths:
        if path.suffix != ".json":
            with contextlib.suppress(OSError):
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
