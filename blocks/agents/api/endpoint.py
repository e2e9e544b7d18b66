"""Where the built-in agent's model is, and with which key."""

import os
import re
from dataclasses import dataclass, field

from epcv.blocks.agents.api.providers import ALIASES, PROVIDERS, first_set, first_value
from epcv.config.agent import AgentSettings
from epcv.server.address import is_loopback

KEY_VARIABLES = {name: provider.key_variables[0] for name, provider in PROVIDERS.items()}
_AWS_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_OLLAMA_PORT = 11434
_PREFIXED = re.compile(r"(?P<provider>[a-z-]+)(?P<separator>[/:])(?P<name>.+)")
# As in /v1, /api/v1 and /v1beta/openai.
_OPENAI_STYLE_PATH = re.compile(r"[^/]/(v1/?|openai/?)$")


@dataclass(frozen=True)
class Endpoint:
    """A model, the server that has it, and the environment variable that holds the key."""

    provider: str
    model: str
    base_url: str | None
    key_variable: str
    saved_key: str = field(default="", repr=False)
    """A block's own key, which takes the variable's place."""

    @classmethod
    def of(cls, model: str, settings: AgentSettings, saved_key: str = "") -> "Endpoint":
        """Return the endpoint for `provider/name`, `provider:name`, or a name as a compatible server spells it."""
        provider, name = _provider_and_name(model, settings)
        conventions = PROVIDERS[provider]
        base_url = settings.base_url or first_value(conventions.url_variables)
        if provider == "ollama":
            base_url = _ollama_url(base_url or "127.0.0.1")
        key_variable = settings.api_key_env or first_set(conventions.key_variables) or KEY_VARIABLES[provider]
        return cls(provider, name, base_url, key_variable, saved_key)

    @property
    def is_providers_own(self) -> bool:
        """Whether requests go to the provider itself, including a regional address."""
        return not self.base_url or PROVIDERS[self.provider].owns(self.base_url)

    @property
    def is_local(self) -> bool:
        return is_loopback(self.base_url or "")

    @property
    def key(self) -> str:
        return self.saved_key or os.environ.get(self.key_variable, "").strip()

    @property
    def key_place(self) -> str:
        """Where the key is, for messages."""
        return "the agent's block" if self.saved_key else self.key_variable

    @property
    def key_variables(self) -> tuple[str, ...]:
        """Every variable that may hold credentials for this endpoint."""
        if self.provider == "bedrock":
            return (self.key_variable, *_AWS_KEY_VARIABLES)
        return (self.key_variable,)


def _provider_and_name(model: str, settings: AgentSettings) -> tuple[str, str]:
    if prefixed := _PREFIXED.fullmatch(model):
        provider = ALIASES.get(prefixed["provider"], prefixed["provider"])
        if provider in PROVIDERS and (prefixed["separator"] == ":" or not _is_gateways_name(provider, settings)):
            if provider == "openrouter" and "/" not in prefixed["name"]:
                return provider, f"openrouter/{prefixed['name']}"  # One of its own, such as openrouter/auto.
            return provider, prefixed["name"]
    if not settings.base_url:
        if model.startswith("claude"):
            return "anthropic", model
        if model.startswith("gemini-") and not _is_gateways_name("google", settings):
            return "google", model
    return "openai", model


def _is_gateways_name(provider: str, settings: AgentSettings) -> bool:
    """Return whether `provider/` is part of the model's name on an OpenAI-compatible server, as in google/gemma-3."""
    if provider in ("anthropic", "openai"):
        return False
    conventions = PROVIDERS[provider]
    if not settings.base_url:
        return bool(first_set(PROVIDERS["openai"].url_variables)) and not first_set(conventions.url_variables)
    if not conventions.speaks_openai and _OPENAI_STYLE_PATH.search(settings.base_url):
        return True
    if conventions.owns(settings.base_url):
        return False
    # The address does not say whose server it is, so the key has to.
    if settings.api_key_env:
        return settings.api_key_env not in conventions.key_variables
    if provider in ("bedrock", "ollama"):
        return False  # These can do without one.
    return not first_set(conventions.key_variables)


def _ollama_url(address: str) -> str:
    """Complete an address, which in OLLAMA_HOST may lack the scheme, the host or the port."""
    if "://" not in address:
        if not re.search(r":\d+(/|$)", address):
            address = f"{address}:{_OLLAMA_PORT}"
        # A server that listens on every interface is called on this machine.
        address = "http://" + re.sub(r"^(0\.0\.0\.0|\[::\])?:(?=\d)", "127.0.0.1:", address)
    address = address.rstrip("/")
    if address.endswith("/v1"):
        return address
    return f"{address}/v1"
