"""The commands succeed only on a verified tip."""

import pytest

from tests.support.project import CHECK, FOLDER, KEY, NAME, plan_reply
from tests.support.scripted_agent import usual_reply

pytestmark = pytest.mark.flows

BREAK = "def total(net, tax):\n    return net - tax\n"


def standing(project):
    status = project.status()
    return status["state"], status["verified"]


def test_a_commit_at_the_last_gate_is_found_red_and_amended(project):
    project.write_plan(1)
    inspections = [usual_reply("inspector") | {"findings": [finding]} for finding in ("Rounds <down>.", "No docs.")]
    fix = {"run": "git checkout main -- shop/prices.py"}
    project.script(
        {"inspector": [{"reply": reply} for reply in inspections], "planner": [plan_reply("02")], "coder 02": [fix]}
    )
    run = project.start("batch", FOLDER, "--hitl")
    project.at_gate("phase")
    project.write("shop/prices.py", BREAK)
    project.git("commit", "-qm", "Tidy", "shop/prices.py")
    project.epcv("approve", KEY)
    output = project.wait(run, code=1)
    assert "test_prices.Total.test_it" in output and f"epcv amend {NAME}" in output and "Rounds" in output
    assert standing(project) == ("failed", False)
    assert "test_prices.Total.test_it" in project.epcv("verify", KEY, code=1)
    assert "The tip is red" in project.epcv("finish", KEY, code=1)
    assert len(project.calls()) == 3

    project.epcv("amend", KEY, "Make the tests pass", "--yes")
    assert "AssertionError" in project.calls("planner")[0]["prompt"]
    project.batch()
    assert standing(project) == ("done", True)
    project.epcv("finish", KEY)
    texts = [project.epcv(command, KEY) for command in ("status", "report")]
    for text in (*texts, str(project.status()["warnings"]), project.read(f"{FOLDER}/05-gitlab-mr.md")):
        assert "Rounds" in text and "No docs." in text


@pytest.mark.parametrize(("setup", "in_worktree"), [("", 0), ('setup = ["true"]', 1)])
def test_the_last_verification_repeats_no_check_and_is_made_once_in_a_worktree(project, setup, in_worktree):
    project.configure(setup, checks=[f"pwd >> {project.scratch}/runs; {CHECK}"])
    project.write_plan(2, phases={1: 1, 2: 2})
    project.batch()
    project.git("switch", "-q", "main")
    for command in ("batch", "verify", "finish"):
        assert "The tip is verified" in project.epcv(command, KEY)
    runs = project.read("../runs").splitlines()
    assert (runs.count(str(project.root)), len(runs)) == (3, 3 + in_worktree)
    assert project.git("branch", "--show-current") == "main"
