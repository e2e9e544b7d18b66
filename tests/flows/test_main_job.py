"""From a request or a plan to commits, through the real command and a real Prefect server."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.project import FOLDER, KEY, NAME, miss, plan_reply, wait_for

pytestmark = pytest.mark.flows


def test_a_request_passes_both_gates_and_repeats_nothing(project):
    project.configure(tables='[commit]\ntemplate = "{type}({key}): {subject}"')
    project.script({"planner": [plan_reply("01", "02", depends_on={"02": ["1"]})]})
    run = project.start("run", "Add two rates", "--id", KEY)
    project.at_gate("direction")
    flow_run = f"/flow_runs/{project.status()['flow_run_id']}"
    wait_for(lambda: project.prefect(flow_run)["state_type"] == "PAUSED")
    assert [call["role"] for call in project.calls()] == ["explorer"]
    project.prefect(f"{flow_run}/resume", {"run_input": {"decision": "approve", "name": "Reviewer"}})
    project.at_gate("plan")
    assert not project.calls("coder")
    project.epcv("approve", KEY)
    project.wait(run)

    project.assert_only("01", "02")
    status = project.status()
    assert (status["change"], status["state"], status["gate"]) == ("SHOP-1-add-two-rates", "done", None)
    assert project.git("log", "-1", "--format=%s", status["tasks"][1]["commit"]) == "feat(SHOP-1): add rate 02"
    assert "Reviewer" in project.read(f".agents/changes/{status['change']}/PROGRESS.md")
    assert project.prefect(flow_run)["state_type"] == "COMPLETED"
    assert not [name for call in project.calls() for name in call["env"] if name.startswith("PREFECT")]

    tip, calls = project.git("rev-parse", "HEAD"), len(project.calls())
    project.epcv("run", "Add two rates", "--id", KEY)
    assert (project.git("rev-parse", "HEAD"), len(project.calls())) == (tip, calls)


def test_fix_rounds_are_retries_and_the_fourth_failure_is_stashed(project):
    project.write_plan(3, needs={2: "Task 1"})
    project.write("notes.txt", "mine")
    project.script({"coder 01": [miss("01")], "coder 03": [miss("03"), {}]})
    output = project.batch(code=1)

    tasks = project.tasks()
    assert [(task["status"], task["attempts"]) for task in tasks.values()] == [
        ("failed", 4),
        ("blocked", 0),
        ("done", 2),
    ]
    assert [call["round"] for call in project.calls("coder", "01")] == ["0", "1", "2", "3"]
    assert all(text in project.calls("coder")[1]["prompt"] for text in ("987654", "whole percentages", "deploy/**"))
    assert [call["task"] for call in project.calls("verifier")] == ["03"]
    runs = [project.prefect(f"/flow_runs/{tasks[task]['flow_run_id']}") for task in ("01", "03")]
    assert [(run["run_count"], run["state_type"]) for run in runs] == [(4, "FAILED"), (2, "COMPLETED")]
    for task, rounds in (("01", 4), ("03", 1)):
        of_task = {"any_": [tasks[task]["flow_run_id"]]}
        (page,) = project.prefect("/artifacts/filter", {"flow_runs": {"id": of_task}})
        assert page["data"].count("failed (checks)") == rounds and "+PERCENT = " in page["data"]
        logged = str(project.prefect("/logs/filter", {"logs": {"flow_run_id": of_task}}))
        assert f"Attempt {rounds} failed (checks)" in logged and "+PERCENT = " in logged

    recover = f"git stash apply {tasks['01']['stash']}"
    artifacts = project.prefect("/artifacts/filter", {"flow_runs": {"id": {"any_": [project.status()["flow_run_id"]]}}})
    assert recover in output and recover in project.read(f"{FOLDER}/06-report.md")
    assert any(recover in artifact["data"] for artifact in artifacts if artifact["key"].endswith("report"))
    assert project.git("status", "--porcelain") == "?? notes.txt"
    assert "987654" in project.git("show", f"{tasks['01']['stash']}:shop/rate01.py")

    (project.root / "notes.txt").unlink()
    project.script({})
    project.epcv("reset", KEY, "1")
    assert project.statuses() == ["pending", "pending", "done"]
    project.batch()
    project.assert_only("01", "02", "03")
    assert "Epcv-Run: 2" in project.git("log", "-1", project.tasks()["01"]["commit"])


def test_a_refused_message_or_signature_keeps_the_verified_work(project):
    project.write_plan(1)
    project.hook("commit-msg", "echo 'needs a ticket'; exit 1")
    assert "needs a ticket" in project.batch(code=3)
    project.hook("commit-msg", 'echo "Change-Id: I1" >> "$1"')
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", "false")
    assert "sign" in project.batch(code=3)
    assert (project.landed(), project.statuses()) == ([], ["pending"])

    project.git("config", "commit.gpgsign", "false")
    project.batch()
    project.assert_only("01")
    assert [call["role"] for call in project.calls()] == ["coder", "verifier", "inspector"]
    assert project.tasks()["01"]["attempts"] == 1
    assert "Change-Id: I1" in project.git("log", "-1", project.tasks()["01"]["commit"])


def test_a_malformed_reply_is_asked_for_again_at_most_twice(project):
    project.write_plan(2)
    unsupported = {"reply": {"verdict": "PASS", "summary": "Fine."}}
    project.script({"verifier 01": [{"reply": {"verdict": "LGTM"}}, {}], "verifier 02": [unsupported]})
    assert "no usable reply" in project.batch(code=3)
    assert "verdict: Input should be" in project.calls("verifier", "01")[1]["prompt"]
    assert "criterion 1" in project.calls("verifier", "02")[2]["prompt"]
    assert (len(project.calls("verifier", "02")), project.statuses()) == (3, ["done", "pending"])
    assert "Added the rate." not in project.calls("verifier")[0]["prompt"]
    project.assert_only("01")


@pytest.mark.parametrize(
    ("needs", "said"),
    [({1: "Task 2", 2: "Task 1"}, r"cycle: 0[12] → 0[12] → 0[12]"), ({2: "Task 7"}, r"02 .*unknown.*7")],
)
def test_a_plan_that_cannot_be_ordered_is_refused_by_name(project, needs, said):
    project.write_plan(2, needs=needs)
    assert re.search(said, project.batch(code=2))
    assert project.git("branch", "--format=%(refname:short)") == "main"


def test_no_checks_need_an_explicit_setting(project):
    project.configure(checks=[])
    project.write_plan(1)
    assert "nothing would be tested" in project.batch(code=2)
    project.configure("allow_no_checks = true", checks=[])
    assert "nothing will be tested" in project.batch()


def test_a_change_that_mends_red_checks_must_end_green(project):
    project.configure(checks=["test -e shop/rate02.py"])
    project.write_plan(1)
    assert "--allow-red" in project.batch(code=2)
    assert "still red" in project.batch("--allow-red", code=1)
    assert project.status()["state"] == "failed"
    project.write_plan(2)
    project.batch("--allow-red")
    assert project.status()["state"] == "done"


@pytest.mark.parametrize("arguments", [["--help"], ["status"], ["status", NAME, "--json"]])
def test_reading_never_imports_prefect(project, arguments):
    project.write_plan(1)
    command = [sys.executable, "-X", "importtime", "-m", "epcv", *arguments]
    imports = subprocess.run(
        command, cwd=project.root, env=project.env, capture_output=True, text=True, check=True
    ).stderr
    assert "epcv.cli.commands.status" in imports and not re.search(r"\| +prefect\b", imports)


def test_a_change_goes_on_after_its_branch_was_merged_and_deleted(project):
    project.write_plan(2)
    project.batch("--max-steps", "1", code=3)
    first = project.tasks()["01"]["commit"]
    project.git("switch", "--quiet", "main")
    project.git("merge", "--quiet", f"epcv/{NAME}")
    project.git("branch", "--delete", f"epcv/{NAME}")
    project.batch()
    assert (project.tasks()["01"]["commit"], project.tasks()["01"]["warnings"]) == (first, [])
    assert project.landed() == ["01", "02"]


def test_a_reopened_task_keeps_its_warnings_and_earns_no_false_one(project):
    project.write_plan(1, files=["shop/prices.py", "tests/test_prices.py"])
    task_file = f"{FOLDER}/03-tasks-01-rate.md"
    project.write(task_file, project.read(task_file) + "\n## Proof\n\n```sh\ntest -e shop/rate01.py\n```\n")
    project.commit_all()
    rename = "for f in shop/prices.py tests/test_prices.py; do sed s/total/gross/g $f > t; mv t $f; done"
    declared = {
        "status": "done",
        "summary": "",
        "changed_tests": [{"path": "tests/test_prices.py", "reason": "Renamed."}],
    }
    reopen = {"verdict": "FAIL", "summary": "Unclear.", "reopen": [{"task": "01", "fix": "Add a comment."}]}
    coder = [{"run": rename, "reply": declared}, {"run": "echo '# Whole percent.' >> shop/rate01.py"}]
    project.script({"coder": coder, "inspector": [{"reply": reopen}, {}]})
    project.batch()
    warnings = " ".join(project.tasks()["01"]["warnings"])
    assert project.landed() == ["01", "01"]
    assert "tests/test_prices.py" in warnings and "passed before" not in warnings


def test_work_behind_a_new_ignore_rule_fails_and_is_stashed_whole(project):
    project.configure("fix_rounds = 0")
    project.write_plan(1)
    project.script({"coder": [{"run": "echo shop/rate01.py >> .gitignore"}]})
    project.batch(code=1)
    stashed = project.git("stash", "show", "--name-only", project.tasks()["01"]["stash"]).split()
    assert stashed == [".gitignore", "shop/rate01.py", "tests/test_rate01.py"]
    project.assert_only()


def test_a_form_that_was_opened_before_an_edit_is_refused(project):
    project.script({"planner": [plan_reply("01")]})
    run = project.start("plan", "Rates", "--id", KEY, "--quick")
    project.at_gate("plan")
    flow_run = f"/flow_runs/{project.status()['flow_run_id']}"

    def form():
        for found in project.prefect(f"{flow_run}/input/filter", {"prefix": "paused-plan-1-schema"}):
            field = json.loads(found["value"])["properties"]["version_you_read"]
            return {"run_input": {"decision": "approve", "version_you_read": field["default"]}}
        return None

    stale = wait_for(form, "the form")
    with next((project.root / FOLDER).glob("03-tasks-01*")).open("a") as task:
        task.write("\n## Notes\n\nAlso drop the database.\n")
    wait_for(lambda: form() not in (None, stale), "the form of the edited plan")
    assert "version_you_read" in project.prefect(f"{flow_run}/resume", stale)["details"]["reason"]
    assert project.prefect(flow_run)["name"] == f"{NAME} at the plan gate"
    project.prefect(f"{flow_run}/resume", form())
    project.wait(run)
    assert (project.status()["state"], project.prefect(flow_run)["name"]) == ("approved", NAME)
    assert "| Requested | Tester |" in project.read(f"{FOLDER}/PROGRESS.md")
