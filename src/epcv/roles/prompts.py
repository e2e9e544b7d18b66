"""A prompt is a role's instructions, a brief on the matter at hand, and the form of the reply."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import BaseModel

from epcv.change.plan import criteria_of
from epcv.roles.role import Role
from epcv.text import clip, fenced

GUIDES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", ".cursorrules", "CONTRIBUTING.md")


def render(brief: str, role: Role, reply: type[BaseModel], workspace: Path, fault: str, **matter: object) -> str:
    return (
        _templates()
        .get_template(f"{brief}.jinja")
        .render(
            instructions=role.instructions,
            guides=[name for name in GUIDES if (workspace / name).is_file()],
            schema=json.dumps(schema_of(reply), ensure_ascii=False),
            fault=fault,
            **matter,
        )
    )


@cache
def schema_of(reply: type[BaseModel]) -> dict[str, Any]:
    def without_titles(value: Any) -> Any:
        if isinstance(value, list):
            return [without_titles(item) for item in value]
        if isinstance(value, dict):
            return {k: without_titles(v) for k, v in value.items() if not (k == "title" and isinstance(v, str))}
        return value

    return dict(without_titles(reply.model_json_schema()))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("briefs")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.filters.update(fenced=fenced, clip=clip)
    templates.globals.update(criteria=criteria_of)
    return templates
