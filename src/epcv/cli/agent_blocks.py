"""Importing Prefect for a command that uses agents but runs no flow."""

import contextlib
from collections.abc import Iterator

from epcv.cli.output import warn
from epcv.config.model import Config
from epcv.server.connection import activate, connect, without_a_server


@contextlib.contextmanager
def prefect_for_agents(config: Config, *, local: bool) -> Iterator[None]:
    """Provide Prefect for the imports inside. It has a server only if an agent is a saved block."""
    if config.agent.names_a_block:
        activate(connect(local=local, say=warn))
        yield
    else:
        with without_a_server():
            yield
