"""The program is a child of the runner, like any other agent."""

import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from epcv.blocks.agents.acp import channel, client
from epcv.blocks.agents.diagnosis import diagnose
from epcv.blocks.agents.registry import agent_for
from epcv.config.agent import AgentSettings
from epcv.config.model import Config
from epcv.errors import Interrupted
from epcv.workspace.process.output import LONGEST_LINE
from tests.blocks.agents.acp.steps import ANSWER, REPLY, greeting, play, prompts, received, say, settings_for, tool

# It leaves the agent's session, and keeps the agent's output open.
SERVER = {"shell": f"{sys.executable} -c 'import os, time; os.setsid(); time.sleep(600)' & echo $! $PPID > pids"}
HANG = {"sleep": 600}


def assert_all_ended(bench):
    for pid in map(int, (bench.root / "pids").read_text().split()):
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("afterwards", [[], [HANG]], ids=["exits", "lingers"])
def test_a_server_left_running_neither_stalls_nor_outlives_the_call(bench, afterwards, monkeypatch):
    monkeypatch.setattr(channel, "_SECONDS_TO_EXIT", 0.1)
    result = play(bench, [SERVER, *ANSWER, *afterwards])
    assert (result.text, result.failure) == (REPLY, None)
    assert_all_ended(bench)


def test_a_program_may_save_its_conversation_before_it_is_ended(bench):
    play(bench, [*ANSWER, {"sleep": 0.2}, {"shell": "touch saved"}])
    assert (bench.root / "saved").exists()


@pytest.mark.parametrize("key", ["timeout", "idle_timeout"])
def test_a_time_out(bench, key):
    failure = play(bench, [say(REPLY), HANG], settings={key: 0.5}).failure
    assert failure.kind == "timeout" and f"`{key}`" in failure.message


def test_an_interruption_ends_every_process(bench):
    agent = agent_for(AgentSettings(**settings_for(bench.folder, [SERVER, tool(status="in_progress"), HANG])))
    with pytest.raises(Interrupted):
        agent.call(replace(bench.agent_call(), on_activity=bench.runner.interrupt))
    assert_all_ended(bench)


def test_large_messages_pass_both_ways(bench):
    prompt = "Keep @name, \u2028 and 変更.\n" * 20_000
    huge = tool(
        status="completed", rawInput={"command": "cat log"}, rawOutput={"content": "ok", "log": "é" * LONGEST_LINE}
    )
    result = play(bench, [huge, *ANSWER], prompt=prompt)
    assert prompts(bench) == [prompt]
    assert result.text == REPLY
    assert bench.lines == ['> other {"command": "cat log"}', "    ok", REPLY]


def test_a_program_that_reads_no_prompt_does_not_block_the_call(bench):
    methods = {"session/new": [{"result": {"sessionId": "1"}}, {"exit": "Gone"}]}
    assert "Gone" in play(bench, methods=methods, prompt="x" * 2**20).failure.message


def test_it_runs_in_the_workspace_with_the_calls_variables(bench):
    play(bench, [{"shell": "echo $EPCV_ROLE $EPCV_MODEL > seen"}, *ANSWER], settings={"model": "large"})
    assert (bench.root / "seen").read_text() == "coder large\n"
    assert received(bench, "session/new") == [{"cwd": str(bench.root), "mcpServers": []}]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["./absent", "acp"], "Cannot run `./absent`"),
        (["sh", "-c", "echo Unknown option; exit 2"], "Unknown option"),
        (["true"], "did not answer in the Agent Client Protocol"),
        (["cat"], "did not answer in the Agent Client Protocol"),
        (["sleep", "600"], "did not answer in the Agent Client Protocol"),
    ],
)
def test_a_program_that_cannot_be_used_stops_the_run(bench, command, words, monkeypatch):
    if command[0] == "sleep":
        monkeypatch.setattr(client, "SECONDS_TO_GREET", 0.1)
        monkeypatch.setattr(channel, "_SECONDS_TO_EXIT", 0.1)
    failure = bench.call(settings={"kind": "acp", "command": command}).failure
    assert failure.kind == "missing"
    assert words in failure.message and "`command` under [agent]" in failure.message


def test_another_version_of_the_protocol_is_refused(bench):
    failure = play(bench, methods=greeting(protocolVersion=7)).failure
    assert failure.kind == "missing" and "version 7" in failure.message
    assert not received(bench, "session/new")


@pytest.mark.parametrize(
    ("agent", "level", "words"),
    [
        ({}, "error", 'kind = "acp" needs a program'),
        ({"command": ["./absent"]}, "error", "Cannot run `./absent`"),
        ({"command": ["sh"]}, "warning", "without asking"),
        ({"command": ["sh"], "model": "large"}, "warning", "the model large"),
    ],
)
def test_what_doctor_says(bench, agent, level, words):
    findings = diagnose(Config(agent={"kind": "acp"} | agent), bench.root)
    assert [found.level for found in findings if words in found.message] == [level]


@pytest.mark.slow
def test_other_agents_do_not_import_the_protocols_package():
    script = "import sys, epcv.blocks.collection; assert 'acp' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
