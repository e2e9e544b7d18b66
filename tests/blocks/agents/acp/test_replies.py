"""The reply, the transcript, and how failures are classed."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from epcv.blocks.agents.reply import last_json_object
from epcv.change.spend import Usage
from tests.blocks.agents.acp.steps import ANSWER, REPLY, end, error, greeting, play, say, tool
from tests.blocks.agents.bench import DONE

OTHER = json.dumps({"status": "blocked", "summary": "Not the reply."})
THOUGHT = {"update": {"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": OTHER}}}


@pytest.mark.parametrize(
    "steps",
    [
        [say(REPLY[:9]), say(REPLY[9:])],
        [say("Info: /repo/a.py"), say(REPLY[:30]), say("Info: Compacting."), say(REPLY[30:]), say("Info: {}")],
        [say(f"Info: Loaded.\n{REPLY}")],
        [say(OTHER), tool(), say(REPLY)],
        [say(OTHER, messageId="a"), say(REPLY[:9], messageId="b"), say(REPLY[9:], messageId="b")],
        [say(REPLY[:30]), say("Info: Retrying..."), say(REPLY)],
        [say(REPLY), tool(title="Update the list of things to do")],
        [say(REPLY), THOUGHT, say(OTHER) | {"session": "a-subagent"}],
        [{"print": "Welcome!"}, {"print": '{"level": "info"}'}, {"update": {"sessionUpdate": "new"}}, say(REPLY)],
    ],
    ids=["chunks", "status", "status-first", "tool", "ids", "retry", "tool-last", "others-words", "noise"],
)
def test_the_reply_is_the_final_message(bench, steps, caplog):
    result = play(bench, [*steps, end()])
    assert (result.text, result.failure) == (REPLY, None)
    assert not caplog.records


@pytest.mark.parametrize(
    ("chunks", "summary"),
    [
        (['{"status": "done", "summary": "Value', 'Error: 429 is handled."}'], "ValueError: 429 is handled."),
        (['Error: 401 was the bug. {"status": "done", "summary": "Fixed."}'], "Fixed."),
        (['{"status": "done", "summary": "\ud83d', '\ude00"}'], "😀"),
    ],
)
def test_the_models_words_stay_as_they_are(bench, chunks, summary):
    result = play(bench, [*map(say, chunks), end()])
    assert result.failure is None
    assert last_json_object(result.text) == DONE | {"summary": summary}


def test_the_transcript_and_the_activity(bench, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "plum-tart-1234")
    output = [{"type": "content", "content": {"type": "text", "text": "2 passed plum-tart-1234"}}]
    done = {"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "completed", "content": output}
    steps = [
        say("I will "),
        say("test it."),
        tool(kind="execute", rawInput={"command": "pytest"}),
        {"update": done},
        tool("2", kind="read", title="a.py", status="completed", rawOutput={"content": "x = 1"}),
    ]
    play(bench, [*steps, *ANSWER])
    assert bench.activity == ["I will test it.", "execute pytest", "read a.py", "answering"]
    assert bench.lines[:2] == ["I will test it.", '> execute {"command": "pytest"}']
    assert bench.lines[2].startswith("    2 passed") and "plum-tart" not in bench.transcript
    assert bench.lines[3:] == ['> read {"description": "a.py"}', "    x = 1", REPLY]


@pytest.mark.parametrize(
    ("steps", "kind", "wait"),
    [
        ([error(401, "No.")], "unauthorised", None),
        ([error(429, "Suggested retry after 3600s.")], "rate_limit", 3600),
        ([error(-32004, "Busy")], "rate_limit", None),
        ([error(-32603, data={"statusCode": 429})], "rate_limit", None),
        ([error(-32603, data={"details": "Incorrect API key provided"})], "unauthorised", None),
        ([error(-32603, "Internal error: Rate limit reached. Try again in 20s")], "rate_limit", 20),
        ([error(-32603, "Internal error: line 429 is too long")], "crash", None),
        ([{"error": "Just words"}], "crash", None),
        ([say("Error: Authentication failed (HTTP 401)."), end()], "unauthorised", None),
        ([say("Info: Retrying..."), say('Error: 429 {"error": {"type": "slow_down"}}'), end()], "rate_limit", None),
        ([say("API Error: "), say("529 Overloaded"), end()], "rate_limit", None),
        ([say(REPLY), say("Error: The stream broke."), end()], "crash", None),
        ([say(REPLY), say(REPLY, _meta={"reset": True}), end()], "crash", None),
        ([say(REPLY), end("refusal")], "crash", None),
        ([say(REPLY), end("cancelled")], "crash", None),
        ([say(REPLY), end("something_new")], "crash", None),
        ([say(REPLY), end("max_tokens")], "timeout", None),
        ([say(REPLY), end("max_turn_requests")], "timeout", None),
    ],
)
def test_failures_are_classed(bench, steps, kind, wait, caplog):
    result = play(bench, steps)
    assert (result.failure.kind, result.failure.retry_after) == (kind, wait)
    assert (result.text, result.usage) == ("", Usage())
    assert not caplog.records


def test_a_quota_states_when_it_resets(bench):
    resets = datetime.now(UTC) + timedelta(hours=2)
    failure = play(bench, [error(-32003, "Quota exceeded", {"resetsAt": resets.isoformat()})]).failure
    assert (failure.kind, failure.retry_after) == ("rate_limit", pytest.approx(7200, abs=120))


def test_a_missing_login_names_the_ways_to_log_in(bench):
    methods = greeting(authMethods=[{"id": "login", "name": "Log in", "description": "Run `agent login`"}])
    failure = play(bench, methods=methods | {"session/new": [error(-32000, "Sign in first")]}).failure
    assert failure.kind == "unauthorised"
    assert "Sign in first" in failure.message and "Run `agent login`" in failure.message


def test_a_program_that_dies_in_a_turn_is_a_crash(bench):
    result = play(bench, [say(REPLY), {"exit": "Out of memory"}])
    assert (result.text, result.failure.kind) == ("", "crash")
    assert "exit code 1: Out of memory" in result.failure.message
    assert REPLY in bench.lines


def test_a_session_without_an_id_is_a_crash(bench):
    failure = play(bench, methods={"session/new": [{"result": None}]}).failure
    assert failure.kind == "crash" and "sessionId" in failure.message
