"""`epcv init`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from epcv.cli.output import is_terminal, say, warn
from epcv.cli.setup import write_proposal
from epcv.config.names import AgentKind
from epcv.errors import Refused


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
        write_proposal(proposal, git.root, ask=is_terminal() and not yes)
        for warning in proposal.warnings():
            warn(warning)
        say('Next: epcv doctor, then epcv run "what should change"')
    elif agent:
        raise Refused(f'{git.root / CONFIG_FILE} exists and is never overwritten. Set kind = "{agent}" under [agent].')
    else:
        say(f"{git.root / CONFIG_FILE} exists, and is left as it is.")
    if editor:
        for line in install(editor, git.root):
            say(line)
