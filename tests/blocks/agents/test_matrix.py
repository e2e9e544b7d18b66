"""Every real program, two of them also through ACP, and the built-in agent on both APIs, against the scripted model."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from epcv.blocks.agents import codex
from epcv.blocks.agents.diagnosis import Diagnosis, diagnose
from epcv.blocks.agents.reply import last_json_object
from epcv.change import replies
from epcv.change.plan import Task
from epcv.config.model import Config
from epcv.run.gates.agent_limits import unwritable_files_notice
from epcv.workspace.process.runner import Runner
from tests.blocks.agents import wire
from tests.blocks.agents.bench import DONE
from tests.blocks.agents.model import Cut, Refuse, Reply, Tool
from tests.blocks.agents.programs import ACP, AGENTS, BUILT_IN, KEY, program_of, shell, write

pytestmark = pytest.mark.agents
every_agent = pytest.mark.parametrize("name", AGENTS)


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
    # These three programs read Retry-After and do not pass it on.
    if program_of(name) in ("claude", "codex", "copilot"):
        assert failure.retry_after is None
    else:
        assert failure.retry_after == pytest.approx(3600, abs=60)
    assert len(bench.model.requests) == 1


@every_agent
def test_a_short_rate_limit_that_lasts_is_handed_back(bench, name):
    bench.use(name).script(Refuse(429, retry_after=1))
    if program_of(name) == "gemini":
        # Its usual ten attempts take four minutes.
        file = bench.home / ".gemini/settings.json"
        settings = json.loads(file.read_text())
        settings["general"]["maxAttempts"] = 1
        file.write_text(json.dumps(settings))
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
    leave_plan_mode = []
    if program_of(name) == "gemini":
        leave_plan_mode = [Tool("enter_plan_mode", {}), Tool("exit_plan_mode", {"plan_filename": "p.md"})]
    reading = {
        "opencode": Tool("read", {"filePath": str(bench.root / "README.md")}),
        "claude": Tool("Read", {"file_path": str(bench.root / "README.md")}),
        "codex": shell(name, "cat README.md"),
        "copilot": Tool("view", {"path": str(bench.root / "README.md")}),
        "gemini": Tool("read_file", {"file_path": "README.md"}),
    }.get(program_of(name), Tool("read", {"path": "README.md"}))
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


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "codex"])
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


@pytest.mark.parametrize("name", ["opencode", "claude", *BUILT_IN, *ACP])
def test_edit_patterns_hold(bench, name):
    bench.role_file("coder", 'permission:\n  edit: {"**/*.key": deny}')
    (bench.root / "sub").mkdir()
    bench.use(name).script(*(write(name, bench.root / "sub" / file, "x\n") for file in ("a.key", "a.txt")), Reply(DONE))
    assert_answered(bench, bench.call())
    assert [path.name for path in (bench.root / "sub").iterdir()] == ["a.txt"]


@pytest.mark.parametrize("name", ["opencode", *BUILT_IN])
def test_temperature_reaches_the_model(bench, name):
    bench.role_file("coder", "temperature: 0.35")
    bench.use(name).script(Reply(DONE))
    assert_answered(bench, bench.call())
    assert bench.model.requests[0].body["temperature"] == 0.35


@pytest.mark.parametrize("name", ACP)
def test_the_protocol_has_no_temperature_and_doctor_says_so(bench, name):
    bench.role_file("coder", "temperature: 0.35")
    bench.use(name).script(Reply(DONE))
    assert_answered(bench, bench.call())
    body = bench.model.requests[0].body
    assert body.get("generationConfig", body).get("temperature") != 0.35
    findings = diagnose(Config(agent=bench.settings), bench.root)
    assert Diagnosis("warning", "Coder: The acp agent cannot honour temperature.") in findings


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


@every_agent
def test_a_diff_reaches_the_model_unchanged(bench, name):
    bench.write("src/config.py", "SECRET_SAUCE = 1\n")
    prompt = '+@config = 1\n+import "@scope/pkg"\n+# See @README.md\n' + "+@wide" * 1000
    bench.use(name).script(Reply(DONE))
    assert_answered(bench, bench.call(prompt=prompt))
    sent = bench.model.requests[0].text
    assert json.dumps(prompt)[1:-1] in sent
    assert "SECRET_SAUCE" not in sent


def test_a_later_message_to_gemini_names_no_file(bench):
    bench.write("src/config.py", "SECRET_SAUCE = 1\n")
    bench.use("gemini").script(Reply(DONE))
    first = bench.call(keep_in=bench.folder)
    assert_answered(bench, bench.call(prompt="+@config = 1", keep_in=bench.folder, resume=first.conversation))
    sent = bench.model.requests[-1].text
    assert r"+\\@config = 1" in sent and "a backslash has been added" in sent and "SECRET_SAUCE" not in sent


@every_agent
def test_a_server_left_running_neither_stalls_nor_outlives_the_call(bench, name):
    bench.write("serve.sh", "echo $$ > pid; exec sleep 600")
    start = shell(name, "sh serve.sh")
    in_background = {
        "claude": {"run_in_background": True},
        "codex": {"yield_time_ms": 500},
        "copilot": {"mode": "async"},
        "gemini": {"is_background": True},
    }.get(program_of(name), {"command": "sh serve.sh > /dev/null 2>&1 &"})
    bench.use(name).script(
        Tool(start.name, start.arguments | in_background),
        shell(name, "test -s pid || sh serve.sh > /dev/null 2>&1 & until test -s pid; do sleep 0.1; done"),
        Reply(DONE),
    )
    assert_answered(bench, bench.call(settings={"timeout": 90}))
    assert not [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(bench.root)]


LASTING_LIMITS = {
    "gemini": {"error": {"code": 429, "message": "Quota exceeded for metric: requests, limit: 0, model: gemini"}},
    "claude": {"type": "error", "error": {"type": "rate_limit_error", "message": "Usage credits required for this."}},
}


@every_agent
def test_a_limit_that_no_wait_lifts_stops_at_once(bench, name):
    body = LASTING_LIMITS.get(program_of(name), LASTING_LIMITS["claude"])
    if name == "codex":
        body = {"error": {"type": "insufficient_quota", "code": "insufficient_quota", "message": "No credit."}}
    bench.use(name).script(Refuse(429, body=body))
    failure = bench.call().failure
    assert failure.kind == "unauthorised", bench.transcript
    assert len(bench.model.requests) <= 6


def test_codex_waits_for_restricted_capacity(bench):
    error = {"message": "Policy-restricted capacity is unavailable. Try again later."}
    bench.use("codex").script(Refuse(400, body={"error": error}))
    assert bench.call().failure.kind == "rate_limit", bench.transcript


def test_codex_can_write_caches_and_the_writable_paths(bench):
    extra = bench.home / "extra"
    extra.mkdir(parents=True)
    caches = '"$UV_CACHE_DIR" "$GOCACHE" "$npm_config_cache"'
    bench.use("codex").script(shell("codex", f"mkdir {caches} && touch ~/extra/yes ~/no"), Reply(DONE))
    # The test's home folder is in the temporary one, which Codex would otherwise leave writable as a whole.
    with (bench.home / ".codex/config.toml").open("a") as config:
        config.write("sandbox_workspace_write.exclude_slash_tmp = true\n")
    assert_answered(bench, bench.call(settings={"writable": ["~/extra", "~/missing"]}))
    assert [(extra / "yes").exists(), (bench.home / "no").exists()] == [True, False], bench.transcript


def test_the_plan_gate_names_the_files_that_claude_code_will_not_write(bench):
    files = [".npmrc", ".cargo/config.toml", ".vscode/settings.json", ".pre-commit-config.yaml", "pyrightconfig.json"]
    files += ["web/.husky/pre-commit", "tsconfig.json", ".github/workflows/ci.yml", ".gitignore"]
    bench.use("claude").script(*(write("claude", bench.root / file, "x\n") for file in files), Reply(DONE))
    assert_answered(bench, bench.call())
    notice = unwritable_files_notice([Task("01", "Set up", files=tuple(files))], Config(agent=bench.settings))
    assert [file for file in files if file in notice] == [file for file in files if not (bench.root / file).exists()]
    assert ".npmrc" in notice


def test_a_classic_token_is_no_login_for_copilot(bench, monkeypatch):
    bench.use("copilot")
    for variable in ("COPILOT_OFFLINE", "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_API_KEY"):
        monkeypatch.delenv(variable)
    # It refuses the token by its prefix. Should it ever ask a server, the proxy keeps that on this machine.
    monkeypatch.setenv("HTTPS_PROXY", bench.model.url)
    monkeypatch.setenv("GH_TOKEN", "ghp_" + "0" * 36)
    assert bench.call().failure.kind == "unauthorised", bench.transcript


@pytest.mark.parametrize("name", ACP)
def test_a_stream_that_is_cut_once_is_followed_by_the_answer(bench, name):
    turns = [Cut(), Reply(DONE)]
    bench.use(name).model.script = lambda request: turns.pop(0)
    assert_answered(bench, bench.call())


def test_the_manuals_hook_shows_claude_code_what_epcv_check_finds(bench, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs/check.md").read_text()
    bench.write(".claude/settings.json", re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])
    bench.git("branch", "--move", "main")
    bench.write("a.py", "A = 1  # noqa\n")
    bench.use("claude").script(Reply("Done."))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    subprocess.run(["claude", "--print", "Finish."], cwd=bench.root, stdin=subprocess.DEVNULL, timeout=150, check=True)
    assert ["a.py:1: concern" in request.text for request in bench.model.requests] == [False, True]
