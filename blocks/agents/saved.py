"""Loading an agent that is saved in Prefect."""

from functools import cache

from prefect.exceptions import PrefectException
from pydantic import ValidationError

from epcv.blocks.agents.base import Agent
from epcv.config.model import CONFIG_FILE
from epcv.errors import ConfigError, ServiceError
from epcv.proxies import REQUEST_ERRORS
from epcv.text import one_line
from epcv.workspace.masking import register_secret


@cache
def load_agent(block_class: type[Agent], block: str) -> Agent:
    """Load the block `type/name`, and mask its key from now on. It is read once, so a run keeps its agent."""
    agent = _load(block_class, block)
    register_secret(agent.saved_key)
    for key in ("role_file", "block"):
        if getattr(agent.settings, key):
            raise ConfigError(f"The block {block} sets `{key}`, which belongs in {CONFIG_FILE}. Save it without.")
    return agent


def _load(block_class: type[Agent], block: str) -> Agent:
    try:
        agent = block_class.load(block.partition("/")[2])
    except ValidationError as error:
        # The error's own text quotes the values, and so perhaps the key.
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise ConfigError(f"The block {block} is not valid ({faults}). Correct it, or save it again.") from None
    except ValueError as error:
        raise ConfigError(
            f"{CONFIG_FILE} names the block {block}, which this Prefect server does not have. Save it as "
            "docs/agents.md shows, or set PREFECT_API_URL to the server that has it."
        ) from error
    except (PrefectException, *REQUEST_ERRORS) as error:
        raise ServiceError(f"The block {block} cannot be loaded from Prefect: {one_line(str(error))}") from error
    assert isinstance(agent, block_class)
    return agent
