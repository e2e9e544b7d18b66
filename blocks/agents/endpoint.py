"""Where the built-in agent's model is, and with which key."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from epcv.config.agent import AgentSettings
from epcv.server.address import is_loopback

KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
_PROVIDER_HOSTS = {"anthropic": "api.anthropic.com", "openai": "api.openai.com"}


@dataclass(frozen=True)
class Endpoint:
    """A model, the server that has it, and the environment variable that holds the key."""

    provider: str
    model: str
    base_url: str | None
    key_variable: str

    @classmethod
    def of(cls, model: str, settings: AgentSettings) -> "Endpoint":
        """Return the endpoint for `anthropic/name`, `openai/name`, or a name as a compatible server spells it."""
        provider, _, name = model.partition("/")
        if provider not in KEY_VARIABLES or not name:
            name = model
            provider = "openai"
            if model.startswith("claude") and not settings.base_url:
                provider = "anthropic"
        base_url = settings.base_url or os.environ.get(f"{provider.upper()}_BASE_URL")
        return cls(provider, name, base_url or None, settings.api_key_env or KEY_VARIABLES[provider])

    @property
    def is_providers_own(self) -> bool:
        """Whether requests go to Anthropic or OpenAI itself, including a regional address."""
        if not self.base_url:
            return True
        try:
            host = urlsplit(self.base_url).hostname
        except ValueError:
            return False
        return f".{host}".endswith(f".{_PROVIDER_HOSTS[self.provider]}")

    @property
    def is_local(self) -> bool:
        return is_loopback(self.base_url or "")

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()
