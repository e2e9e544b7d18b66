"""The built-in agent. `agent.py` is its block, and `conversation.py` runs one call."""

from epcv.blocks.agents.api.agent import ApiAgent

__all__ = ["ApiAgent"]
