"""Task Master's tasks.json."""

import json

import pytest

from epcv.errors import PlanError
from epcv.formats.base import Mark
from epcv.formats.registry import mark_plan, read_plan
from tests.formats.samples import write

FILE = ".taskmaster/tasks/tasks.json"


def task(number, status="pending", **keys):
    return {"id": number, "title": f"Title {number}", "status": status} | keys


def read(folder, data, **files):
    return read_plan(write(folder, {FILE: json.dumps(data, indent=2), **files}))


@pytest.mark.parametrize("layout", [lambda tasks: {"tasks": tasks}, lambda tasks: {"master": {"tasks": tasks}}])
def test_order_statuses_and_steps(tmp_path, layout):
    steps = [task(1, "done", details="In cents"), task(2), task(3, "cancelled")]
    tasks = [
        task(1, "done", subtasks=steps, description="Sums", testStrategy="Try 1 + 2"),
        task(2, "deferred", priority="low"),
        task(3, "review", priority="high", dependencies=["1.2", "4"]),
        task(4, "in-progress"),
        task(5, "cancelled"),
    ]
    plan = read(tmp_path, layout(tasks))
    assert [(task.id, task.status, task.depends_on) for task in plan.tasks] == [
        ("1", "pending", ()),
        ("4", "running", ()),
        ("3", "running", ("1", "4")),
        ("5", "skipped", ()),
        ("2", "skipped", ()),
    ]
    first = plan.tasks[0]
    assert "In cents" in first.text and "Title 3" not in first.text
    assert (len(first.criteria), first.proof) == (4, ()) and "Try 1 + 2" in first.criteria[-1]

    marks = {"1": "done", "2": "skipped", "3": "failed", "4": "skipped", "5": "skipped"}
    mark_plan(plan, {name: Mark(status) for name, status in marks.items()})
    steps[1]["status"] = "done"
    tasks[2]["status"] = "pending"
    tasks[3]["status"] = "deferred"
    assert plan.path.read_text() == json.dumps(layout(tasks), indent=2)
    assert read_plan(plan.path).digest() == plan.digest()


@pytest.mark.parametrize(("current", "run", "other"), [(None, "master", "tax"), ("tax", "tax", "master")])
def test_only_the_current_tag_is_run_and_the_others_open_tasks_are_named(tmp_path, current, run, other):
    tags = {name: {"tasks": [task(1, title=name), task(2, "done")]} for name in ("tax", "master")}
    plan = read(tmp_path, tags, **{".taskmaster/state.json": json.dumps({"currentTag": current})})
    assert plan.tasks[0].title == run
    [box] = plan.ignored
    assert box.text == f"1. {other}" and other in plan.path.read_text().split("\n")[box.line + 1]
    mark_plan(plan, {"1": Mark("done")})
    tags[run]["tasks"][0]["status"] = "done"
    assert json.loads(plan.path.read_text()) == tags


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"a": {"tasks": [task(1)]}, "b": {"tasks": [task(1)]}}, "has the tags a, b"),
        ({"tasks": [task(1), task("1")]}, "task 1 is also on line"),
        ({"tasks": [task(1, "maybe")]}, "cannot tell what 'maybe' means"),
        ({"tasks": [task(1), "Tax"]}, "each an object"),
        ({"tasks": [{"title": "Tax"}]}, 'needs an "id"'),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, data, cause):
    with pytest.raises(PlanError, match=cause):
        read(tmp_path, data)


def test_stories_in_a_file_of_that_name_are_still_a_prd(tmp_path):
    assert read(tmp_path, {"tasks": [{"id": 1, "title": "Sum", "passes": False}]}).format == "prd"
