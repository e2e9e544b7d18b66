"""Failures that need a subscription or a real provider. The events are written here, in each program's format."""

import json
import time
from datetime import UTC, datetime
from email.utils import formatdate

import pytest

from epcv.blocks.agents.codex import strict_schema
from epcv.blocks.agents.limits import wait_in_error, wait_in_headers
from epcv.change import replies
from tests.blocks.agents.programs import PROGRAMS


def replay(bench, kind, *events, exit_code=1, **settings):
    bench.write("events", "".join(json.dumps(event) + "\n" for event in events))
    return bench.call(settings={"kind": kind, "command": ["sh", "-c", f"cat events; exit {exit_code}"]} | settings)


def test_claude_states_when_a_subscription_resets(bench):
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": time.time() + 9000}}
    end = {"type": "result", "subtype": "success", "is_error": True, "api_error_status": 429, "result": "Limit."}
    failure = replay(bench, "claude", limit, end).failure
    assert (failure.kind, failure.retry_after) == ("rate_limit", pytest.approx(9000, abs=60))


def test_copilot_states_when_its_quota_resets(bench):
    quota = {"hasQuota": False, "resetDate": datetime.fromtimestamp(time.time() + 9000, UTC).isoformat()}
    failed = {"type": "model.call_failure", "data": {"quotaSnapshots": {"chat": quota}}}
    error = {"type": "session.error", "data": {"errorType": "quota", "statusCode": 402, "message": "No quota."}}
    failure = replay(bench, "copilot", failed, error).failure
    assert (failure.kind, failure.retry_after) == ("rate_limit", pytest.approx(9000, abs=60))


@pytest.mark.parametrize("kind", PROGRAMS)
def test_exit_0_without_a_proper_end_is_a_crash_of_unknown_cost(bench, kind):
    result = replay(bench, kind, "429 rate limit", [], {"type": "new"}, {"type": "assistant"}, exit_code=0)
    assert result.failure.kind == "crash"
    assert result.usage.model_dump(exclude_none=True) == {}
    assert "429 rate limit" in bench.transcript


@pytest.mark.parametrize(
    ("kind", "model", "passed"),
    [
        ("claude", "anthropic/large", "--model large"),
        ("opencode", "anthropic/large", "--model anthropic/large"),
        ("gemini", "large", "--model large"),
        ("codex", "anthropic/large", None),
    ],
)
def test_a_role_files_model_is_spelled_for_the_program(bench, kind, model, passed):
    bench.role_file("coder", f"model: {model}")
    replay(bench, kind, command=["echo"])
    assert passed in bench.transcript if passed else "--model" not in bench.transcript


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("Your quota will reset after 2h3m4s.", 7384),
        ("Please retry in 1.5s", 1.5),
        ("Please try again in 250ms.", 0.25),
        ("Wait for your limit to reset in 1 hour and 20 minutes or switch.", 4800),
        ("Try again in 3 months.", None),
        ("Try again later.", None),
    ],
)
def test_a_stated_wait(message, seconds):
    assert wait_in_error(message) == seconds


def test_retry_after_headers():
    assert wait_in_headers({"Retry-After": "7", "retry-after-ms": "1500"}) == 1.5
    assert wait_in_headers({"Retry-After": formatdate(time.time() + 900, usegmt=True)}) == pytest.approx(900, abs=60)
    assert [wait_in_headers(headers) for headers in (None, {"retry-after": "soon"}, {"retry-after": "-1"})] == [
        None
    ] * 3


def test_a_strict_schema_requires_everything_and_lets_optional_fields_be_null():
    schema = strict_schema(replies.PlannerReply.model_json_schema())
    for part in (schema, *schema["$defs"].values()):
        assert (part["required"], part["additionalProperties"]) == (list(part["properties"]), False)
    task = schema["$defs"]["PlannedTask"]["properties"]
    assert task["title"]["type"] == "string" and {"type": "null"} in task["type"]["anyOf"]
    assert '"default"' not in json.dumps(schema)


def test_a_later_turn_does_not_replace_claude_codes_reply(bench):
    reply = {"type": "result", "structured_output": {"status": "done", "summary": "Added."}}
    later = {"type": "result", "result": "The server has stopped."}
    assert json.loads(replay(bench, "claude", reply, later, exit_code=0).text)["summary"] == "Added."
