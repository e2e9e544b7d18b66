"""The models that `epcv init` proposes, the API that each is called through, and models that are retired."""

import json
from datetime import date, timedelta

import anthropic
import openai
import pytest
from pydantic_ai.models import infer_model_profile, known_model_names
from pydantic_ai.profiles import ModelDeprecation
from pydantic_ai.providers.anthropic import AnthropicProvider

from epcv.blocks.agents.api import conversation
from epcv.blocks.agents.diagnosis import diagnose, require_agents
from epcv.config.load import load_config
from epcv.config.model import Config
from epcv.errors import ConfigError
from epcv.project.proposal import API_MODELS, propose
from epcv.workspace.git.commands import Git
from tests.blocks.agents.bench import DONE
from tests.blocks.agents.model import Cut, Refuse, Reply, Say, Tool
from tests.blocks.agents.programs import KEY

RETIRED = "anthropic/claude-sonnet-4-5"


@pytest.fixture
def providers(bench, monkeypatch):
    """No key is set, and the providers' own addresses lead to the scripted model."""

    def redirect(client, url):
        construct = client.__init__

        def construct_for_loopback(self, **options):
            construct(self, **options | {"base_url": url})

        monkeypatch.setattr(client, "__init__", construct_for_loopback)

    bench.use("api-openai")
    monkeypatch.delenv("OPENAI_API_KEY")
    redirect(anthropic.AsyncAnthropic, bench.model.url)
    redirect(openai.AsyncOpenAI, f"{bench.model.url}/v1")


def init(bench, monkeypatch, key_variable):
    """Give the bench the settings that `epcv init` writes where only this key is set."""
    monkeypatch.setenv(key_variable, KEY)
    propose(Git(bench.root), "api").write(bench.root)
    config = load_config(bench.root)
    assert {found.level for found in diagnose(config, bench.root)} == {"ok"}
    bench.settings = config.agent.for_role("coder").model_dump(exclude_none=True)


def findings(bench, **agent):
    config = Config(agent={"kind": "api", **agent})
    return [(found.level, found.message) for found in diagnose(config, bench.root) if found.level != "ok"]


@pytest.mark.parametrize("model", API_MODELS.values())
def test_a_proposed_model_is_current(model):
    name = model.replace("/", ":")
    assert name in known_model_names()
    assert infer_model_profile(name).get("deprecation") is None


@pytest.mark.parametrize(
    ("key_variable", "path"), [("ANTHROPIC_API_KEY", "/v1/messages"), ("OPENAI_API_KEY", "/v1/responses")]
)
def test_what_init_writes_completes_a_tool_call_and_a_reply(bench, providers, monkeypatch, key_variable, path):
    init(bench, monkeypatch, key_variable)
    bench.script(Tool("read", {"path": "README.md"}), Reply(DONE))
    result = bench.call()
    assert result.failure is None
    assert json.loads(result.text) == DONE
    assert result.usage.input_tokens == 200
    assert [request.path for request in bench.model.requests] == [path, path]
    assert "lighthouse" in bench.model.requests[1].results[0]
    assert "temperature" not in bench.model.requests[0].body, "these models refuse one"


def test_openai_stores_nothing_and_a_passing_fault_repeats_no_tool(bench, providers, monkeypatch):
    monkeypatch.setattr(conversation, "_FIRST_BACKOFF", 0.01)
    init(bench, monkeypatch, "OPENAI_API_KEY")
    turns = iter([Tool("shell", {"command": "echo once >> log"}), Cut(), Refuse(500), Say("Finished.")])
    bench.model.script = lambda _: next(turns)
    assert bench.call().text == "Finished."
    assert (bench.root / "log").read_text() == "once\n"
    assert "Only half" not in bench.model.requests[-1].text
    for request in bench.model.requests:
        assert request.body["store"] is False
        assert "reasoning.encrypted_content" in request.body["include"]
        assert "previous_response_id" not in request.body


@pytest.mark.parametrize(
    ("name", "base_url", "path"),
    [
        ("gpt-4.1", None, "/v1/responses"),
        ("gpt-4.1", "https://eu.api.openai.com/v1", "/v1/responses"),
        ("gpt-4.1", "https://gateway.example/v1", "/v1/chat/completions"),
        ("gpt-5.4", "https://gateway.example/v1", "/v1/chat/completions"),
        ("gpt-6.1-sol", "https://gateway.example/v1", "/v1/responses"),
    ],
)
def test_another_server_gets_chat_completions_where_the_model_can_use_them(
    bench, providers, monkeypatch, name, base_url, path
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert bench.call(settings={"model": name, "base_url": base_url}).text == "Hello."
    assert bench.model.requests[0].path == path
    assert ("store" in bench.model.requests[0].body) == (path == "/v1/responses")


@pytest.mark.parametrize("key", ["model", "last_round_model"])
def test_a_retired_model_is_refused_with_its_successor(bench, providers, monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    agent = {"kind": "api", "model": API_MODELS["ANTHROPIC_API_KEY"], key: RETIRED}
    with pytest.raises(ConfigError, match=r"claude-sonnet-4-5 was retired on 2026-11-30.*anthropic/claude-sonnet-5-5"):
        require_agents(Config(agent=agent), bench.root)


def test_another_server_may_still_have_a_retired_model(bench, providers):
    [(level, message)] = findings(bench, model=RETIRED, base_url=bench.model.url)
    assert level == "warning"
    assert "was retired" in message


@pytest.mark.parametrize(
    ("details", "words"),
    [
        ({"retirement_date": date.today() + timedelta(days=30)}, "will be retired on"),
        ({}, "will be retired."),
        ({"retirement_date": date(2020, 1, 1), "rerouted_to": "other"}, "other answers in its place"),
    ],
)
def test_a_model_that_still_answers_is_a_warning(bench, providers, monkeypatch, details, words):
    deprecation = ModelDeprecation(source_url="https://provider.example/notice", **details)
    monkeypatch.setattr(AnthropicProvider, "model_profile", staticmethod(lambda _: {"deprecation": deprecation}))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    [(level, message)] = findings(bench, model="anthropic/ageing")
    assert level == "warning"
    assert words in message


def test_a_call_says_that_its_model_is_retired(bench):
    bench.use("api-anthropic").script(Refuse(404))
    failure = bench.call(settings={"model": RETIRED}).failure
    assert "was retired" in failure.message
    assert "was retired" in bench.activity[0]
    assert "was retired" in bench.lines[0]
