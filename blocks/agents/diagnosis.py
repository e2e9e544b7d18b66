"""Whether the configured agents can work here, found without starting any of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from epcv.blocks.agents.api.endpoint import Endpoint
from epcv.blocks.agents.api.retirement import retirement_of
from epcv.blocks.agents.credentials import Credentials
from epcv.blocks.agents.registry import agent_for
from epcv.config.agent import AgentSettings
from epcv.config.model import CONFIG_FILE, Config
from epcv.config.names import ROLE_NAMES, ROLES_FOLDER
from epcv.errors import ConfigError
from epcv.roles.role import Role, load_role
from epcv.workspace.process.sandbox import require_sandbox

_FOR_API_ONLY = ("base_url", "api_key_env", "max_turns", "max_output_tokens", "context_window")


@dataclass(frozen=True)
class Diagnosis:
    """One line of `epcv doctor` about the agents. An error blocks a run."""

    level: Literal["ok", "warning", "error"]
    message: str


def diagnose(config: Config, root: Path) -> list[Diagnosis]:
    """Check each role's file and agent, and the sandbox. A finding that several roles share is reported once."""
    roles_of: dict[Diagnosis, list[str]] = {}
    for role_name, found in _by_role(config, root):
        roles_of.setdefault(found, []).append(role_name)
    merged = [Diagnosis(found.level, _with_role_names(roles, found.message)) for found, roles in roles_of.items()]
    return [*merged, *_unused_role_files(config, root), *_sandbox(config)]


def require_agents(config: Config, root: Path) -> None:
    """Raise ConfigError for whatever would stop a call."""
    # A fallback gives only warnings, and looking up its model would add seconds to the start of every run.
    agents = config.agent.model_copy(update={"fallback": None})
    findings = diagnose(config.model_copy(update={"agent": agents}), root)
    if errors := [found.message for found in findings if found.level == "error"]:
        raise ConfigError("\n".join(errors))


def _with_role_names(roles: list[str], message: str) -> str:
    """Begin the message with the roles that it is about, unless it is about all of them."""
    names = list(dict.fromkeys(roles))
    if set(ROLE_NAMES) <= set(names):
        return message
    return f"{', '.join(names).capitalize()}: {message}"


def _by_role(config: Config, root: Path) -> Iterator[tuple[str, Diagnosis]]:
    """Yield each finding with the name of its role, or with "fallback"."""
    fallback = config.agent.for_fallback()
    for name in ROLE_NAMES:
        settings = config.agent.for_role(name)
        try:
            role = load_role(name, root, settings.role_file)
        except ConfigError as error:
            yield name, Diagnosis("error", str(error))
            continue
        for found in (*_role_file(role), *_agent(settings, role, root, config)):
            yield name, found
        if not fallback:
            continue
        for found in _agent(fallback, role, root, config):
            # A fallback that cannot work need not stop a run that may never want it.
            if found.level == "error":
                found = Diagnosis("warning", found.message)
            yield "fallback", found


def _role_file(role: Role) -> Iterator[Diagnosis]:
    if not role.source:
        return
    yield Diagnosis("ok", f"uses {role.source}.")
    if role.refused:
        yield Diagnosis("warning", f"{role.source} allows {' and '.join(role.refused)}, which this role never gets.")
    if role.writes and not role.permissions.edit.usable:
        fix = "Set `edit: allow`; `ask` refuses, as nobody is there to answer."
        yield Diagnosis("warning", f"{role.source} leaves it no way to edit files. {fix}")


def _agent(settings: AgentSettings, role: Role, root: Path, config: Config) -> Iterator[Diagnosis]:
    try:
        agent = agent_for(settings)
        agent.key_environment()
    except ConfigError as error:
        yield Diagnosis("error", str(error))
        return
    settings = agent.settings
    if settings.block:
        yield Diagnosis("ok", f"The agent is the block {settings.block}, with {settings.model or 'no model named'}.")
    if obstacle := agent.obstacle(role, root):
        yield Diagnosis("error", obstacle)
    else:
        state = "set up" if settings.kind == "api" else "installed"
        yield Diagnosis("ok", f"The {settings.kind} agent is {state}.")
        yield from _payer(settings, Credentials(agent, role, root, config))
    for limitation in agent.limitations(role, sandbox=config.sandbox):
        yield Diagnosis("warning", limitation)
    if settings.kind == "api":
        yield from _retired_models(settings, role)
    for gap in agent.cannot_honour(role):
        yield Diagnosis("warning", f"The {settings.kind} agent cannot honour {gap}.")
    unused_keys = ("command",) if settings.kind == "api" else _FOR_API_ONLY
    for key in unused_keys:
        if key == "api_key_env" and agent.saved_key:
            continue
        if getattr(settings, key):
            yield Diagnosis(
                "warning", f"`{key}` does nothing for the {settings.kind} agent. Remove it from {CONFIG_FILE}."
            )


def _payer(settings: AgentSettings, credentials: Credentials) -> Iterator[Diagnosis]:
    """Say which login or key pays. It is a warning if a key pays although there is a login, such as a subscription."""
    payer = credentials.payer
    if not payer:
        if settings.kind not in ("api", "command"):
            yield Diagnosis("ok", f"epcv cannot tell which login or key the {settings.kind} agent will use.")
        return
    message = f"The {settings.kind} agent's calls are paid by {payer.description}."
    stored = [login.description for login in credentials.unused if not login.variable]
    if payer.variable and stored:
        yield Diagnosis("warning", f"{message} To use {stored[0]} instead, unset {payer.variable}.")
    else:
        yield Diagnosis("ok", message)


def _retired_models(settings: AgentSettings, role: Role) -> Iterator[Diagnosis]:
    for model in (settings.model or role.model, settings.last_round_model):
        if not model:
            continue
        retirement = retirement_of(Endpoint.of(model, settings))
        if retirement and retirement.calls_fail:
            yield Diagnosis("error", retirement.message)
        elif retirement:
            yield Diagnosis("warning", retirement.message)


def _unused_role_files(config: Config, root: Path) -> Iterator[Diagnosis]:
    role_files = [config.agent.for_role(name).role_file for name in ROLE_NAMES]
    named = {root / file for file in role_files if file}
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
