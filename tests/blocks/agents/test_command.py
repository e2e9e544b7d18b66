import json
import sys

import pytest

from epcv.blocks.agents.registry import agent_for
from epcv.change.spend import Usage
from epcv.config.agent import AgentSettings
from epcv.errors import ConfigError, Interrupted


def run(bench, script, **settings):
    return bench.call(settings={"kind": "command", "command": ["sh", "-c", script]} | settings)


def test_it_gets_the_prompt_and_its_variables_in_the_workspace(bench):
    result = run(bench, 'cat; echo " $EPCV_ROLE $EPCV_MODEL"; cat README.md; echo thinking >&2', model="large")
    assert (result.text, result.failure) == ("Do the task. coder large\nA lighthouse keeper's log.\n", None)
    assert (bench.activity, result.usage) == (["thinking"], Usage())
    assert "thinking" in bench.lines


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"input_tokens": 7, "output_tokens": 0, "dollars": 0.5}, Usage(input_tokens=7, output_tokens=0, dollars=0.5)),
        ({"input_tokens": -1, "output_tokens": "many", "dollars": float("nan")}, Usage()),
        ("none", Usage()),
    ],
)
def test_usage(bench, usage, expected):
    assert run(bench, f"echo '{json.dumps({'usage': usage})}'").usage == expected


@pytest.mark.parametrize(
    ("script", "kind", "retry_after"),
    [
        ("echo '{\"retry_after\": 2.5}'; exit 75", "rate_limit", 2.5),
        ('echo \'{"retry_after": "soon"}\'; exit 75', "rate_limit", None),
        ("exit 75", "rate_limit", None),
        ("exit 77", "unauthorised", None),
        ("echo 429 rate limit; exit 1", "crash", None),
        ("no-such-program-inside", "crash", None),
        ("kill -9 $$", "crash", None),
    ],
)
def test_the_exit_code_alone_classifies(bench, script, kind, retry_after):
    failure = run(bench, script).failure
    assert (failure.kind, failure.retry_after) == (kind, retry_after)


def test_a_crash_keeps_the_exit_message_of_both_streams(bench):
    message = run(bench, "seq 100000; echo segfault; echo in frame 3 >&2; exit 9").failure.message
    assert all(words in message for words in ("Exit code 9", "segfault", "in frame 3"))
    assert len(message) < 4000


@pytest.mark.parametrize("program", ["no-such-agent", "./absent.sh", "./README.md", "./bad-interpreter"])
def test_a_program_that_cannot_start_is_missing(bench, program):
    bench.write("bad-interpreter", "#!/no/such/python\n").chmod(0o755)
    failure = run(bench, "", command=[program]).failure
    assert failure.kind == "missing"
    assert program in failure.message and "epcv.toml" in failure.message


@pytest.mark.parametrize("key", ["timeout", "idle_timeout"])
def test_time_outs_name_their_setting(bench, key):
    failure = run(bench, "sleep 100", **{key: 0.2}).failure
    assert failure.kind == "timeout" and f"`{key}`" in failure.message


def test_an_interruption_is_raised(bench):
    bench.runner.interrupt("Stopped.")
    with pytest.raises(Interrupted):
        run(bench, "true")


def test_a_worktree_borrows_paths_that_only_the_checkout_has(bench):
    worktree = bench.folder / "worktree"
    bench.git("worktree", "add", "-q", str(worktree))
    bench.write("agent.py", "import os, sys; print(os.getcwd(), *sys.argv[1:])")
    bench.write("build/settings", "")
    (bench.root / "build/python").symlink_to(sys.executable)
    command = ["build/python", "agent.py", "README.md", "build", "--settings=build/settings"]
    result = bench.call(settings={"kind": "command", "command": command}, workspace=worktree)
    assert result.text.split() == [str(worktree), "README.md", "build", f"--settings={bench.root}/build/settings"]


@pytest.mark.parametrize(("settings", "fix"), [({}, "set `kind`"), ({"kind": "command"}, "command = ")])
def test_an_incomplete_agent_table_names_the_fix(settings, fix):
    with pytest.raises(ConfigError, match=fix):
        agent_for(AgentSettings(**settings))
