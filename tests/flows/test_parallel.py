"""Tasks side by side, and a change away from the user's checkout."""

import re
import signal
import subprocess

import pytest

from tests.support.project import CHECK, FOLDER, HOLD, KEY, NAME, plan_reply, wait_for

pytestmark = pytest.mark.flows


def meeting(count):
    """Waits until that many coders are at work, and leaves `alone` behind if they never are."""
    present = f'[ $(ls "$SCRATCH" | grep -c ^here-) -ge {count} ] && exit'
    return (
        f'touch "$SCRATCH/here-$EPCV_TASK"; for i in $(seq 300); do {present}; sleep 0.1; done; touch "$SCRATCH/alone"'
    )


def test_jobs_overlap_in_prepared_worktrees_and_land_in_a_line(project):
    project.write(".env", "KEY=1\n")
    set_up = f"setup = [\"test -e .env && echo x >> '{project.scratch}/set-ups'\"]\ncopy = ['.env']"
    project.configure(set_up)
    project.write_plan(5, needs={5: "Task 4"})
    project.script({"coder": [{"run": meeting(2)}]})
    project.batch("--jobs", "2")

    project.assert_only("01", "02", "03", "04", "05")
    assert not (project.scratch / "alone").exists()
    assert {call["task"] for call in project.calls("coder")[:2]} == {"04", "01"}
    assert len({call["cwd"] for call in project.calls("coder")} - {str(project.root)}) == 2
    # Once for each job, and once for the verification of the tip.
    assert (project.scratch / "set-ups").read_text() == "x\nx\nx\n"
    assert project.git("rev-list", "--merges", "HEAD") == ""
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert len(project.calls("verifier")) == 5


def test_a_conflict_goes_back_to_the_coder_as_a_round(project):
    project.write_plan(2)
    clash = {"run": f'echo "# $EPCV_TASK" > shop/__init__.py; {meeting(2)}'}
    resolve = {"run": "grep -q '<<<<<<<' shop/__init__.py && echo '# 01 02' > shop/__init__.py"}
    project.script({"coder 01": [clash, resolve], "coder 02": [clash, resolve]})
    project.batch("--jobs", "2")
    assert sorted(task["attempts"] for task in project.tasks().values()) == [1, 2]
    assert "a conflict in shop/__init__.py" in project.calls("coder")[-1]["prompt"]
    assert project.read("shop/__init__.py") == "# 01 02\n"
    last = project.calls("coder")[-1]
    unmerged = re.search(r"refs/epcv/\S+/undone/\w+", last["prompt"])[0]
    assert project.git("show", f"{unmerged}:shop/__init__.py") == f"# {last['task']}"


def test_work_that_is_red_only_in_combination_never_lands(project):
    only_one = "test $(ls shop | grep -c ^rate) -le 1"
    project.configure("fix_rounds = 1", checks=[CHECK, only_one])
    project.write_plan(2)
    project.script({"coder": [{"run": meeting(2)}]})
    project.batch("--jobs", "2", code=1)
    assert sorted(project.statuses()) == ["done", "failed"]
    assert subprocess.run(only_one, shell=True, cwd=project.root).returncode == 0
    failed = next(task for task in project.tasks().values() if task["status"] == "failed")
    assert f"shop/rate{failed['id']}.py" in project.git("stash", "show", "--name-only", failed["stash"])


def test_a_worktree_run_is_steered_from_a_dirty_checkout_and_merges(project):
    project.write("shop/prices.py", "# mine\n" + project.read("shop/prices.py"))
    project.script({"planner": [plan_reply("01", "02")], "coder 01": [HOLD]})
    command = ("run", "Rates", "--id", KEY, "--worktree")
    run = project.start(*command)
    for gate in ("direction", "plan"):
        project.at_gate(gate)
        project.epcv("approve", KEY)
    project.held()
    assert (project.status()["state"], project.statuses()) == ("running", ["running", "pending"])
    project.epcv("pause")
    project.release()
    project.wait(run, 3)
    assert project.statuses() == ["done", "pending"]
    project.epcv("resume")

    assert project.git("status", "--porcelain") == "M shop/prices.py"
    assert len(project.git("worktree", "list").splitlines()) == 1
    project.git("merge", "--quiet", f"epcv/{NAME}")
    assert project.landed() == ["01", "02"] and (project.root / FOLDER / "02-plan.md").exists()


def test_a_worktree_that_would_behave_differently_is_warned_of(project):
    python = project.scratch / "env/bin/python"
    pointer = project.scratch / "env/lib/python3.11/site-packages/shop.pth"
    for file, text in (
        (python, "#!/bin/sh\n"),
        (pointer, f"{project.root}\n"),
        (project.root / ".hooks/pre-commit", "true"),
    ):
        file.parent.mkdir(parents=True)
        file.write_text(text)
        file.chmod(0o755)
    project.write(".git/info/exclude", ".hooks/\n")
    project.git("config", "core.hooksPath", ".hooks")
    project.configure(checks=[str(python)])
    project.write_plan(1)
    output = project.batch("--worktree")
    assert "editable install" in output and "lacks your pre-commit hook" in output


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_two_jobs_that_are_cut_off_lose_nothing(project, sent):
    project.write_plan(2)
    begun = 'echo "Begun on $EPCV_TASK" > notes$EPCV_TASK.txt; touch "$SCRATCH/begun-$EPCV_TASK"; sleep 300'
    project.script({"coder": [{"run": begun}]})
    run = project.start("batch", FOLDER, "--jobs", "2")
    wait_for(lambda: len(list(project.scratch.glob("begun-*"))) == 2, "both coders")
    run.send_signal(sent)
    run.wait(120)
    project.script({})
    project.batch("--jobs", "2")
    assert sorted(project.landed()) == ["01", "02"] and len(project.git("worktree", "list").splitlines()) == 1
    kept = project.git("log", "-p", "-m", "HEAD", *project.git("stash", "list", "--format=%H").split())
    assert "Begun on 01" in kept and "Begun on 02" in kept


def test_a_person_may_look_at_another_branch_while_a_phase_gate_waits(project):
    project.write_plan(3, phases={1: 1, 2: 1, 3: 2})
    project.batch("--max-steps", "1", code=3)
    project.git("branch", "--force", "main", "HEAD")
    run = project.start("batch", FOLDER, "--hitl", "--jobs", "2")
    for _ in range(2):
        project.at_gate("phase")
        project.git("switch", "--quiet", "main")
        project.epcv("approve", KEY)
        wait_for(lambda: project.git("branch", "--show-current") == f"epcv/{NAME}", "the run to go on")
    project.wait(run)
    assert project.landed() == ["01", "02", "03"] and len(project.calls("coder")) == 3
