"""`epcv init` and `epcv doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from epcv.cli.output import is_terminal, say, warn
from epcv.config.names import AgentKind
from epcv.errors import ConfigError, Refused

if TYPE_CHECKING:
    from epcv.config.model import Config
    from epcv.project.doctor import Finding
    from epcv.project.proposal import Proposal


def init(
    agent: Annotated[AgentKind | None, typer.Option(help="The agent to use, instead of the first one found.")] = None,
    editor: Annotated[Literal["vscode", "opencode"] | None, typer.Option(help="Add this editor's files too.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Write it without asking.")] = False,
) -> None:
    """Propose checks and an agent for this repository, and write epcv.toml."""
    from epcv.config.model import CONFIG_FILE
    from epcv.project.editors import install
    from epcv.project.proposal import propose
    from epcv.workspace.git.commands import Git

    git = Git.require(Path.cwd())
    if not (git.root / CONFIG_FILE).exists():
        proposal = propose(git, agent)
        _write(proposal, git.root, ask=is_terminal() and not yes)
        for gap in proposal.gaps():
            warn(gap)
        say('Next: epcv doctor, then epcv run "what should change"')
    elif agent:
        raise Refused(f'{git.root / CONFIG_FILE} exists and is never overwritten. Set kind = "{agent}" under [agent].')
    else:
        say(f"{git.root / CONFIG_FILE} exists, and is left as it is.")
    for line in install(editor, git.root) if editor else ():
        say(line)


def offer_init(root: Path) -> None:
    """For a run that finds no epcv.toml. Returns only once there is one that a run can use."""
    from epcv.config.model import CONFIG_FILE
    from epcv.project.proposal import propose
    from epcv.workspace.git.commands import Git

    proposal, missing = propose(Git.require(root)), f"There is no {CONFIG_FILE} in {root}."
    if not is_terminal():
        gaps = "".join(f"{gap}\n" for gap in proposal.gaps())
        raise ConfigError(f"{missing} This is proposed:\n\n{proposal.toml()}\n{gaps}Write it with: epcv init --yes")
    say(f"{missing} This is proposed:\n")
    _write(proposal, root, ask=True)
    if gaps := "\n".join(proposal.gaps()):
        raise ConfigError(gaps)


def _write(proposal: "Proposal", root: Path, *, ask: bool) -> None:
    say(proposal.toml())
    if ask and not typer.confirm("Write this as epcv.toml?", default=True):
        raise Refused("Nothing was written. To choose another agent: epcv init --agent KIND")
    say(f"Wrote {proposal.write(root)}")


def doctor(
    local: Annotated[bool, typer.Option("--local", help="Use epcv's own server, whatever Prefect names.")] = False,
) -> None:
    """Name whatever a run would be missing, and how to mend it."""
    from epcv.project.doctor import examine

    errors = 0
    for finding in examine(Path.cwd(), _agents, local=local):
        errors += finding.level == "error"
        say(f"{finding.level:<8} " + finding.message.replace("\n", "\n" + " " * 9))
    if errors:
        raise Refused("1 problem blocks a run." if errors == 1 else f"{errors} problems block a run.")
    say("Nothing blocks a run.")


def _agents(config: "Config", root: Path) -> "list[Finding]":
    from epcv.project.doctor import Finding
    from epcv.server.connection import without_a_server

    with without_a_server():
        from epcv.blocks.agents.diagnosis import diagnose
    return [Finding(found.level, found.message) for found in diagnose(config, root)]
