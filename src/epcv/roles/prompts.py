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
    """Render the template `briefs/<brief>.jinja` as a whole prompt.

    `fault` says what was wrong with the previous reply, if anything. `matter` has the template's own variables.
    """
    template = _templates().get_template(f"{brief}.jinja")
    return template.render(
        instructions=role.instructions,
        guides=[name for name in GUIDES if (workspace / name).is_file()],
        schema=json.dumps(schema_of(reply), ensure_ascii=False),
        fault=fault,
        **matter,
    )


def compile_briefs() -> None:
    """Compile every template now, which `render` would otherwise do when it first needs one."""
    for name in _templates().list_templates(extensions=["jinja"]):
        _templates().get_template(name)


@cache
def schema_of(reply: type[BaseModel]) -> dict[str, Any]:
    """Return a reply's JSON Schema, without the titles that pydantic adds."""
    return dict(_without_titles(reply.model_json_schema()))


def _without_titles(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_titles(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for key, value in schema.items():
        # A property that is called "title" has a schema as its value, and stays.
        if key != "title" or not isinstance(value, str):
            kept[key] = _without_titles(value)
    return kept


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
