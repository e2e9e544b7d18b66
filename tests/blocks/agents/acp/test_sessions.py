"""Resuming, choosing the model, and usage."""

import pytest

from epcv.change.spend import Usage
from tests.blocks.agents.acp.scripted import SESSION
from tests.blocks.agents.acp.steps import ANSWER, REPLY, ask, end, error, greeting, play, prompts, received, say, tool

LOADS = greeting(agentCapabilities={"loadSession": True})
RESUMES = greeting(agentCapabilities={"loadSession": True, "sessionCapabilities": {"resume": {}}})
GROUP = {
    "group": "all",
    "name": "All",
    "options": [{"value": "small", "name": "S"}, {"value": "large-2", "name": "Large"}],
}
OPTION = {
    "id": "llm",
    "name": "Model",
    "category": "model",
    "type": "select",
    "currentValue": "small",
    "options": [GROUP],
}
WITH_OPTION = {"session/new": [{"result": {"sessionId": SESSION, "configOptions": [OPTION]}}]}


def tokens(input_tokens, output_tokens, **more):
    return {
        "inputTokens": input_tokens,
        "outputTokens": output_tokens,
        "totalTokens": input_tokens + output_tokens,
    } | more


def totals(dollars, currency="USD", **more):
    cost = {"amount": dollars, "currency": currency}
    return {"update": {"sessionUpdate": "usage_update", "used": 5, "size": 9, "cost": cost} | more}


@pytest.mark.parametrize(("methods", "method"), [(LOADS, "session/load"), (RESUMES, "session/resume")])
def test_a_conversation_is_resumed(bench, methods, method):
    conversation = play(bench, methods=methods).conversation
    result = play(bench, methods=methods, resume=conversation, prompt="Fix it.")
    assert (result.text, result.conversation) == (REPLY, SESSION)
    assert received(bench, method) == [{"sessionId": SESSION, "cwd": str(bench.root), "mcpServers": []}]
    assert not received(bench, "session/new")
    assert prompts(bench) == ["Fix it."]


def test_replayed_history_is_not_the_reply(bench):
    replay = [tool(status="completed"), say(REPLY), {"result": None}, say(REPLY)]
    result = play(bench, [end()], methods=LOADS | {"session/load": replay}, resume=SESSION)
    assert (result.text, result.failure, bench.lines) == ("", None, [])


def test_an_agent_that_cannot_resume_names_no_conversation(bench):
    assert play(bench).conversation is None


@pytest.mark.parametrize("methods", [{}, LOADS | {"session/load": [error(-32002, "No session 429")]}])
def test_a_conversation_that_is_gone_is_a_crash_without_a_prompt(bench, methods):
    result = play(bench, methods=methods, resume=SESSION)
    assert (result.failure.kind, result.conversation, prompts(bench)) == ("crash", None, [])


@pytest.mark.parametrize(
    ("model", "chosen"),
    [("large-2", ["large-2"]), ("large", ["large-2"]), ("acme/large-2", ["large-2"]), ("small", [])],
)
def test_the_model_is_chosen_among_the_options(bench, model, chosen):
    assert play(bench, methods=WITH_OPTION, settings={"model": model}).failure is None
    expected = [{"sessionId": SESSION, "configId": "llm", "value": value} for value in chosen]
    assert received(bench, "session/set_config_option") == expected


def test_the_model_is_chosen_from_the_older_list(bench):
    bench.role_file("coder", "model: large")
    models = {"availableModels": [{"modelId": "small"}, {"modelId": "large"}], "currentModelId": "small"}
    play(bench, methods={"session/new": [{"result": {"sessionId": SESSION, "models": models}}]})
    assert received(bench, "session/set_model") == [{"sessionId": SESSION, "modelId": "large"}]


def test_a_model_that_is_not_among_the_options_stops_the_run(bench):
    failure = play(bench, methods=WITH_OPTION, settings={"model": "huge"}).failure
    assert failure.kind == "missing" and all(name in failure.message for name in ("huge", "small", "large-2"))
    assert not prompts(bench)


@pytest.mark.parametrize(("methods", "settings"), [({}, {"model": "huge"}), (WITH_OPTION, {})])
def test_no_choice_or_a_role_files_foreign_model_is_only_noted(bench, methods, settings):
    bench.role_file("coder", "model: huge")
    assert play(bench, methods=methods, settings=settings).text == REPLY
    assert "does not offer the model huge" in bench.transcript


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        (tokens(100, 20, cachedReadTokens=60, thoughtTokens=5), (100, 60, 20)),
        (tokens(30, 15, cachedReadTokens=60, cachedWriteTokens=10, thoughtTokens=5, totalTokens=120), (100, 60, 20)),
        (tokens(100, 15, cachedReadTokens=60, thoughtTokens=5, totalTokens=120), (100, 60, 20)),
        ({"inputTokens": 100, "outputTokens": 20}, (100, None, 20)),
        (tokens(0, 0, cachedReadTokens=0), (None, None, None)),
        (tokens(-1, 20), (None, None, None)),
        ("many", (None, None, None)),
        (None, (None, None, None)),
    ],
)
def test_tokens(bench, figures, expected):
    result = play(bench, [say(REPLY), end(usage=figures)])
    assert result.text == REPLY
    assert (result.usage.input_tokens, result.usage.cached_tokens, result.usage.output_tokens) == expected


@pytest.mark.parametrize(("name", "total"), [("gemini-cli", 400), ("Copilot", 300), ("OpenCode", None), ("new", None)])
def test_two_turns_are_added_only_where_their_meaning_is_known(bench, name, total):
    refused = [ask(kind="switch_mode"), end(usage=tokens(100, 20))]
    answered = [say(REPLY), end(usage=tokens(300, 60))]
    result = play(bench, refused, answered, methods=greeting(agentInfo={"name": name, "version": "1"}))
    assert result.usage.input_tokens == total


@pytest.mark.parametrize(("report", "dollars"), [(totals(0.5), 0.5), (totals(0), None), (totals(3, "credits"), None)])
def test_cost(bench, report, dollars):
    assert play(bench, [report, *ANSWER]).usage == Usage(dollars=dollars)


def test_a_failed_call_keeps_its_cost(bench):
    assert play(bench, [totals(0.5), error(429)]).usage == Usage(dollars=0.5)


def test_a_resumed_call_counts_only_what_it_adds(bench):
    def usage_at(dollars, input_tokens, **changes):
        report = totals(dollars, cumulativeUsage=tokens(input_tokens, input_tokens // 5))
        return play(bench, [report, *ANSWER], methods=RESUMES, **changes).usage

    kept = bench.folder / "kept"
    assert usage_at(0.5, 100, keep_in=kept) == Usage(input_tokens=100, output_tokens=20, dollars=0.5)
    assert usage_at(0.75, 150, keep_in=kept, resume=SESSION) == Usage(input_tokens=50, output_tokens=10, dollars=0.25)
    assert usage_at(1, 200, keep_in=bench.folder / "empty", resume=SESSION) == Usage()
