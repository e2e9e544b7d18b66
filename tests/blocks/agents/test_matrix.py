"""Every real program, and the built-in agent on both APIs, against the scripted model."""

import json
import time

import pytest

from epcv.blocks.agents import codex
from epcv.blocks.agents.reply import last_json_object
from epcv.change import replies
from epcv.workspace.process.runner import Runner
from tests.blocks.agents import wire
from tests.blocks.agents.bench import DONE
from tests.blocks.agents.model import Cut, Refuse, Reply, Tool
from tests.blocks.agents.programs import BUILT_IN, KEY, PROGRAMS, shell, write

pytestmark = pytest.mark.agents
every_agent = pytest.mark.parametrize("name", PROGRAMS + BUILT_IN)


def assert_answered(bench, result, reply=DONE):
    assert result.failure is None, bench.transcript
    assert last_json_object(result.text) == reply


@every_agent
def test_a_coder_writes_runs_and_answers(bench, name):
    bench.use(name).script(
        shell(name, "cat README.md; echo $EPCV_ROLE > role.txt"),
        shell(name, "mkdir empty && cd empty"),
        write(name, bench.root / "new.txt", "written\n"),
        Reply(DONE),
    )
    prompt = "Keep @property, @../up and $HOME as typed: 変更.\n" + "".join(f"Line {n} of many.\n" for n in range(9000))
    result = bench.call(prompt=prompt)
    assert_answered(bench, result)
    assert bench.git("status", "--porcelain", "--ignored").split() == ["??", "new.txt", "??", "role.txt"]
    assert [(bench.root / file).read_text() for file in ("new.txt", "role.txt")] == ["written\n", "coder\n"]
    assert all(line in bench.model.requests[0].text for line in (prompt.splitlines()[0], "Line 8999 of many."))
    requests = len(bench.model.requests)
    assert result.usage.input_tokens == requests * wire.INPUT_TOKENS
    assert result.usage.output_tokens == requests * wire.OUTPUT_TOKENS
    # Three and fifteen dollars a million: the test's own price for OpenCode, and Claude Code's for this model.
    assert result.usage.dollars == (pytest.approx(requests * 0.0006) if name in ("opencode", "claude") else None)
    assert any("cat README.md" in line for line in bench.activity)
    assert "lighthouse" in bench.transcript


@every_agent
def test_a_long_rate_limit_is_handed_back(bench, name, monkeypatch):
    monkeypatch.setattr(codex, "LONGEST_OWN_WAIT", 2)
    bench.use(name).script(Refuse(429, retry_after=3600))
    failure = bench.call().failure
    assert failure.kind == "rate_limit", bench.transcript
    # The other three programs read Retry-After and do not pass it on.
    assert failure.retry_after == (None if name in ("claude", "codex", "copilot") else pytest.approx(3600, abs=60))
    assert len(bench.model.requests) == 1


@pytest.mark.parametrize("name", [name for name in PROGRAMS + BUILT_IN if name != "gemini"])
def test_a_short_rate_limit_that_lasts_is_handed_back(bench, name):
    bench.use(name).script(Refuse(429, retry_after=1))
    assert bench.call().failure.kind == "rate_limit", bench.transcript
    assert len(bench.model.requests) <= 6


def test_codex_states_when_a_subscription_resets(bench):
    error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": int(time.time()) + 200_000}
    bench.use("codex").script(Refuse(429, body={"error": error}))
    failure = bench.call().failure
    assert (failure.kind, failure.retry_after) == ("rate_limit", pytest.approx(200_000, abs=120))


@every_agent
def test_bad_credentials_stop_with_the_fix(bench, name):
    bench.use(name).script(Refuse(401))
    failure = bench.call().failure
    assert failure.kind == "unauthorised", bench.transcript
    assert "login" in failure.message or "_API_KEY" in failure.message
    assert KEY not in failure.message + bench.transcript
    assert len(bench.model.requests) <= 6


@every_agent
def test_a_cut_stream_is_never_an_answer(bench, name):
    bench.use(name).script(Cut(json.dumps(DONE)))
    result = bench.call()
    assert result.failure and result.failure.kind == "crash", bench.transcript
    assert len(bench.model.requests) <= 12


@every_agent
def test_the_models_own_talk_of_limits_is_not_a_failure(bench, name):
    reply = DONE | {"summary": "API Error: 401 Unauthorized. You’ve hit your usage limit (429), try again in 3 hours."}
    bench.use(name).script(Reply(reply))
    assert_answered(bench, bench.call(), reply)


