"""Steering a run that has begun, through the command."""

import pytest

from tests.cli.stories import HOSTILE, roles, row, sent_back, touching
from tests.support.project import FOLDER, HOLD, KEY, NAME, miss, plan_reply, wait_for

pytestmark = pytest.mark.flows


def test_a_phase_that_keeps_failing_is_mended_by_an_amendment(project):
    project.write_plan(2, phases={1: 1, 2: 2})
    never = sent_back("1", "Wire it in")
    project.script(
        {"inspector": [never] * 3 + [{}], "coder 01": [touching("01")], "planner": [plan_reply("03", phase={"03": 2})]}
    )
    project.batch(code=1)
    assert roles(project) == ["coder", "verifier", "inspector"] * 3
    assert "Wire it in" in project.read(f"{FOLDER}/06-phase-report-01.md")

    project.epcv("amend", KEY, "Add the third rate", "--no-wait", code=3)
    second = f"{FOLDER}/03-tasks-02-rate.md"
    project.write(second, project.read(second) + "- [ ] Added at the gate\n")
    project.epcv("reject", KEY)
    assert (project.status()["state"], project.statuses()) == ("failed", ["done", "pending"])
    assert "Added at the gate" in project.read(second) and not (project.root / FOLDER / "02-plan.md").exists()
    assert project.git("status", "--porcelain") == "" and "Task 03" not in project.read(f"{FOLDER}/PROGRESS.md")

    run = project.start("amend", KEY, "Add the third rate")
    project.at_gate("plan")
    project.epcv("revise", KEY, "--note", "Keep it small")
    wait_for(lambda: len(project.calls("planner")) == 3)
    project.at_gate("plan")
    project.epcv("approve", KEY)
    project.wait(run)
    assert "Wire it in" in project.calls("planner")[0]["prompt"], "the planner is told what the inspector found"

    run = project.start("batch", FOLDER, "--hitl")
    project.at_gate("phase")
    for text in ("Add the third rate", "Keep it small"):
        assert text in project.calls("planner")[-1]["prompt"] and text in project.calls("coder", "03")[0]["prompt"]
    assert row(project.git("show", f"HEAD:{FOLDER}/PROGRESS.md"), "Phase 1")[3::2] == ["inspector", "Awaiting Approval"]
    project.epcv("approve", KEY, "--note", HOSTILE)
    wait_for(lambda: project.calls("coder", "02"))
    project.at_gate("phase")
    project.epcv("approve", KEY)
    project.wait(run)
    assert project.landed() == ["01", "01", "01", "03", "02"]
    assert "{{ 7*7 }} {0}" in project.calls("coder", "02")[0]["prompt"]
    assert "\x1b" not in project.read(f"{FOLDER}/PROGRESS.md") and project.git("status", "--porcelain") == ""


def test_a_run_is_paused_edited_stopped_and_resumed(project):
    project.write_plan(5)
    halfway = {"run": "echo '# Halfway.' >> shop/rate06.py; touch $SCRATCH/sixth; sleep 120"}
    project.script({"coder 01": [HOLD], "coder 06": [halfway, {"idle": True}]})
    run = project.start("batch", FOLDER)
    project.held()
    follower = project.start("logs", KEY, "--follow")
    assert "is running" in project.epcv("skip", KEY, "1", code=2)
    project.epcv("skip", KEY, "2", "--note", "Not this year")
    project.epcv("pause")
    project.release()
    assert "epcv resume" in project.wait(run, 3)
    assert "===== verifier, task 01" in project.wait(follower)
    assert project.statuses() == ["done", "skipped", "pending", "pending", "pending"]

    last = project.read(f"{FOLDER}/03-tasks-05-rate.md")
    project.write(f"{FOLDER}/03-tasks-06-rate.md", last.replace("5", "6"))
    (project.root / FOLDER / "03-tasks-05-rate.md").unlink()
    progress = project.read(f"{FOLDER}/PROGRESS.md")
    for old, new in (("03 | ⬜ Not Started", "03 | ✅ Completed"), ("04 | ⬜ Not Started", "04 | ⏸️ Skipped")):
        progress = progress.replace(old, new)
    project.write(f"{FOLDER}/PROGRESS.md", progress)
    run = project.start("resume")
    wait_for(lambda: (project.scratch / "sixth").exists() or run.poll() is not None)
    project.epcv("stop")
    project.wait(run, 3)
    project.epcv("resume", KEY)

    tasks = project.tasks()
    assert [tasks[task]["status"] for task in ("02", "03", "04", "06")] == ["skipped", "done", "skipped", "done"]
    assert "unverified" in tasks["03"]["warnings"][0] and "# Halfway." in project.read("shop/rate06.py")
    project.assert_only("01", "06")
    assert NAME in project.epcv("status") and "PERCENT is 6" in project.epcv("report", KEY, "6")


def test_escalations_are_answered_by_command_and_retried_from_the_stash(project):
    project.configure("fix_rounds = 0")
    project.write_plan(3, needs={2: "Task 1"})
    mend = {"idle": True, "run": "echo 'PERCENT = 1' > shop/rate01.py"}
    project.script({"coder 01": [miss("01")] * 3 + [mend], "coder 03": [miss("03")]})
    run = project.start("run", FOLDER)
    for attempts, answer in enumerate((("approve", KEY), ("reset", KEY, "01"), ("reject", KEY)), 1):
        wait_for(lambda: run.output().count("Waiting at the escalation gate") == attempts)  # noqa: B023
        project.epcv(*answer)
    project.wait(run, 1)
    assert project.statuses() == ["failed", "blocked", "pending"]

    project.epcv("reset", KEY, "01")
    project.epcv("reset", KEY, "01", "--from-stash", "--note", "It is one")
    project.epcv("run", KEY, "--no-wait", code=3)
    assert "It is one" in project.calls("coder", "01")[-1]["prompt"]
    project.epcv("skip", KEY, "03")
    assert project.statuses() == ["done", "done", "skipped"] and project.tasks()["03"]["stash"]
    project.assert_only("01", "02")
