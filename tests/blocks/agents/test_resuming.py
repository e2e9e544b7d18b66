"""Every agent that can continue a conversation, seen from the scripted model's side."""

import json

import pytest

from epcv.blocks.agents.reply import last_json_object
from epcv.workspace.process.runner import Runner
from tests.blocks.agents import wire
from tests.blocks.agents.bench import DONE
from tests.blocks.agents.model import Reply
from tests.blocks.agents.programs import AGENTS, shell

pytestmark = [pytest.mark.agents, pytest.mark.parametrize("name", AGENTS)]
FIXED = DONE | {"summary": "Fixed."}


def counts(result):
    return (result.usage.input_tokens, result.usage.cached_tokens, result.usage.output_tokens)


def test_a_resumed_call_extends_the_conversation_and_counts_only_itself(bench, name):
    bench.use(name).script(shell(name, "cat README.md"), Reply(DONE))
    bench.model.tokens = wire.Tokens(cached=60, thinking=5)
    kept = bench.folder / "kept"
    kept.mkdir()
    first = bench.call(prompt="Do the task of @property.", keep_in=kept)
    # Over ACP, Gemini CLI does not report its thinking.
    assert counts(first) == (200, 120, 30 if name == "acp-gemini" else 40), bench.transcript

    conversation = first.conversation
    for word in ("one", "two"):
        earlier = bench.model.requests[-1]
        turns = [shell(name, f"touch {word}"), Reply(FIXED)]
        bench.model.script = lambda request, turns=turns: turns.pop(0)
        result = bench.call(prompt=f"Fix typo {word}.", keep_in=kept, resume=conversation)
        assert last_json_object(result.text) == FIXED, bench.transcript
        assert (bench.root / word).exists(), bench.transcript
        assert (counts(result), result.usage.dollars) == (counts(first), pytest.approx(first.usage.dollars))
        added = json.dumps(bench.model.requests[-2].added_to(earlier))
        assert f"Fix typo {word}." in added and "Do the task" not in added
        conversation = result.conversation


def test_a_conversation_that_is_gone_costs_no_request(bench, name):
    result = bench.use(name).call(keep_in=bench.folder, resume="0b0e8f6e-5d3c-4a55-9c1e-2f4a6b8c0d1e")
    assert (result.failure.kind, bench.model.requests) == ("crash", [])


def test_it_resumes_in_the_sandbox(bench, name):
    bench.runner = Runner(sandbox=True)
    bench.use(name).script(Reply(DONE))
    first = bench.call(prompt="Remember the lantern.", keep_in=bench.folder)
    second = bench.call(prompt="Fix it.", keep_in=bench.folder, resume=first.conversation)
    assert second.failure is None, bench.transcript
    assert "Remember the lantern." in bench.model.requests[-1].text
