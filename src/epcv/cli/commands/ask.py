"""`epcv ask`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from epcv.cli import arguments as arg
from epcv.cli.output import say


def ask(
    change: arg.ChangeName,
    text: Annotated[str, Argument(metavar="TEXT", help="A question about what the gate shows, or about the code.")],
    local: arg.Local = False,
) -> None:
    """Put a question to the explorer. The open gate and its files stay as they are."""
    from epcv.cli.agent_blocks import prefect_for_agents
    from epcv.cli.screen import MessagesOnly
    from epcv.config.load import load_config
    from epcv.run.gates.questions import open_for_question
    from epcv.run.lookup.locate import find_change

    found = find_change(change, Path.cwd())
    config = load_config(found.git.root)
    with open_for_question(found, config, MessagesOnly(), text) as (run, view):
        with prefect_for_agents(config, local=local):
            from epcv.blocks.agents.diagnosis import require_agents
            from epcv.tasks.explore import answer_question

        require_agents(config, found.git.root)
        say(answer_question(run, view, text))
