import json

import pytest

from epcv.errors import PlanError
from epcv.formats.base import Mark
from epcv.formats.registry import mark_plan, read_plan
from tests.formats.samples import prd, story, write

STORIES = [story("A", passes=True), story("B", passes=False)]


def read(folder, text, **others):
    return read_plan(write(folder, {"prd.json": text} | others))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"stories": STORIES}),
        json.dumps(STORIES).replace("passes", "complete"),
        json.dumps({"prd": {"UserStories": STORIES}}),
        json.dumps({"phases": [{"name": "One", "tasks": STORIES[:1]}, {"name": "Two", "tasks": STORIES[1:]}]}),
        json.dumps({"userStories": STORIES[:1], "phases": [{"name": "Two", "userStories": STORIES[1:]}]}),
        json.dumps({"phases": [{"name": "One", "stories": STORIES[:1]}, {"name": "Two", "steps": STORIES[1:]}]}),
        json.dumps({"features": [{"id": "F1", "name": "Sums", "userStories": STORIES}]}),
        json.dumps({"features": [{"name": "Sums", "tasks": STORIES[:1]}, STORIES[1]]}),
        json.dumps({"releases": [{"name": "One", "stories": STORIES}]}),
        prd(*STORIES, phases=[{"name": "One", "status": "open", "stories": [{"id": "A"}]}, {"stories": ["B"]}]),
        prd(*STORIES, risks=[story("R", status="open")], requirements=[story("FR")]),
        prd(story("A", passes=True, tasks=[story("A1", passes=False)]), STORIES[1]),
        prd(story("A", status="Completed"), story("B", status="todo")),
        prd(story("A", passes="TRUE"), story("B")),
        "/* till */\n" + prd(*STORIES).replace("false", "false, // not yet"),
        f"The till\n```json\n{prd(*STORIES)}```\n",
    ],
)
def test_shapes(tmp_path, text):
    plan = read(tmp_path, text)
    assert [(task.id, task.status) for task in plan.tasks] == [("A", "done"), ("B", "pending")]
    assert mark_plan(plan, {"A": Mark("pending"), "B": Mark("done")}) == {"A": "pending", "B": "done"}
    assert read_plan(plan.path).digest() == plan.digest()
    assert not (tmp_path / "progress.txt").exists()


def test_priority_orders_and_only_stated_dependencies_block(tmp_path):
    plan = read(tmp_path, prd(story("A"), story("B", priority=2), story("C", priority=1), story("D", priority=2)))
    assert [(task.id, task.after) for task in plan.tasks] == [("C", ()), ("B", ("C",)), ("D", ("B",)), ("A", ("D",))]
    plan = read(tmp_path, prd(story("US-01", dependsOn=["us-2", "X"]), story("US-02", dependsOn=[])))
    assert [(task.id, task.depends_on, task.after) for task in plan.tasks] == [
        ("US-02", (), ()),
        ("US-01", ("US-02", "X"), ()),
    ]


def test_commands_come_only_from_keys_that_hold_commands(tmp_path):
    criteria = [{"text": "It sums", "testCommand": "till sum"}, "npm run lint passes"]
    gates = {"all": ["make test", "Verify in a browser"]}
    plan = read(
        tmp_path,
        prd(story("A", acceptance_criteria=criteria), story("B", steps=["Round"]), metadata={"qualityGates": gates}),
    )
    assert (plan.checks, plan.tasks[0].proof) == (("make test",), ("till sum",))
    assert [task.criteria for task in plan.tasks] == [
        ("It sums", "npm run lint passes"),
        ("Café B\n\nsteps:\n- Round",),
    ]


def test_progress_txt_holds_the_state_where_stories_have_none(tmp_path):
    text, log = prd(story("A"), story("B"), story("C")), "# Mine\nA | done | then | fine\nB | failed | then | slow"
    plan = read(tmp_path, text, **{"progress.txt": log})
    assert [task.status for task in plan.tasks] == ["done", "failed", "pending"]
    mark_plan(plan, {"B": Mark("pending"), "C": Mark("done", "a|b")})
    lines = (tmp_path / "progress.txt").read_text().splitlines()
    assert lines[:-1] == ["# Mine", "A | done | then | fine"]
    assert lines[-1].startswith("C | done | 2") and lines[-1].endswith(" | a/b")
    assert (tmp_path / "prd.json").read_text() == text


def test_a_diary_in_progress_txt_is_left_alone(tmp_path):
    plan = read(tmp_path, prd(*STORIES), **{"progress.txt": "## B\n- done | mostly\n"})
    mark_plan(plan, {"B": Mark("done")})
    assert ((tmp_path / "progress.txt").read_text(), plan.files) == ("## B\n- done | mostly\n", (plan.path,))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (prd(story("A"), story("a")), r"prd.json:8: task a is also on line 4"),
        (prd(story("A", passes="maybe")), r"prd.json:6: .* true or false"),
        (prd(*STORIES).replace("true", 'true, "passes": false'), r'prd.json:6: "passes" is given twice'),
        (prd(*STORIES, backlog=[story("C", passes=False)]), r'both "userStories" and "backlog"'),
        (prd(*STORIES, tasks=[story("C")]), r'both "userStories" and "tasks"'),
        (prd(*STORIES, fixes=[story("C", status="pending")]), r'prd.json:2: both "userStories" and "fixes"'),
        (prd(*STORIES, next={"stories": [story("C")]}), r'both "userStories" and "next"'),
        (json.dumps({"phases": [{"stories": STORIES}, {"tasks": ["Ship"]}]}), r'"tasks" must be a story'),
        (prd(story("A"), "B"), r"must be an object"),
        (prd(), r"no stories"),
        (prd(*STORIES)[:-9], r"not valid JSON"),
        ("[" * 5000, r"nested more than"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, cause):
    with pytest.raises(PlanError, match=cause):
        read(tmp_path, text)


def test_what_a_feature_says_goes_to_its_stories(tmp_path):
    plan = read(tmp_path, json.dumps({"features": [{"name": "Sums", "description": "In cents", "stories": STORIES}]}))
    assert (plan.context, plan.phases[0].title) == ("In cents\n\nname: Sums", "Sums")


def test_progress_txt_never_overrides_passes(tmp_path):
    plan = read(tmp_path, prd(*STORIES), **{"progress.txt": "B | done | then | an older plan\n"})
    assert (plan.task("B").status, plan.files) == ("pending", (plan.path,))
    head = "# Format: <storyId> | <status>\n"
    with pytest.raises(PlanError, match=r'progress.txt:2: B is done here, but not by its "passes"'):
        read(tmp_path, prd(*STORIES), **{"progress.txt": f"{head}B | done\n"})
    plan = read(tmp_path, prd(*STORIES), **{"progress.txt": f"{head}A | done\n"})
    assert mark_plan(plan, {"A": Mark("failed"), "B": Mark("done")}) == {"A": "failed", "B": "done"}
