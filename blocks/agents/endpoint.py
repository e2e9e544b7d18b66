"""Where the built-in agent's model is, and with which key."""

import os
from dataclasses import dataclass

from epcv.config.agent import AgentSettings

KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    base_url: str | None
    key_variable: str

    @classmethod
    def of(cls, model: str, settings: AgentSettings) -> "Endpoint":
        """`model` is `anthropic/name`, `openai/name`, or a name as an OpenAI-compatible server spells it."""
        provider, _, name = model.partition("/")
        if provider not in KEY_VARIABLES or not name:
            provider, name = "anthropic" if model.startswith("claude") and not settings.base_url else "openai", model
        base_url = settings.base_url or os.environ.get(f"{provider.upper()}_BASE_URL")
        return cls(provider, name, base_url or None, settings.api_key_env or KEY_VARIABLES[provider])

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()
