"""Plans written for other tools, run with the whole loop."""

import json
import re

import pytest

from tests.support.project import CHECK

pytestmark = pytest.mark.flows


def write_steps(project, *steps):
    numbered = [{"id": n, "phase": "Build", "description": f"Step {n}", **step} for n, step in enumerate(steps, 1)]
    project.write("PLAN.md", f"# Plan\n\n```json\n{json.dumps({'steps': numbered}, indent=1)}\n```\n")
    project.commit_all()


def terminal(command):
    return {"action": "run_terminal", "command": command}


def step_statuses(project):
    return re.findall(r"^\| \d+ \|[^|]*\|[^|]*\| `([\w-]+)`", project.read("STATUS.md"), re.MULTILINE)


def test_ralph_steps_use_real_exit_codes_and_block_nothing(project):
    project.configure("check_timeout = 5")
    write_steps(
        project,
        terminal("mkdir -p shop"),
        terminal("mkdir -p shop && echo made > made.txt"),
        terminal("echo half > half.txt; echo 'a | b'; exit 9"),
        {"action": "copilot_task", "instruction": "Add rate 04."},
    )
    listed = project.epcv("batch", "PLAN.md", "--dry-run")
    assert all(command in listed for command in (CHECK, "exit 9")) and not (project.root / "STATUS.md").exists()
    project.epcv("batch", "PLAN.md", "--max-steps", "2", code=3)
    assert step_statuses(project) == ["done", "done", "pending", "pending"]
    project.epcv("batch", "PLAN.md", code=1)

    tasks = project.tasks("PLAN.md")
    assert step_statuses(project) == ["done", "done", "failed", "done"]
    assert (tasks["1"]["reason"], tasks["3"]["attempts"]) == ("Verified already complete", 1)
    assert "exited 9" in tasks["3"]["reason"] and project.git("show", f"{tasks['3']['stash']}:half.txt") == "half"
    assert (project.landed(), [call["task"] for call in project.calls("coder")]) == (["2", "4"], ["4"])
    assert (project.root / ".agents/changes/plan-md/PROGRESS.md").exists()
    project.epcv("reset", "PLAN.md", "3")
    assert step_statuses(project)[2] == "pending" and project.git("status", "--porcelain") == ""


def test_a_ralph_plan_may_create_the_checks_and_resumes_its_step_in_progress(project):
    project.configure(checks=["sh check.sh"])
    write_steps(
        project,
        terminal("echo one >> order.txt"),
        terminal("echo true > check.sh"),
        terminal("echo three >> order.txt"),
    )
    rows = "".join(
        f"| {n} | Build | Step | `{s}` |  |  |\n" for n, s in ((1, "pending"), (2, "pending"), (3, "in-progress"))
    )
    project.write(
        "STATUS.md", f"| Step | Phase | Action | Status | Timestamp | Notes |\n|---|---|---|---|---|---|\n{rows}"
    )
    project.epcv("batch", "PLAN.md")
    assert project.read("order.txt") == "three\none\n"
    assert not project.calls()


SPEC_KIT = """\
# Tasks: Rates\r
\r
## Phase 3.2: Tests First (TDD)\r
**These tests MUST be written and MUST FAIL before any implementation**\r
- [ ] T001 Test the rate in tests/test_rate02.py\r
\r
## Phase 3.3: Core Implementation\r
- [ ] T002 Add the rate in shop/rate02.py\r
- [ ] T003 Add another rate in shop/rate03.py\r
"""
FAILING_TEST = "printf 'from shop.rate02 import PERCENT\\n' > tests/test_first.py"


@pytest.mark.parametrize("honest", [True, False])
def test_a_failing_test_is_carried_until_it_passes(project, honest):
    plan = project.root / "specs/001-rates/tasks.md"
    plan.parent.mkdir(parents=True)
    plan.write_bytes(SPEC_KIT.encode())
    project.configure("fix_rounds = 0")
    useless = {"idle": True, "run": 'echo "# $EPCV_TASK" >> shop/__init__.py'}
    project.script({"coder T001": [{"idle": True, "run": FAILING_TEST}], "coder": [{} if honest else useless]})
    project.epcv("batch", str(plan), code=0 if honest else 1)

    tasks = project.tasks(str(plan))
    if honest:
        assert tasks["T001"]["commit"] == tasks["T002"]["commit"] != tasks["T003"]["commit"]
        assert plan.read_bytes() == SPEC_KIT.replace("[ ]", "[x]").encode()
    else:
        assert (project.landed(), plan.read_bytes()) == ([], SPEC_KIT.encode())
        assert "rate02" in project.git("show", f"{tasks['T001']['stash']}:tests/test_first.py")
    assert project.git("status", "--porcelain") == ""


def test_a_ralphex_plan_brings_its_own_checks(project):
    project.configure("fix_rounds = 0", checks=[])
    tasks = "".join(f"### Task {n}: Add rate {n}\n- [ ] add it\n- [ ] test it\n\n" for n in (1, 2))
    project.write(
        "docs/rates.md", text := f"# Plan: Rates\n\n## Validation Commands\n- `test ! -e shop/rate02.py`\n\n{tasks}"
    )
    project.commit_all()
    project.epcv("batch", "docs/rates.md", code=1)
    assert project.statuses("docs/rates.md") == ["done", "failed"]
    assert project.read("docs/rates.md") == text.replace("[ ]", "[x]", 2)


def test_the_next_prd_at_the_same_path_inherits_nothing(project):
    def write_stories(feature):
        stories = [{"id": f"0{n}", "title": f"{feature} {n}", "passes": False} for n in (1, 2)]
        project.write("prd.json", json.dumps({"userStories": stories}))

    write_stories("Old")
    project.commit_all()
    project.epcv("skip", "prd.json", "02")
    project.epcv("batch", "prd.json")
    project.git("switch", "--quiet", "main")
    project.git("merge", "--quiet", "--squash", "epcv/prd-json")
    project.commit_all()
    assert "has changed here" not in project.epcv("status", "prd.json")

    write_stories("New")
    assert "prd.json has changed here" in project.epcv("status", "prd.json")
    project.commit_all()
    assert "git branch -m epcv/prd-json" in project.epcv("batch", "prd.json", code=2)
    project.git("branch", "-m", "epcv/prd-json", "old")
    assert project.statuses("prd.json") == ["pending", "pending"]
    project.script({"coder 01": [{"run": "echo '# Again.' >> shop/rate01.py"}]})
    project.epcv("batch", "prd.json")
    assert project.landed() == ["01", "02"] and "New 2" in project.git("log", "--format=%s").title()
