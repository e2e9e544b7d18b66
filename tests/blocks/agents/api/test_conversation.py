"""The built-in agent's loop, against the scripted model. The matrix takes it through failures with the programs."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from epcv.blocks.agents.api import conversation
from epcv.change import replies
from epcv.errors import Interrupted
from tests.blocks.agents.bench import DONE
from tests.blocks.agents.model import Cut, Hang, Refuse, Reply, Say, Tool
from tests.blocks.agents.programs import BUILT_IN, KEY

both = pytest.mark.parametrize("name", BUILT_IN)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(conversation, "_FIRST_BACKOFF", 0.01)


@both
@pytest.mark.parametrize("reply", ["ExplorerReply", "PlannerReply", "CoderReply", "VerifierReply", "InspectorReply"])
def test_each_reply_may_come_as_text_instead(bench, name, reply):
    bench.use(name).script(Say("So: {}"))
    assert bench.call(reply=getattr(replies, reply)).text == "So: {}"
    assert "StructuredOutput" in bench.model.requests[0].tools


@both
@pytest.mark.parametrize("fault", [Refuse(429), Refuse(529), Refuse(500), Cut()], ids=str)
def test_a_passing_fault_keeps_the_conversation_and_repeats_no_tool(bench, name, fault):
    turns = iter([Tool("shell", {"command": "echo once >> log"}), fault, fault, Reply(DONE)])
    bench.use(name).model.script = lambda _: next(turns)
    assert json.loads(bench.call().text) == DONE
    assert (bench.root / "log").read_text() == "once\n"
    last = bench.model.requests[-1]
    assert (len(last.results), last.text.count("Do the task."), "Only half" in last.text) == (1, 1, False)


@both
def test_the_key_reaches_the_provider_and_not_the_shell(bench, name):
    bench.use(name).script(Tool("shell", {"command": "env"}), Reply(DONE))
    bench.call()
    last = bench.model.requests[-1]
    assert KEY in str(last.headers) and "EPCV_ROLE=coder" in last.text and KEY not in last.text


def test_turns_are_bounded_and_still_counted(bench):
    bench.use("api-openai").script(Tool("glob", {"pattern": "*"}))
    result = bench.call(settings={"max_turns": 3})
    assert (result.failure.kind, len(bench.model.requests), result.usage.input_tokens) == ("timeout", 3, 300)


@pytest.mark.parametrize("turn", [Tool("teleport", {}), Tool("read", {"wrong": 1}), Say("")], ids=str)
def test_a_model_that_cannot_use_its_tools_gives_no_reply(bench, turn):
    bench.use("api-openai").script(turn)
    result = bench.call()
    assert (result.text, result.failure) == ("", None)
    assert len(bench.model.requests) < 10


@both
@pytest.mark.parametrize("key", ["timeout", "idle_timeout"])
def test_a_silent_model_times_out(bench, name, key):
    bench.use(name).script(Hang())
    failure = bench.call(settings={key: 0.3}).failure
    assert failure.kind == "timeout" and f"`{key}`" in failure.message


@pytest.mark.parametrize("turn", [Hang(), Tool("shell", {"command": "sleep 987"})], ids=["model", "shell"])
def test_an_interruption_ends_it_and_its_children(bench, turn):
    def script(_):
        threading.Timer(0.3, bench.runner.interrupt, ["Stopped."]).start()
        return turn

    bench.use("api-openai").model.script = script
    with pytest.raises(Interrupted):
        bench.call()
    assert not any("987" in " ".join(child.cmdline()) for child in psutil.Process().children(recursive=True))


def test_calls_from_several_threads_overlap_and_stay_apart(bench):
    together = threading.Barrier(4, timeout=60)

    def script(request):
        together.wait()
        return Say(request.body["messages"][-1]["content"])

    bench.use("api-openai").model.script = script
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda prompt: bench.call(prompt=prompt).text, "abcd")) == list("abcd")


def test_an_empty_account_is_not_waited_for(bench):
    error = {"message": "No credit.", "type": "insufficient_quota", "code": "insufficient_quota"}
    bench.use("api-openai").script(Refuse(429, body={"error": error}))
    assert bench.call().failure.kind == "unauthorised"


def test_a_server_that_is_down_is_named(bench):
    bench.use("api-openai").model.close()
    failure = bench.call().failure
    assert failure.kind == "crash" and bench.model.url in failure.message


def test_a_page_in_place_of_a_stream_is_a_crash(bench):
    bench.use("api-openai").script(Refuse(200, body={"welcome": "to the wrong server"}))
    assert bench.call().failure.kind == "crash"


def test_a_local_server_needs_no_key_and_keeps_its_model_names(bench, monkeypatch):
    bench.use("api-openai").script(Say("Hello."))
    monkeypatch.delenv("OPENAI_API_KEY")
    assert bench.call(settings={"model": "Team/Small"}).text == "Hello."
    assert bench.model.requests[0].body["model"] == "Team/Small"


def test_listing_the_agents_does_not_import_pydantic_ai():
    code = "import sys, epcv.blocks.agents.diagnosis; sys.exit('pydantic_ai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
