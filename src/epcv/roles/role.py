"""A role: a prompt and what it is allowed, in OpenCode's agent format."""

from dataclasses import dataclass
from pathlib import Path

from epcv.config.agent import RoleName


@dataclass(frozen=True)
class Role:
    name: RoleName
    instructions: str
    """The Markdown under the front matter. It is already part of the prompt that an agent is given."""
    model: str | None = None


def load_role(name: RoleName, root: Path, role_file: str | None = None) -> Role:
    """The project's own file for this role, or else the built-in one."""
    return Role(name, Path(__file__).with_name(f"{name}.md").read_text().split("---\n", 2)[2].strip())
