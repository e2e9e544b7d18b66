"""Each provider's client, and the settings of its requests.

A client is for one call alone, as it belongs to its event loop. None retries or times out: the caller does both.
"""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from pydantic_ai.models import Model, infer_model_profile

from epcv.blocks.agents.api.aws import aws_region
from epcv.blocks.agents.api.endpoint import Endpoint
from epcv.blocks.agents.api.providers import first_value

_OPENROUTER_URL = "https://openrouter.ai/api/v1"
_NO_KEY = "none"
# For the libraries that cannot be told to wait for ever.
_LONGEST_SILENCE = 24 * 3600
_OLD_CLAUDE_OUTPUT_TOKENS = 16_000


def connect(endpoint: Endpoint) -> contextlib.AbstractAsyncContextManager[Model]:
    """Open a client for the endpoint's model."""
    if endpoint.provider == "anthropic":
        return _anthropic(endpoint)
    if endpoint.provider == "google":
        return _google(endpoint)
    if endpoint.provider == "bedrock":
        return _bedrock(endpoint)
    return _openai_style(endpoint)


def request_settings(endpoint: Endpoint, model: Model) -> dict[str, Any]:
    """Return what every request to this model asks for: a cached prompt, and no stored response."""
    if endpoint.provider == "anthropic":
        # Markers in the messages, because compatible servers do not know the automatic kind.
        settings: dict[str, Any] = {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
        # pydantic-ai asks for a model's own limit, but would give these only 4,096 tokens.
        if model.profile.get("anthropic_rejects_max_tokens_beyond_context_window"):
            settings["max_tokens"] = _OLD_CLAUDE_OUTPUT_TOKENS
        return settings
    if endpoint.provider == "bedrock" or _is_openrouter_style(endpoint):
        # pydantic-ai sends markers only for the models that take them.
        return {"cache": True}
    if _uses_responses_api(endpoint):
        # OpenAI would otherwise keep each response, with the project's code in it.
        return {"openai_store": False}
    return {}


def _is_openrouter_style(endpoint: Endpoint) -> bool:
    """Whether this is OpenRouter, or a gateway that names Anthropic's models as it does and takes its cache markers."""
    if endpoint.provider == "openai":
        return endpoint.model.startswith("anthropic/")
    return endpoint.provider == "openrouter"


def _uses_responses_api(endpoint: Endpoint) -> bool:
    """Whether the model is called through OpenAI's Responses API, which most other servers lack."""
    if endpoint.provider == "azure-responses":
        return True
    if endpoint.provider not in ("openai", "azure"):
        return False
    if endpoint.provider == "openai" and endpoint.is_providers_own:
        return True
    # On any server, these models cannot call tools through Chat Completions.
    profile = infer_model_profile(f"openai:{endpoint.model}")
    reasons_by_default = profile.get("thinking_enabled_by_default")
    return bool(reasons_by_default and profile.get("openai_chat_function_tools_require_reasoning_off"))


def _uses_proxies(endpoint: Endpoint) -> bool:
    # No proxy can reach a model on this machine.
    return not endpoint.is_local


def _client_options(endpoint: Endpoint) -> dict[str, Any]:
    return {"api_key": endpoint.key or _NO_KEY, "base_url": endpoint.base_url, "max_retries": 0, "timeout": None}


@contextlib.asynccontextmanager
async def _anthropic(endpoint: Endpoint) -> AsyncIterator[Model]:
    import anthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    options = _client_options(endpoint)
    options["http_client"] = anthropic.DefaultAsyncHttpxClient(trust_env=_uses_proxies(endpoint))
    # Later versions of the API take no temperature, and compatible servers speak this one.
    options["default_headers"] = {"anthropic-version": "2023-06-01"}
    async with anthropic.AsyncAnthropic(**options) as client:
        yield AnthropicModel(endpoint.model, provider=AnthropicProvider(anthropic_client=client))


@contextlib.asynccontextmanager
async def _openai_style(endpoint: Endpoint) -> AsyncIterator[Model]:
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    async with _openai_client(endpoint) as client:
        if _is_openrouter_style(endpoint):
            yield OpenRouterModel(endpoint.model, provider=OpenRouterProvider(openai_client=client))
        elif endpoint.provider == "ollama":
            yield OllamaModel(endpoint.model, provider=OllamaProvider(openai_client=client))
        else:
            provider_class = OpenAIProvider if endpoint.provider == "openai" else AzureProvider
            model_class = OpenAIResponsesModel if _uses_responses_api(endpoint) else OpenAIChatModel
            yield model_class(endpoint.model, provider=provider_class(openai_client=client))


def _openai_client(endpoint: Endpoint) -> Any:
    import openai

    options = _client_options(endpoint)
    options["http_client"] = openai.DefaultAsyncHttpxClient(trust_env=_uses_proxies(endpoint))
    if endpoint.provider == "openrouter":
        options["base_url"] = endpoint.base_url or _OPENROUTER_URL
    if endpoint.provider.startswith("azure"):
        return _azure_client(options)
    return openai.AsyncOpenAI(**options)


def _azure_client(options: dict[str, Any]) -> Any:
    """Return a client for Azure's v1 API, or for the dated one if OPENAI_API_VERSION is set."""
    import openai

    address = options["base_url"].rstrip("/")
    if address.endswith("/v1"):
        return openai.AsyncOpenAI(**options)
    # The portal also shows a deployment's full address, which begins with the resource's.
    resource = f"{address}/".partition("/openai/")[0].rstrip("/")
    if version := first_value(["OPENAI_API_VERSION"]):
        options["base_url"] = f"{resource}/openai"
        return openai.AsyncAzureOpenAI(api_version=version, **options)
    options["base_url"] = f"{resource}/openai/v1"
    return openai.AsyncOpenAI(**options)


@contextlib.asynccontextmanager
async def _google(endpoint: Endpoint) -> AsyncIterator[Model]:
    import httpx2
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    async with httpx2.AsyncClient(trust_env=_uses_proxies(endpoint), timeout=_LONGEST_SILENCE) as client:
        provider = GoogleProvider(api_key=endpoint.key or _NO_KEY, base_url=endpoint.base_url, http_client=client)
        yield GoogleModel(endpoint.model, provider=provider)


@contextlib.asynccontextmanager
async def _bedrock(endpoint: Endpoint) -> AsyncIterator[Model]:
    import boto3  # type: ignore[import-untyped]
    import botocore.config  # type: ignore[import-untyped]
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    def add_key(request: Any, **_: object) -> None:
        request.headers["Authorization"] = f"Bearer {endpoint.key}"

    options: dict[str, Any] = {"retries": {"total_max_attempts": 1}, "read_timeout": _LONGEST_SILENCE}
    if not _uses_proxies(endpoint):
        options["proxies"] = {}
    if endpoint.key:
        # Otherwise boto3 would search for credentials that it does not need, on the network too.
        options["signature_version"] = botocore.UNSIGNED
    session = boto3.Session(region_name=aws_region())
    client = session.client("bedrock-runtime", endpoint_url=endpoint.base_url, config=botocore.config.Config(**options))
    if endpoint.key:
        client.meta.events.register("before-send", add_key)
    with contextlib.closing(client):
        yield BedrockConverseModel(endpoint.model, provider=BedrockProvider(bedrock_client=client))