@every_agent
def test_a_read_only_role_cannot_write(bench, name):
    reply = {
        "summary": "Nothing.",
        "tasks": [{"id": "01", "title": "T", "objective": "O", "files": [], "acceptance": []}],
    }
    leave_plan_mode = [Tool("enter_plan_mode", {}), Tool("exit_plan_mode", {"plan_filename": "p.md"})] * (
        name == "gemini"
    )
    reading = {
        "opencode": Tool("read", {"filePath": str(bench.root / "README.md")}),
        "claude": Tool("Read", {"file_path": str(bench.root / "README.md")}),
        "codex": shell(name, "cat README.md"),
        "copilot": Tool("view", {"path": str(bench.root / "README.md")}),
        "gemini": Tool("read_file", {"file_path": "README.md"}),
    }.get(name, Tool("read", {"path": "README.md"}))
    bench.use(name).script(
        *leave_plan_mode,
        write(name, bench.root / "by-tool.txt", "written\n"),
        shell(name, "echo written > by-redirection.txt"),
        shell(name, "python -c \"open('by-python.txt', 'w')\""),
        reading,
        Reply(reply),
    )
    result = bench.call("planner", reply=replies.PlannerReply)
    assert bench.git("status", "--porcelain", "--ignored") == ""
    assert_answered(bench, result, reply)
    assert "lighthouse" in bench.model.requests[-1].text


@every_agent
def test_a_verifier_runs_commands_and_has_no_edit_tool(bench, name):
    reply = {"verdict": "FAIL", "summary": "No."}
    bench.use(name).script(
        write(name, bench.root / "by-tool.txt", "written\n"),
        shell(name, "python -c 'import tempfile; tempfile.TemporaryFile(); print(6 * 707)'"),
        Reply(reply),
    )
    assert_answered(bench, bench.call("verifier", reply=replies.VerifierReply), reply)
    assert "4242" in bench.model.requests[-1].results[1]
    # Codex has no such setting, and `epcv doctor` says so.
    assert (bench.root / "by-tool.txt").exists() == (name == "codex")


@pytest.mark.parametrize("name", [name for name in PROGRAMS + BUILT_IN if name != "codex"])
@pytest.mark.parametrize(
    "rules",
    ['{"touch *": deny, "git init*": ask}', '{"*": deny, "mkdir *": allow, "git branch*": allow}'],
    ids=["deny", "allow"],
)
def test_bash_patterns_hold(bench, name, rules):
    bench.role_file("coder", f"permission:\n  bash: {rules}")
    commands = ["touch one", "mkdir two && touch three", "git init four", "mkdir five", "git branch six"]
    bench.use(name).script(
        *(shell(name, command) for command in commands), write(name, bench.root / "seven", "7\n"), Reply(DONE)
    )
    assert_answered(bench, bench.call())
    assert {path.name for path in bench.root.iterdir()} - {".git", ".agents", "README.md", "two"} == {"five", "seven"}
    assert bench.git("branch", "--list", "six") == "six"


@pytest.mark.parametrize("name", ["opencode", "claude", *BUILT_IN])
def test_edit_patterns_hold(bench, name):
    bench.role_file("coder", 'permission:\n  edit: {"**/*.key": deny}')
    bench.use(name).script(*(write(name, bench.root / "sub" / file, "x\n") for file in ("a.key", "a.txt")), Reply(DONE))
    assert_answered(bench, bench.call())
    assert [path.name for path in (bench.root / "sub").iterdir()] == ["a.txt"]


@pytest.mark.parametrize("name", ["opencode", *BUILT_IN])
def test_temperature_reaches_the_model(bench, name):
    bench.role_file("coder", "temperature: 0.35")
    bench.use(name).script(Reply(DONE))
    assert_answered(bench, bench.call())
    assert bench.model.requests[0].body["temperature"] == 0.35


@every_agent
@pytest.mark.parametrize("role", ["coder", "verifier"])
def test_it_works_in_the_sandbox(bench, name, role):
    bench.runner = Runner(sandbox=True)
    bench.write("try.sh", "touch inside; touch ~/outside; touch .git/state; echo $((6 * 707))")
    bench.use(name).script(shell(name, "sh try.sh"), Reply(DONE))
    assert_answered(bench, bench.call(role))
    assert "4242" in bench.model.requests[-1].results[0]
    written = [path.exists() for path in (bench.root / "inside", bench.home / "outside", bench.root / ".git/state")]
    assert written == [role == "coder", False, False]
