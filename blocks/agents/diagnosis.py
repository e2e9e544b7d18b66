"""Whether the configured agents can work here, found without starting any of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from epcv.blocks.agents.endpoint import Endpoint
from epcv.blocks.agents.registry import agent_for
from epcv.blocks.agents.retirement import retirement_of
from epcv.config.agent import AgentSettings
from epcv.config.model import CONFIG_FILE, Config
from epcv.config.names import ROLE_NAMES, ROLES_FOLDER
from epcv.errors import ConfigError
from epcv.roles.role import Role, load_role
from epcv.workspace.process.sandbox import require_sandbox

_FOR_API_ONLY = ("base_url", "api_key_env", "max_turns", "max_output_tokens")


@dataclass(frozen=True)
class Diagnosis:
    level: Literal["ok", "warning", "error"]
    message: str


def diagnose(config: Config, root: Path) -> list[Diagnosis]:
    """What is said of several roles is said once."""
    roles: dict[Diagnosis, list[str]] = {}
    for user, found in _by_role(config, root):
        roles.setdefault(found, []).append(user)
    merged = [Diagnosis(found.level, _naming(users, found.message)) for found, users in roles.items()]
    return [*merged, *_strays(config, root), *_sandbox(config)]


def require_agents(config: Config, root: Path) -> None:
    """Raise ConfigError for whatever would stop a call."""
    # A fallback gives only warnings, and looking up its model would add seconds to the start of every run.
    agents = config.agent.model_copy(update={"fallback": None})
    findings = diagnose(config.model_copy(update={"agent": agents}), root)
    if errors := [found.message for found in findings if found.level == "error"]:
        raise ConfigError("\n".join(errors))


def _naming(users: list[str], message: str) -> str:
    names = list(dict.fromkeys(users))
    return message if set(ROLE_NAMES) <= set(names) else f"{', '.join(names).capitalize()}: {message}"


def _by_role(config: Config, root: Path) -> Iterator[tuple[str, Diagnosis]]:
    fallback = config.agent.for_fallback()
    for name in ROLE_NAMES:
        settings = config.agent.for_role(name)
        try:
            role = load_role(name, root, settings.role_file)
        except ConfigError as error:
            yield name, Diagnosis("error", str(error))
            continue
        yield from ((name, found) for found in (*_role_file(role), *_agent(settings, role, root)))
        for found in _agent(fallback, role, root) if fallback else ():
            # A fallback that cannot work need not stop a run that may never want it.
            yield "fallback", Diagnosis("warning", found.message) if found.level == "error" else found


def _role_file(role: Role) -> Iterator[Diagnosis]:
    if not role.source:
        return
    yield Diagnosis("ok", f"uses {role.source}.")
    if role.refused:
        yield Diagnosis("warning", f"{role.source} allows {' and '.join(role.refused)}, which this role never gets.")
    if role.writes and not role.permissions.edit.usable:
        fix = "Set `edit: allow`; `ask` refuses, as nobody is there to answer."
        yield Diagnosis("warning", f"{role.source} leaves it no way to edit files. {fix}")


def _agent(settings: AgentSettings, role: Role, root: Path) -> Iterator[Diagnosis]:
    try:
        agent = agent_for(settings)
    except ConfigError as error:
        yield Diagnosis("error", str(error))
        return
    if obstacle := agent.obstacle(role, root):
        yield Diagnosis("error", obstacle)
    else:
        yield Diagnosis("ok", f"The {settings.kind} agent is {'set up' if settings.kind == 'api' else 'installed'}.")
    if settings.kind == "api":
        yield from _retired_models(settings, role)
    for gap in agent.cannot_honour(role):
        yield Diagnosis("warning", f"The {settings.kind} agent cannot honour {gap}.")
    for key in ("command",) if settings.kind == "api" else _FOR_API_ONLY:
        if getattr(settings, key):
            yield Diagnosis(
                "warning", f"`{key}` does nothing for the {settings.kind} agent. Remove it from {CONFIG_FILE}."
            )


def _retired_models(settings: AgentSettings, role: Role) -> Iterator[Diagnosis]:
    for model in (settings.model or role.model, settings.last_round_model):
        if not model:
            continue
        retirement = retirement_of(Endpoint.of(model, settings))
        if retirement and retirement.calls_fail:
            yield Diagnosis("error", retirement.message)
        elif retirement:
            yield Diagnosis("warning", retirement.message)


def _strays(config: Config, root: Path) -> Iterator[Diagnosis]:
    named = {root / file for name in ROLE_NAMES if (file := config.agent.for_role(name).role_file)}
    for path in sorted((root / ROLES_FOLDER).glob("*.md")):
        if path.stem not in (*ROLE_NAMES, "README") and path not in named:
            yield Diagnosis("warning", f"{path} is not used. Name it after a role: {', '.join(ROLE_NAMES)}.")


def _sandbox(config: Config) -> Iterator[Diagnosis]:
    if not config.sandbox:
        return
    try:
        require_sandbox()
    except ConfigError as error:
        yield Diagnosis("error", str(error))
    else:
        yield Diagnosis("ok", "The sandbox works.")
