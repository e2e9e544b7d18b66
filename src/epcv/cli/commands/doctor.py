"""`epcv doctor`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epcv.cli.output import say
from epcv.errors import EpcvError, Refused

if TYPE_CHECKING:
    from epcv.config.model import Config
    from epcv.project.doctor import Finding


def doctor(
    local: Annotated[bool, typer.Option("--local", help="Use epcv's own server, whatever Prefect names.")] = False,
) -> None:
    """Name whatever a run would be missing, and how to fix it."""
    from epcv.project.doctor import examine

    errors = 0
    for finding in examine(Path.cwd(), partial(_agents, local=local), local=local):
        if finding.level == "error":
            errors += 1
        message = finding.message.replace("\n", "\n" + " " * 9)
        say(f"{finding.level:<8} {message}")
    if errors == 1:
        raise Refused("1 problem blocks a run.")
    if errors:
        raise Refused(f"{errors} problems block a run.")
    say("Nothing blocks a run.")


def _agents(config: "Config", root: Path, *, local: bool) -> "list[Finding]":
    from epcv.cli.agent_blocks import prefect_for_agents
    from epcv.project.doctor import Finding

    try:
        with prefect_for_agents(config, local=local):
            from epcv.blocks.agents.diagnosis import diagnose
        return [Finding(found.level, found.message) for found in diagnose(config, root)]
    except EpcvError as error:
        return [Finding("error", f"The agents cannot be checked. {error}")]
