import json
import re

import pytest

from epcv.change.plan import Task
from epcv.errors import PlanError
from epcv.formats.base import Mark
from epcv.formats.ralph.skip import already_complete
from epcv.formats.registry import mark_plan, read_plan
from tests.formats.samples import ralph_plan, step, write

# RALPH Runner sees a row only if it has six cells, the fourth in backticks.
VISIBLE_ROW = re.compile(r"^\| (\d+) \|[^|]*\|[^|]*\| `([\w-]+)` \|([^|]*)\|([^|]*)\|$", re.MULTILINE)
HEAD = "| Step | Phase | Action | Status | Timestamp | Notes |\n|-|-|-|-|-|-|\n"


def test_steps_run_by_id_and_block_nothing(tmp_path):
    steps = [
        step(3, phase="Setup", instruction="Add tax."),
        step(1, phase="Setup", action="run_terminal", command="a | b"),
        step(2, action="Create_File", path=".\\src\\till.py"),
    ]
    plan = read_plan(write(tmp_path, {"PLAN.md": ralph_plan(*steps).replace("\n  ]", ", // last\n  ]")}))
    assert [(task.id, task.action, task.phase, task.after, task.depends_on) for task in plan.tasks] == [
        ("1", "terminal", 1, (), ()),
        ("2", "create_file", 2, ("1",), ()),
        ("3", "code", 3, ("2",), ()),
    ]
    assert (plan.tasks[0].command, plan.tasks[1].files) == ("a | b", ("src/till.py",))
    assert plan.tasks[2].criteria == ("Café 3\n\nAdd tax.",)
    assert (plan.context, plan.files[1].name) == ("# Plan: Till\n\nUse cents.", "STATUS.md")


def test_the_status_file_is_made_and_stays_readable_by_ralph_runner(tmp_path):
    plan = read_plan(write(tmp_path, {"PLAN.md": ralph_plan(*(step(n, description="a | b") for n in range(1, 5)))}))
    mark_plan(plan, {"1": Mark("done"), "2": Mark("failed", "x | y\nz"), "3": Mark("running")})
    text = (tmp_path / "STATUS.md").read_text()
    assert [(status, bool(time.strip()), note.strip()) for _, status, time, note in VISIBLE_ROW.findall(text)] == [
        ("done", True, ""),
        ("failed", True, "x ¦ y z"),
        ("in-progress", False, ""),
        ("pending", False, ""),
    ]
    assert "| Total Steps | 4 |\n| Completed | 1 |\n| In Progress | 1 |\n| Failed | 1 |\n| Pending | 1 |" in text
    assert "**Current Phase:** Step 3\n**Last Completed Step:** Step 1" in text
    mark_plan(plan, {"2": Mark("pending")})
    assert VISIBLE_ROW.findall((tmp_path / "STATUS.md").read_text())[1] == ("2", "pending", "  ", "  ")


def test_rows_as_people_type_them(tmp_path):
    status = f"| Completed   |   0 |\n\n{HEAD}| 1 | A | a | b | `done` | | |\n|  2 | A | x |  In Progress  | | |\n"
    plan = read_plan(write(tmp_path, {"PLAN.md": ralph_plan(step(1), step(2)), "status.md": status}))
    assert [task.status for task in plan.tasks] == ["done", "running"]
    mark_plan(plan, {"2": Mark("done")})
    assert (tmp_path / "status.md").read_text().startswith("| Completed   |   2 |")


def test_a_second_plan_has_its_own_status_file(tmp_path):
    write(tmp_path, {"PLAN.md": ralph_plan(step(1)), "next.md": ralph_plan(step(1))})
    mark_plan(read_plan(tmp_path / "next.md"), {"1": Mark("done")})
    assert [read_plan(tmp_path / name).tasks[0].status for name in ("PLAN.md", "next.md")] == ["pending", "done"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"PLAN.md": ralph_plan(step(1), step(1))}, r"PLAN.md:15: task 1 is also on line 9"),
        ({"PLAN.md": ralph_plan(step("one"))}, r"PLAN.md:9: .* whole number"),
        ({"PLAN.md": ralph_plan(step(1, action="deploy"))}, r"PLAN.md:11: .* 'deploy'"),
        ({"PLAN.md": ralph_plan(step(1, action="run_terminal"))}, r'needs "command"'),
        ({"PLAN.md": ralph_plan(step(1, action="create_file", path="../x"))}, r"outside the repository"),
        ({"PLAN.md": ralph_plan(step(1)) + ralph_plan(step(2))}, r"a second block of steps"),
        ({"PLAN.md": ralph_plan(step(1)).removesuffix("```\n")}, r"closes with ```"),
        ({"PLAN.md": ralph_plan(step(1)).replace('"Build",', '"Build"')}, r"PLAN.md:11: .* expected a comma"),
        (
            {"PLAN.md": ralph_plan(step(1)), "STATUS.md": f"{HEAD}| 1 | A | x | `meh` | | |\n"},
            r"STATUS.md:3: cannot tell",
        ),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, files, cause):
    with pytest.raises(PlanError, match=cause):
        read_plan(write(tmp_path, files))


@pytest.mark.parametrize(
    ("command", "skipped"),
    [
        ("mkdir -p a 'b c'", True),
        ("mkdir a && git init", True),
        ("npm ci", True),
        ("mkdir a new", False),
        ("mkdir a && make", False),
        ("mkdir a; make", False),
        ("mkdir -m 700 a", False),
        ("mkdir package.json", False),
        ("mkdir 'a", False),
        ("npm install lodash", False),
        ("git init other", False),
    ],
)
def test_smart_skip_needs_the_whole_outcome(tmp_path, command, skipped):
    names = ["a/x", "b c/x", ".git/x", "node_modules/x/y", "package-lock.json", "package.json"]
    write(tmp_path, dict.fromkeys(names, "{}"))
    assert already_complete(Task("1", "x", action="terminal", command=command), tmp_path) is skipped


def test_smart_skip_of_files_and_stale_installs(tmp_path):
    package = json.dumps({"dependencies": {"left-pad": "1"}})
    write(
        tmp_path, {"full": "x", "empty": "", "node_modules/x": "", "package-lock.json": "{}", "package.json": package}
    )
    tasks = [Task("1", "x", action="create_file", files=(name,)) for name in ("full", "empty", "none")]
    tasks += [Task("1", "x", files=("full",)), Task("1", "x", action="terminal", command="npm install")]
    assert [already_complete(task, tmp_path) for task in tasks] == [True, False, False, False, False]
