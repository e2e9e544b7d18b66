"""The `epcv` command, Prefect, git and a real agent. Only the model is scripted."""

import json
import re

import pytest

from tests.blocks.agents import programs
from tests.blocks.agents.model import Refuse, Reply, in_turn
from tests.blocks.agents.programs import BUILT_IN, KEY, PROGRAMS, shell, write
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


@pytest.mark.parametrize("name", PROGRAMS + BUILT_IN)
def test_a_task_becomes_a_verified_commit(project, model, name):
    use(project, model, name)
    project.write_plan(1)
    project.batch()
    project.assert_only("01")
    assert project.tasks()["01"]["attempts"] == 1
    assert "Ran 2 tests" in [request for request in model.requests if role_of(request) == "verifier"][-1].results[0]
    logs = project.epcv("logs", "SHOP-1", "01")
    assert "Ran 2 tests" in logs and KEY not in logs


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
