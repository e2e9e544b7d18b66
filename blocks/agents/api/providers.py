"""The providers that the built-in agent can call: their names, their variables and what they need installed."""

import importlib.util
import os
import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Provider:
    """A provider's conventions. Of several variables, the first that is set counts."""

    key_variables: tuple[str, ...]
    url_variables: tuple[str, ...]
    domains: tuple[str, ...]
    """Those of the provider's own servers."""
    package: str | None = None
    """What it imports, if that comes with an extra. The extra has the provider's name."""
    speaks_openai: bool = True

    def owns(self, url: str) -> bool:
        """Return whether the address is one of the provider's own servers."""
        try:
            host = urlsplit(url).hostname
        except ValueError:
            return False
        return any(f".{host}".endswith(f".{domain}") for domain in self.domains)


_AZURE = Provider(
    key_variables=("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"),
    url_variables=("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
    domains=("azure.com", "azure.us", "azure.cn"),
)

# By their names in pydantic-ai.
PROVIDERS = {
    "anthropic": Provider(
        key_variables=("ANTHROPIC_API_KEY",),
        url_variables=("ANTHROPIC_BASE_URL",),
        domains=("api.anthropic.com",),
        speaks_openai=False,
    ),
    "openai": Provider(
        key_variables=("OPENAI_API_KEY",),
        url_variables=("OPENAI_BASE_URL",),
        domains=("api.openai.com",),
    ),
    "google": Provider(
        key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        url_variables=("GOOGLE_GEMINI_BASE_URL",),
        domains=("generativelanguage.googleapis.com",),
        package="google.genai",
        speaks_openai=False,
    ),
    "bedrock": Provider(
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
        domains=("amazonaws.com",),
        package="boto3",
        speaks_openai=False,
    ),
    "azure": _AZURE,
    "azure-responses": _AZURE,
    "openrouter": Provider(
        key_variables=("OPENROUTER_API_KEY",),
        url_variables=("OPENROUTER_BASE_URL",),
        domains=("openrouter.ai",),
    ),
    "ollama": Provider(
        key_variables=("OLLAMA_API_KEY",),
        url_variables=("OLLAMA_BASE_URL", "OLLAMA_HOST"),
        domains=("ollama.com",),
    ),
}

ALIASES = {"gemini": "google", "google-gla": "google", "amazon-bedrock": "bedrock"}
"""What LiteLLM, earlier versions of pydantic-ai and OpenCode's role files call them."""


def first_set(variables: Iterable[str]) -> str | None:
    """Return the name of the first of these environment variables that has a value."""
    for name in variables:
        if os.environ.get(name, "").strip():
            return name
    return None


def first_value(variables: Iterable[str]) -> str | None:
    """Return the value of the first of these environment variables that has one."""
    name = first_set(variables)
    if not name:
        return None
    return os.environ[name].strip()


def is_installed(provider: str) -> bool:
    """Return whether the provider's library is there, without importing it."""
    package = PROVIDERS[provider].package
    if not package:
        return True
    try:
        return importlib.util.find_spec(package) is not None
    except ModuleNotFoundError:
        return False


def install_command(extra: str) -> str:
    """Return the command that adds an extra to the environment that epcv runs in.

    It names pydantic-ai's extra, which is all that epcv's holds, because epcv itself is in no package index.
    """
    environment = Path(sys.prefix)
    if (environment / "pipx_metadata.json").exists():
        installer = ["pipx", "runpip", environment.name, "install"]
    elif importlib.util.find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install"]
    else:
        installer = ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*installer, f"pydantic-ai-slim[{extra}]"])
