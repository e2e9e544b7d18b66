"""Offers to write a first epcv.toml, for `epcv init` and for a run that finds none."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from epcv.cli.output import is_terminal, say
from epcv.errors import ConfigError, Refused

if TYPE_CHECKING:
    from epcv.project.proposal import Proposal


def offer_init(root: Path) -> None:
    """Propose an epcv.toml to a run that finds none. This returns only once there is one that a run can use."""
    from epcv.config.model import CONFIG_FILE
    from epcv.project.proposal import propose
    from epcv.workspace.git.commands import Git

    proposal = propose(Git.require(root))
    missing = f"There is no {CONFIG_FILE} in {root}."
    if not is_terminal():
        gaps = "".join(f"{gap}\n" for gap in proposal.gaps())
        raise ConfigError(f"{missing} This is proposed:\n\n{proposal.toml()}\n{gaps}Write it with: epcv init --yes")
    say(f"{missing} This is proposed:\n")
    write_proposal(proposal, root, ask=True)
    if gaps := "\n".join(proposal.gaps()):
        raise ConfigError(gaps)


def write_proposal(proposal: "Proposal", root: Path, *, ask: bool) -> None:
    """Show the proposal and write it, after a confirmation if `ask` is set."""
    say(proposal.toml())
    if ask and not typer.confirm("Write this as epcv.toml?", default=True):
        raise Refused("Nothing was written. To choose another agent: epcv init --agent KIND")
    path = proposal.write(root)
    say(f"Wrote {path}")
