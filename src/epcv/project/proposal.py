"""The epcv.toml that `epcv init` proposes. It only looks: no program that it finds is run."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from epcv.config.evidence import Check, EvidenceSettings
from epcv.config.model import CONFIG_FILE
from epcv.errors import ConfigError
from epcv.project import local
from epcv.project.choice import LeftOut
from epcv.project.detection import detect
from epcv.project.survey import Folder
from epcv.workspace.git.commands import Git

AGENT_PROGRAMS = ("claude", "codex", "opencode", "gemini", "copilot")
API_MODELS = {"ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-5", "OPENAI_API_KEY": "openai/gpt-6.1-sol"}
NO_CHECKS = (
    f"No checks were found, so nothing will be tested. Add your test command to `checks` in {CONFIG_FILE}, "
    "or go on without any by setting: allow_no_checks = true"
)
NO_TESTS = f"No test command is among the checks. If the project has tests, add it to `checks` in {CONFIG_FILE}."
_MOST_LEFT_OUT = 25
_LONGEST_QUOTE = 70
_PRIVATE_FILES = (".env", ".env.local", ".env.test")


@dataclass
class Proposal:
    """The settings that were detected for a repository."""

    checks: list[tuple[str, str]] = field(default_factory=list)
    """Each command, and the folder it runs in: empty for the root."""
    setup: list[str] = field(default_factory=list)
    copy: list[str] = field(default_factory=list)
    agent: str | None = None
    model: str | None = None
    other_agents: list[str] = field(default_factory=list)
    notes: dict[tuple[str, str], str] = field(default_factory=dict)
    """What to know about some of the checks."""
    left_out: list[LeftOut] = field(default_factory=list)
    has_tests: bool = True

    def gaps(self) -> list[str]:
        """Return a message for each thing that the user must still fill in."""
        gaps = []
        keys = " or ".join(API_MODELS)
        if not self.checks:
            gaps.append(NO_CHECKS)
        if not self.agent:
            programs = ", ".join(AGENT_PROGRAMS)
            gaps.append(f"No agent was found. Install one ({programs}) or set {keys}; then set `kind` under [agent].")
        elif self.agent == "command":
            gaps.append("Name your agent's program: set `command` under [agent].")
        elif self.agent == "api" and not self.model:
            gaps.append(f"Set `model` under [agent], and the provider's key ({keys}).")
        return gaps

    def warnings(self) -> list[str]:
        """Return its gaps, and what the user should know although a run can start."""
        if self.checks and not self.has_tests:
            return [NO_TESTS, *self.gaps()]
        return self.gaps()

    def toml(self) -> str:
        """Render the proposal as a commented epcv.toml."""
        return "\n".join([*self._evidence(), *self._worktrees(), "", *self._agent(), "", *_BUDGET]) + "\n"

    def write(self, root: Path) -> Path:
        """Create epcv.toml and return its path. An existing file is never overwritten."""
        path = root / CONFIG_FILE
        try:
            with path.open("x", encoding="utf-8") as sink:
                sink.write(self.toml())
        except OSError as error:
            raise ConfigError(f"{path} was not written: {error.strerror}.") from error
        return path

    def _evidence(self) -> Iterator[str]:
        yield "# epcv runs these itself after every attempt. Each must exit 0."
        if self.checks:
            yield "checks = ["
            for command, place in self.checks:
                if note := self.notes.get((command, place)):
                    yield f"    # {note}"
                yield f"    {_check(command, place)},"
            yield "]"
        else:
            yield "checks = []"
            yield "# allow_no_checks = true  # Go on although nothing will be tested."
        if self.left_out:
            yield "# Found, and left out:"
            yield from map(_comment, self.left_out[:_MOST_LEFT_OUT])
        if rest := self.left_out[_MOST_LEFT_OUT:]:
            yield f"#   and {len(rest)} more"
        yield '\n# Paths that no agent may change, in .gitignore syntax, such as "migrations/**".'
        yield "protect = []"

    def _worktrees(self) -> Iterator[str]:
        if self.setup or self.copy:
            yield "\n# For a new worktree or clone: commands that prepare it, and ignored files that it needs."
        if self.setup:
            yield f"setup = {_value(self.setup)}"
        if self.copy:
            yield f"copy = {_value(self.copy)}"

    def _agent(self) -> Iterator[str]:
        yield "[agent]"
        if not self.agent:
            yield f'# kind = "claude"  # Or {", ".join(AGENT_PROGRAMS[1:])}, api, command.'
        elif self.other_agents:
            yield f"kind = {_value(self.agent)}  # Also found: {', '.join(self.other_agents)}."
        else:
            yield f"kind = {_value(self.agent)}"
        if self.agent == "command":
            yield '# command = ["python", "agent.py"]'
        elif self.agent == "api" and self.model:
            yield f"model = {_value(self.model)}"
        elif self.agent == "api":
            yield '# model = "provider/name"'


_BUDGET = (
    "# Per change. At either limit the run stops, and continues once it is raised.",
    "[budget]",
    "tokens = 50_000_000",
    "dollars = 25  # Counts only where the agent reports its cost.",
)


def propose(git: Git, agent: str | None = None) -> Proposal:
    """Detect a repository's checks and setup, and choose an agent unless one is given."""
    root = Folder(git.root, frozenset(git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")))
    ignored_files = [name for name in _PRIVATE_FILES if (git.root / name).is_file() and not root.has(name)]
    proposal = Proposal(copy=ignored_files)
    _add_commands(proposal, root)
    _add_agent(proposal, agent)
    return proposal


def proposed_settings(git: Git) -> EvidenceSettings:
    """Return the evidence settings that `epcv init` would write for a repository."""
    checks = [Check(run=command, cwd=place or ".") for command, place in propose(git).checks]
    return EvidenceSettings(checks=checks)


def _add_commands(proposal: Proposal, root: Folder) -> None:
    detected = detect(root)
    for step in detected.checks:
        check = (local.command(step), step.folder.place)
        proposal.checks.append(check)
        if step.note:
            proposal.notes[check] = step.note
    proposal.has_tests = any("test" in (step.named_purpose, *step.purposes) for step in detected.checks)
    proposal.setup = detected.setup
    proposal.left_out = detected.left_out


def _add_agent(proposal: Proposal, chosen: str | None) -> None:
    available = [name for name in AGENT_PROGRAMS if shutil.which(name)]
    if models := [model for key, model in API_MODELS.items() if os.environ.get(key)]:
        available.append("api")
        proposal.model = models[0]
    if chosen:
        proposal.agent = chosen
    elif available:
        proposal.agent = available[0]
    proposal.other_agents = [name for name in available if name != proposal.agent]


def _comment(entry: LeftOut) -> str:
    """Render what was left out as one line. A project's text must not end the comment, or control a terminal."""
    text = entry.text
    if len(text) > _LONGEST_QUOTE:
        text = f"{text[:_LONGEST_QUOTE]}..."
    line = f"`{text}` ({entry.source}): {entry.reason}" if entry.source else f"`{text}`: {entry.reason}"
    return "#   " + "".join(character if character.isprintable() else " " for character in line)


def _check(command: str, place: str) -> str:
    if not place:
        return _value(command)
    return f"{{ run = {_value(command)}, cwd = {_value(place)} }}"


def _value(value: str | list[str]) -> str:
    """Render a TOML value. JSON's strings and lists of strings are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
