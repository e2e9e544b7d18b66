"""The `epcv` command, Prefect, git and a real agent. Only the model is scripted."""

import json
import re

import pytest

from tests.blocks.agents import programs
from tests.blocks.agents.model import Refuse, Reply, in_turn
from tests.blocks.agents.programs import AGENTS, KEY, shell, write
from tests.blocks.agents.wire import Tokens
from tests.support.project import CHECK, plan_reply
from tests.support.scripted_agent import usual_reply

pytestmark = pytest.mark.agents
TEST = (
    "from unittest import TestCase\n\nfrom shop.rate01 import PERCENT\n\n\n"
    "class Rate(TestCase):\n    def test_it(self):\n        assert PERCENT == 1\n"
)


def use(project, model, name, top=""):
    setup = programs.set_up(name, model.url, project.scratch / "home")
    project.env = setup.env | {"EPCV_HOME": project.env["EPCV_HOME"]}
    project.configure(top, "\n".join(f"{key} = {json.dumps(value)}" for key, value in setup.settings.items()))
    turns = {
        "coder": [
            write(name, project.root / "shop/rate01.py", "PERCENT = 1\n"),
            write(name, project.root / "tests/test_rate01.py", TEST),
        ],
        "verifier": [shell(name, CHECK)],
    }

    def script(request):
        role = role_of(request)
        reply = plan_reply("01")["reply"] if role == "planner" else usual_reply(role)
        return in_turn(*turns.get(role, []), Reply(reply))(request)

    model.script = script


def role_of(request):
    return re.search(r"You are the (explorer|planner|coder|verifier|inspector)\.", request.text)[1]


@pytest.mark.parametrize("name", AGENTS)
def test_a_task_becomes_a_verified_commit_after_a_fix_round_that_extends_the_conversation(project, model, name):
    use(project, model, name)
    model.tokens = Tokens(cached=60)
    others = model.script
    coder = [
        write(name, project.root / "shop/rate01.py", "PERCENT = 987654\n"),
        write(name, project.root / "tests/test_rate01.py", TEST),
        Reply(usual_reply("coder")),
        shell(name, "echo 'PERCENT = 1' > shop/rate01.py"),
        Reply(usual_reply("coder")),
    ]
    model.script = lambda request: coder.pop(0) if role_of(request) == "coder" else others(request)
    project.write_plan(1)
    project.batch()
    project.assert_only("01")
    assert project.tasks()["01"]["attempts"] == 2

    first, _, last_before_the_fix, fix, _ = [request for request in model.requests if role_of(request) == "coder"]
    [fresh] = [text for text in texts_in(first.body) if "You are the coder." in text]
    # Codex restates its own permissions. `fresh` has none of a program's own text either.
    added = texts_in(fix.added_to(last_before_the_fix))
    new = "".join(text for text in added if not text.startswith("<permissions instructions>"))
    assert "AssertionError" in new and "You are the coder." not in new
    assert len(new) < len(fresh) / 3, new

    verifier = [request for request in model.requests if role_of(request) == "verifier"]
    assert "987654" not in verifier[0].text and "Ran 2 tests" in verifier[-1].results[0]
    logs = project.epcv("logs", "SHOP-1", "01")
    assert "Ran 2 tests" in logs and KEY not in logs
    assert f"({60 * len(model.requests)} cached)" in " ".join(project.epcv("status", "SHOP-1").split())


def texts_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in texts_in(item)]
    return [value] if isinstance(value, str) else []


def test_the_fallbacks_key_does_not_pay_for_a_subscribers_calls(project, model):
    use(project, model, "claude")
    login = {"accessToken": "dummy-subscription", "expiresAt": 4_000_000_000_000, "scopes": ["user:inference"]}
    (project.scratch / "home/.claude").mkdir()
    (project.scratch / "home/.claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
    fallback = '[agent.fallback]\nkind = "api"\nmodel = "anthropic/claude-sonnet-5-5"'
    project.configure("", f'kind = "claude"\n{fallback}')
    project.write_plan(1)
    said = " ".join(project.epcv("doctor").split())
    assert "claude agent's calls are paid by your Claude Code login" in said
    assert "Fallback: The api agent's calls are paid by the key in ANTHROPIC_API_KEY" in said
    project.batch()
    project.assert_only("01")
    paid_with = {(request.headers.get("authorization"), request.headers.get("x-api-key")) for request in model.requests}
    assert paid_with == {("Bearer dummy-subscription", None)}


def test_opencode_takes_a_request_to_a_commit(project, model):
    use(project, model, "opencode")
    project.epcv("run", "Add a rate of one per cent", "--id", "SHOP-1", "--yes")
    project.assert_only("01")
    assert list(dict.fromkeys(map(role_of, model.requests)))[:4] == ["explorer", "planner", "coder", "verifier"]


@pytest.mark.parametrize("name", ["claude", "api-openai"])
def test_a_task_in_the_sandbox(project, model, name):
    use(project, model, name, "sandbox = true")
    project.write_plan(1)
    project.batch()
    project.assert_only("01")


def test_a_limit_and_bad_credentials_stop_the_run_and_spend_no_round(project, model):
    use(project, model, "opencode", "max_wait = 60")
    project.write_plan(1)
    working = model.script
    for refusal, words in ((Refuse(429, retry_after=3600), "max_wait"), (Refuse(401), "opencode auth login")):
        model.script = in_turn(refusal)
        assert words in " ".join(project.batch(code=3).split())
    model.script = working
    project.batch()
    project.assert_only("01")
    assert project.tasks()["01"]["attempts"] == 1
