"""The built-in agent gets through a task that is many times as long as its model's context."""

import itertools
import json

import pytest

from tests.blocks.agents import wire
from tests.blocks.agents.bench import DONE
from tests.blocks.agents.model import Refuse, Reply, Tool
from tests.blocks.agents.programs import BUILT_IN

pytestmark = pytest.mark.parametrize("name", BUILT_IN)
WINDOW = 16_000
TOO_LONG = Refuse(400, body={"error": {"message": "The prompt is too long for the context window."}})


def small_model(bench, turns):
    """Script a model that counts a token for each four bytes, and refuses more than WINDOW. Return the refused."""
    refused = []
    turns = iter([*turns, Reply(DONE)])

    def script(request):
        tokens = len(request.raw) // 4
        if tokens > WINDOW:
            refused.append(request)
            return TOO_LONG
        bench.model.tokens = wire.Tokens(input=tokens)
        return next(turns)

    bench.model.script = script
    return refused


def reading(times):
    return [Tool("shell", {"command": f"seq -f 'output {n} line %g' 200"}) for n in range(times)]


def test_old_output_is_dropped_before_the_context_is_full_and_seldom(bench, name):
    refused = small_model(bench.use(name), reading(40))
    result = bench.call(prompt="Paint the lighthouse.", settings={"context_window": WINDOW})
    assert (json.loads(result.text), refused) == (DONE, [])
    last = bench.model.requests[-1].text
    assert "Paint the lighthouse." in last and "output 39 line 200" in last and "output 0 line 200" not in last
    sent = [wire.cacheable(request.body) for request in bench.model.requests]
    cache_misses = sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(sent))
    assert 0 < cache_misses < 10


def test_a_window_of_unknown_size_is_learnt_from_a_refusal(bench, name):
    refused = small_model(bench.use(name), reading(40))
    assert json.loads(bench.call().text) == DONE
    assert 0 < len(refused) <= 2


def test_long_calls_are_dropped_with_their_results(bench, name):
    writing = [Tool("write", {"path": f"{n}.txt", "content": "word " * 1500}) for n in range(20)]
    refused = small_model(bench.use(name), writing)
    result = bench.call(prompt="Paint the lighthouse.", settings={"context_window": WINDOW})
    assert (json.loads(result.text), refused) == (DONE, [])
    last = bench.model.requests[-1]
    assert "Paint the lighthouse." in last.text and last.text.count("word " * 1500) == len(last.results) < 20


def test_a_prompt_that_cannot_fit_fails_at_once(bench, name):
    refused = small_model(bench.use(name), [])
    failure = bench.call(prompt="word " * 20_000).failure
    assert "context is too small" in failure.message and len(refused) == 1
