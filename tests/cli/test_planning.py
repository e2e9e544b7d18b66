"""From a request to an approved plan, through the command."""

import pytest

from epcv.formats.registry import read_plan
from tests.cli.stories import REQUEST, asking, explored, roles
from tests.support.project import FOLDER, HOLD, KEY, NAME, plan_reply, wait_for

pytestmark = pytest.mark.flows


def test_a_typo_costs_two_calls_and_can_be_written_for_ralph_runner(project):
    meddling = {"run": f"echo oops > shop/prices.py; touch stray.txt; {HOLD['run']}"}
    project.script({"explorer": [meddling], "planner": [plan_reply("01", "02", depends_on={"02": ["01"]})]})
    run = project.start("plan", "Mend a typo", "--yes", "--format", "ralph")
    project.held()
    project.write("shop/__init__.py", "# Mine, written meanwhile.\n")
    project.release()
    project.wait(run)
    assert roles(project) == ["explorer", "planner"]
    assert project.git("diff", "--name-only") == "shop/__init__.py" and not (project.root / "stray.txt").exists()

    project.git("restore", "shop/__init__.py")
    project.epcv("batch", "PLAN.md")
    assert project.landed() == ["1", "2"] and project.read("STATUS.md").count("| `done` |") >= 2
    assert project.git("status", "--porcelain") == ""
    assert "only to its own change folders" in project.epcv("amend", "PLAN.md", "More", code=2)


def test_answers_edits_and_plan_faults_reach_the_agents(project):
    specified = explored(specification={"requirements": [{"text": "A rate exists."}]})
    faulty = plan_reply("01", "02", depends_on={"01": ["02"], "02": ["01"]}, files={"02": ["deploy/live.ini"]})
    project.script(
        {
            "explorer": [
                asking(*(f"First {number}?" for number in range(1, 18))),
                asking(*(f"Second {number}?" for number in range(1, 13))),
                specified,
                asking("Third 1?", "Third 2?"),
                specified,
            ],
            "planner": [faulty, plan_reply("01", covers={"01": ["R1", "R2"]})],
        }
    )
    answers = project.scratch / "answers.txt"
    answers.write_text("2. From the file\n")
    run = project.start("plan", *REQUEST, "--answers", str(answers), "--complexity", "simple")
    wait_for(lambda: "10 questions" in run.output(), "the follow-up")
    flow_run = f"/flow_runs/{project.status()['flow_run_id']}"
    wait_for(lambda: project.prefect(flow_run)["state_type"] == "PAUSED")
    project.prefect(f"{flow_run}/resume", {"run_input": {"decision": "approve", "answer_10": "From the form"}})
    project.at_gate("direction")
    assert "asks no questions" in project.epcv("approve", KEY, "--answers", str(answers), code=2)
    project.epcv("revise", KEY, "--note", "Think again")
    project.at_gate("interview")
    project.epcv("approve", KEY, "--answers", str(answers))
    project.at_gate("direction")
    interview = project.read(f"{FOLDER}/01-interview.md")
    assert interview.count("\n## ") == 15 + 10 + 2 and "Usual: First 15?" in interview
    for question, source in (("First 2", "file"), ("Second 10", "form"), ("Third 2", "file")):
        assert f"{question}?\n\nFrom the {source}" in interview
    assert project.status()["complexity"] == "simple"

    project.write(f"{FOLDER}/01-interview.md", interview.replace("Usual: First 15?", "On second thoughts, no"))
    specification = f"{FOLDER}/01-specification.md"
    project.write(specification, project.read(specification) + "- **R2**: It is **whole**.\n")
    project.epcv("approve", KEY)
    project.at_gate("plan")
    assert "It is *whole*." in project.read(f"{FOLDER}/01-specification.jira.txt")
    assert "On second thoughts, no" in project.calls("planner")[0]["prompt"]
    faults = project.calls("planner")[1]["prompt"].partition("could not be used")[2]
    assert all(text in faults for text in ("cycle", "deploy/live.ini, which is protected", "requirement R2"))

    task = f"{FOLDER}/03-tasks-01-add-rate-01.md"
    written = project.read(task)
    project.write(task, written.replace("**: None", "**: Task 09"))
    assert "unknown dependency" in project.epcv("approve", KEY, code=2)
    project.write(task, f"{written}\n## Proof\n\n```sh\ntest -f added-by-hand\n```\n")
    wait_for(lambda: "test -f added-by-hand" in run.output(), "the gate to show the edit")
    project.epcv("reject", KEY)
    project.wait(run, 1)

    calls = len(project.calls())
    assert "rejected" in project.epcv("run", *REQUEST, "--yes", code=1)
    for command in ("batch", "approve", "code"):
        project.epcv(command, KEY, code=2)
    assert (project.status()["state"], len(project.calls())) == ("rejected", calls)


def test_only_a_persons_entries_on_the_do_not_touch_list_outlast_a_revision(project):
    project.script({"planner": [plan_reply("01", reply={"do_not_touch": ["docs/"]}), plan_reply("01")]})
    project.epcv("plan", *REQUEST, "--no-wait", code=3)
    project.epcv("approve", KEY)
    project.epcv("plan", KEY, "--no-wait", code=3)
    readbefore = f"{FOLDER}/03-tasks-00-READBEFORE.md"
    project.write(readbefore, project.read(readbefore) + "- `migrations/`\n")
    project.epcv("revise", KEY, "--note", "The docs may change")
    project.epcv("plan", KEY, "--no-wait", code=3)
    assert read_plan(project.root / FOLDER).do_not_touch == ("migrations/",)


def test_an_outline_stops_a_batch_until_it_is_planned(project):
    project.env["SHOP_TOKEN"] = secret = "not-for-the-repository"
    both = plan_reply("01", "02", phase={"02": 2}, reply={"read_before": f"Sign in with {secret}."})
    project.script({"explorer": [explored("complex", findings=[secret])], "planner": [both]})
    assert f"epcv plan {NAME} --plan-all" in project.epcv("plan", *REQUEST, "--no-wait", "--yes")
    output = project.batch(code=3)
    assert output.index("stops there with exit 3") < output.index("Task 01")
    assert (project.statuses(), project.status()["state"]) == (["done"], "paused")

    project.epcv("plan", KEY, "--plan-all", "--no-wait", code=3)
    assert "phase 2" in project.calls("planner")[1]["prompt"]
    project.epcv("approve", KEY)
    task = f"{FOLDER}/03-tasks-02-add-rate-02.md"
    project.write(task, project.read(task).replace("PERCENT is 2", "PERCENT is two"))
    assert "has changed since" in project.epcv("run", KEY, "--no-wait", code=3)
    assert not project.calls("coder", "02")
    project.epcv("approve", KEY)
    project.batch()
    project.assert_only("01", "02")
    assert secret not in project.git("log", "--patch")
