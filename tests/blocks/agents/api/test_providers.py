"""The built-in agent reaches each provider by its usual name and variables. The scripted model stands in for all."""

import json

import pytest

from epcv.blocks.agents.api import agent
from epcv.blocks.agents.api.endpoint import Endpoint
from epcv.blocks.agents.diagnosis import diagnose
from epcv.config.agent import AgentSettings
from epcv.config.model import Config
from tests.blocks.agents.bench import DONE
from tests.blocks.agents.model import Refuse, Reply, Tool, TooLong
from tests.blocks.agents.programs import BUILT_IN, KEY
from tests.blocks.agents.wire import Tokens

BEDROCK = {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "URL", "AWS_REGION": "eu-west-1"}
CLAUDE_ON_BEDROCK = "eu.anthropic.claude-sonnet-4-6"
AZURE = {"AZURE_OPENAI_ENDPOINT": "URL", "AZURE_OPENAI_API_KEY": KEY}
OPENROUTER = {"OPENROUTER_BASE_URL": "URL/api/v1", "OPENROUTER_API_KEY": KEY}


@pytest.fixture
def use(bench, monkeypatch):
    def use(model, variables):
        bench.use("api-openai").settings = {"kind": "api", "model": model}
        monkeypatch.delenv("OPENAI_API_KEY")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name, value in variables.items():
            monkeypatch.setenv(name, value.replace("URL", bench.model.url))

    return use


@pytest.mark.parametrize(
    ("name", "variables", "path", "header"),
    [
        (
            "google/gemini-2.5-pro",
            {"GOOGLE_GEMINI_BASE_URL": "URL", "GEMINI_API_KEY": KEY},
            "/v1beta/models/gemini-2.5-pro:streamGenerateContent",
            ("x-goog-api-key", KEY),
        ),
        (
            f"bedrock/{CLAUDE_ON_BEDROCK}",
            BEDROCK | {"AWS_BEARER_TOKEN_BEDROCK": KEY},
            f"/model/{CLAUDE_ON_BEDROCK}/converse-stream",
            ("authorization", f"Bearer {KEY}"),
        ),
        (
            f"bedrock:{CLAUDE_ON_BEDROCK}",
            BEDROCK | {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": KEY},
            f"/model/{CLAUDE_ON_BEDROCK}/converse-stream",
            ("authorization", "AWS4-HMAC-SHA256 Credential=dummy/"),
        ),
        ("azure/prod", AZURE, "/openai/v1/chat/completions", ("authorization", f"Bearer {KEY}")),
        (
            "azure/prod",
            AZURE | {"OPENAI_API_VERSION": "2025-04-01-preview"},
            "/openai/deployments/prod/chat/completions",
            ("api-key", KEY),
        ),
        ("openrouter/qwen/qwen3-coder", OPENROUTER, "/api/v1/chat/completions", ("authorization", f"Bearer {KEY}")),
        ("ollama/qwen3:8b", {"OLLAMA_HOST": "URL"}, "/v1/chat/completions", ("authorization", "Bearer ")),
    ],
    ids=["google", "bedrock key", "bedrock login", "azure", "azure dated", "openrouter", "ollama"],
)
def test_a_provider_completes_a_tool_call_and_a_reply(bench, use, name, variables, path, header):
    use(name, variables)
    bench.model.tokens = Tokens(cached=60)
    bench.script(Tool("shell", {"command": "cat README.md; env"}), Reply(DONE))
    result = bench.call()
    assert result.failure is None
    assert json.loads(result.text) == DONE
    assert (result.usage.input_tokens, result.usage.cached_tokens, result.usage.output_tokens) == (200, 120, 40)
    last = bench.model.requests[-1]
    assert last.path == path
    assert last.headers[header[0]].startswith(header[1])
    assert "lighthouse" in last.results[0] and KEY not in last.text


@pytest.mark.parametrize(
    ("name", "variables", "fix"),
    [
        ("google/gemini-2.5-pro", {}, "GOOGLE_API_KEY is not set"),
        ("azure/prod", {"AZURE_OPENAI_API_KEY": KEY}, "AZURE_OPENAI_ENDPOINT"),
        ("bedrock/m", {"AWS_REGION": "eu-west-1"}, "has no AWS credentials"),
        ("bedrock/m", {"AWS_BEARER_TOKEN_BEDROCK": KEY}, "needs a region"),
        ("bedrock/m", {"AWS_PROFILE": "absent"}, "absent"),
        ("mistrall/large", {"OPENAI_API_KEY": KEY}, "knows no provider"),
    ],
)
def test_doctor_names_what_a_provider_lacks(bench, use, name, variables, fix):
    use(name, variables)
    [error] = [found for found in diagnose(Config(agent=bench.settings), bench.root) if found.level == "error"]
    assert fix in error.message


def test_a_missing_extra_is_named_with_the_command_that_adds_it(bench, use, monkeypatch):
    use("google/gemini-2.5-pro", {"GEMINI_API_KEY": KEY})
    monkeypatch.setattr(agent, "is_installed", lambda provider: False)
    failure = bench.call().failure
    assert failure.kind == "missing"
    assert "epcv[google]" in failure.message and "install 'pydantic-ai-slim[google]'" in failure.message


@pytest.mark.parametrize("name", ["google/gemma-3-27b", "ollama/qwen3"])
def test_a_gateways_own_names_stay_whole(use, name):
    use(name, {})
    settings = AgentSettings(base_url="https://gateway.example/v1", api_key_env="GATEWAY_KEY")
    endpoint = Endpoint.of(name, settings)
    assert (endpoint.provider, endpoint.model) == ("openai", name)


def test_anthropics_models_get_cache_markers_through_openrouter(bench, use):
    use("openrouter/anthropic/claude-sonnet-4.6", OPENROUTER)
    assert bench.call().text == "Hello."
    assert "cache_control" in bench.model.requests[0].text


def test_a_deployment_that_refuses_a_temperature_is_asked_without(bench, use):
    use("azure/prod", AZURE)
    refusal = Refuse(400, body={"error": {"message": "Unsupported value: 'temperature' does not support 0.1."}})
    bench.model.script = lambda request: refusal if "temperature" in request.body else Reply(DONE)
    assert json.loads(bench.call().text) == DONE
    assert ["temperature" in request.body for request in bench.model.requests] == [True, False]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_response_that_is_cut_off_names_the_setting_and_is_paid_for_once(bench, name):
    bench.use(name).script(TooLong())
    failure = bench.call().failure
    assert failure.kind == "missing" and "`max_output_tokens`" in failure.message
    [request] = bench.model.requests
    assert request.body.get("max_tokens", 64_000) >= 64_000 and "max_completion_tokens" not in request.body
