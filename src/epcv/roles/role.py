"""A role: a prompt and what it is allowed, in OpenCode's agent format."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from epcv.config.names import ROLES_FOLDER, RoleName
from epcv.errors import ConfigError
from epcv.files import read_text
from epcv.roles.permissions import Permissions, Rules

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
# OpenCode accepts "description: Reviews: bugs and style", which YAML does not. Nothing here needs the description.
_BARE_DESCRIPTION = re.compile(r"^description:[ \t]+[^\s\"'>|].*$", re.MULTILINE)


@dataclass(frozen=True)
class Role:
    """The instructions, model settings and permissions with which an agent is called."""

    name: RoleName
    instructions: str
    """The Markdown under the front matter. It is already part of the prompt that an agent is given."""
    model: str | None = None
    temperature: float | None = None
    max_turns: int | None = None
    permissions: Permissions = field(default_factory=Permissions)
    source: Path | None = None
    """The project's own file, if there is one."""
    refused: tuple[str, ...] = ()
    """Tools that the project's file asks for and this role may not have."""

    @property
    def writes(self) -> bool:
        """Whether this role may change the working tree."""
        return self.name == "coder"


def load_role(name: RoleName, root: Path, role_file: str | None = None) -> Role:
    """Load the built-in role, and apply the project's own file for it, if there is one."""
    built_in = _overlaid(Role(name, ""), Path(__file__).with_name(f"{name}.md"))
    built_in = _confined(built_in, built_in)
    path = root / Path(role_file or f"{ROLES_FOLDER}/{name}.md").expanduser()
    if not role_file and not path.exists() and not path.is_symlink():
        return built_in
    own = _overlaid(built_in, path)
    confined = _confined(own, built_in)
    granted = confined.permissions.by_tool()
    refused = tuple(tool for tool, rules in own.permissions.by_tool().items() if rules != granted[tool])
    return replace(confined, source=path, refused=refused)


def _confined(role: Role, built_in: Role) -> Role:
    """Take away what no file may grant.

    Only the coder edits. A shell can write too, so a role that has none built in cannot be given one.
    """
    if role.writes:
        return role
    permissions = replace(role.permissions, edit=Rules(False))
    if not built_in.permissions.bash.usable:
        permissions = replace(permissions, bash=Rules(False))
    return replace(role, permissions=permissions)


def _overlaid(role: Role, path: Path) -> Role:
    """Apply the role file at `path`, or raise ConfigError."""
    try:
        front, body = _split(read_text(path))
        return _with_settings(role, front, body)
    except OSError as error:
        fix = "Restore the file, or correct `role_file` in epcv.toml."
        raise ConfigError(f"The {role.name}'s role file {path} cannot be read: {error.strerror}. {fix}") from error
    except ValueError as error:
        raise ConfigError(f"{path}: {error}.") from error


def _with_settings(role: Role, front: dict[str, Any], body: str) -> Role:
    """Apply a file's front matter and body. What they leave out stays as it is."""
    steps = _number(front, "steps", 1, 10_000) or _number(front, "maxSteps", 1, 10_000)
    if steps:
        role = replace(role, max_turns=int(steps))
    temperature = _number(front, "temperature", 0, 2)
    if temperature is not None:
        role = replace(role, temperature=temperature)
    model = front.get("model")
    if not isinstance(model, str | None):
        raise ValueError("`model` must be one name, such as anthropic/claude-sonnet-5-5")
    permission = front.get("permission", front.get("permissions"))
    return replace(
        role,
        instructions=body.strip() or role.instructions,
        model=model or role.model,
        permissions=role.permissions.updated(front.get("tools"), permission),
    )


def _split(text: str) -> tuple[dict[str, Any], str]:
    """Return a role file's parsed front matter and its body."""
    opening = _OPENING.match(text)
    if not opening:
        return {}, text
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise ValueError("the front matter is never closed; end it with a line of ---")
    # Blank lines stand in for the opening, so that YAML's line numbers are the file's.
    source = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    try:
        front = yaml.safe_load(_BARE_DESCRIPTION.sub("description: |", source))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" near line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", error)
        fix = 'Indent with spaces, and put patterns such as "*" in quotes'
        raise ValueError(f"the front matter is not valid YAML{where}: {problem}. {fix}") from error
    if not isinstance(front, dict | None):
        raise ValueError("the front matter must be `key: value` lines")
    return front or {}, text[closing.end() :]


def _number(front: dict[str, Any], key: str, lowest: float, highest: float) -> float | None:
    value = front.get(key)
    if value is None:
        return None
    if not re.fullmatch(r"\d*\.?\d+", str(value)) or not lowest <= float(value) <= highest:
        raise ValueError(f"`{key}` must be a number from {lowest} to {highest}, not {value!r}")
    return float(value)
