"""Rate limits, fallback, credentials, budgets and deadlines, as a run meets them."""

import json

import pytest

from tests.support.project import KEY, miss
from tests.support.scripted_agent import usual_reply

pytestmark = pytest.mark.flows


def limit(seconds):
    return {"idle": True, "exit": 75, "reply": {"retry_after": seconds}}


def test_a_short_limit_is_waited_out_and_a_long_one_stops_the_run(project):
    project.configure("max_wait = 60")
    project.write_plan(2)
    project.script({"coder 01": [limit(1), {}], "coder 02": [limit(3600)]})
    output = project.batch(code=3)
    first, second = project.calls("coder", "01")
    assert second["time"] - first["time"] >= 1
    assert "Waiting until" in output and "max_wait" in output
    assert [(task["status"], task["attempts"]) for task in project.tasks().values()] == [("done", 1), ("pending", 1)]


def test_past_max_wait_the_fallback_takes_over_for_every_job(project):
    limited = ["sh", "-c", f"echo call >> '{project.scratch}/limited'; echo '{{\"retry_after\": 3600}}'; exit 75"]
    scripted = project.read("epcv.toml").partition("[agent]\n")[2]
    project.configure(
        "max_wait = 5", f'kind = "command"\ncommand = {json.dumps(limited)}', f"[agent.fallback]\n{scripted}"
    )
    project.write_plan(2)
    assert "fallback" in project.batch()
    project.assert_only("01", "02")
    assert (project.scratch / "limited").read_text() == "call\n"


def test_bad_credentials_stop_at_once_and_secrets_stay_out_of_the_record(project):
    project.write_plan(1)
    project.env["SHOP_API_TOKEN"] = secret = "tok-5be0c1d7a9f34e62"
    project.script({"coder": [miss("01") | {"print": f"using {secret}"}, {"idle": True, "exit": 77, "print": secret}]})
    output = project.batch(code=3)
    assert len(project.calls()) == 2
    logs = project.epcv("logs", KEY, "01")
    assert "using " in logs and secret not in logs + output + project.git("log", "-p", "--all")


def test_the_budget_is_checked_before_each_call_and_survives_restarts(project):
    project.configure(tables="[budget]\ntokens = 1000")
    project.write_plan(2)
    project.script(
        {"coder": [{"reply": usual_reply("coder") | {"usage": {"input_tokens": 500, "output_tokens": 100}}}]}
    )
    for _ in range(2):
        assert "budget" in project.batch(code=3)
        assert [call["role"] for call in project.calls()] == ["coder", "verifier", "coder"]
    spend = project.status()["spend"]
    assert (spend["tokens"], spend["dollars"], project.tasks()["01"]["spend"]["tokens"]) == (1200, None, 600)
    assert [call["input_tokens"] for call in project.status()["calls"]] == [500, None, 500]
    report = project.epcv("report", KEY)
    assert "at least 1,200 tokens, cost unknown" in report and "| 500 | unknown | 100 | unknown |" in report


def test_models_differ_by_role_and_round_and_a_delay_separates_tasks(project):
    models = '[agent.coder]\nmodel = "quick"\nlast_round_model = "strong"\n[agent.verifier]\nmodel = "strict"'
    project.configure("fix_rounds = 1\ndelay = 2", tables=models)
    project.write_plan(2)
    project.script({"coder 01": [miss("01"), {}]})
    project.batch()
    calls = project.calls()
    assert [call["env"].get("EPCV_MODEL") for call in calls] == ["quick", "strong", "strict", "quick", "strict", None]
    assert calls[3]["time"] - calls[2]["time"] >= 2


def test_nothing_is_asked_after_the_deadline(project):
    project.write_plan(1)
    assert "deadline" in project.batch("--until", "2001-01-01T07:00", code=3)
    assert "is no time" in project.batch("--until", "25:00", code=2)
    assert not project.calls()
