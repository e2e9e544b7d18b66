"""What is sent back to the planner before a person sees a plan."""

from dataclasses import replace

import pytest

from epcv.change.plan import Task
from epcv.change.plan_review import PlanReview, requirements_left
from epcv.change.replies import PlannerReply, Requirement
from epcv.formats.drafting import write_plan
from epcv.formats.registry import read_plan
from tests.support.project import plan_reply

REVIEW = PlanReview(kept=(), phase=1, protected=["deploy/**"], requirements={}, outlines_allowed=False)
LATER = {"number": 2, "title": "Later", "outline": "The rest.", "covers": ["R2"]}
NEEDS = {name: Requirement(text=f"Need {name}") for name in ("R1", "R2", "R3")}


def planned(*tasks, **fields):
    return PlannerReply.model_validate(plan_reply(*tasks, **fields)["reply"])


def test_a_sound_plan_has_no_faults():
    assert REVIEW.faults(planned("01", "02", depends_on={"02": ["1"]}, files={"01": ["./deployment.py"]})) == []


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"depends_on": {"01": ["02"], "02": ["01"]}}, "cycle"),
        ({"depends_on": {"01": ["01"]}}, "cycle"),
        ({"depends_on": {"01": ["07"]}}, "unknown dependency: task 07"),
        ({"depends_on": {"01": ["02"]}, "phase": {"02": 2}}, "later phase"),
        ({"acceptance": {"02": [" "]}}, "02 has no acceptance criteria"),
        ({"id": {"02": "1"}}, "is taken"),
        ({"proof": {"01": ["a\nb"]}}, "not one line"),
        ({"reply": {"phases": [LATER]}}, "Phase 2 has no tasks"),
        ({"reply": {"do_not_touch": ["shop/rate01.py"]}}, "do-not-touch"),
        ({"reply": {"do_not_touch": ["shop/\\"]}}, ".gitignore syntax"),
        ({"reply": {"do_not_touch": ["!deploy/**"]}, "files": {"01": ["deploy/live.ini"]}}, "protected"),
        *(({"files": {"01": [path]}}, "outside") for path in ("../x", "/etc/x", "~/x", "C:\\x", "a/.git/config")),
        *(({"files": {"01": [path]}}, "protected") for path in ("deploy/a", "././deploy/a", "deploy\\a")),
    ],
)
def test_a_fault_is_named(fields, fault):
    assert fault in " ".join(REVIEW.faults(planned("01", "02", **fields)))


def test_each_requirement_needs_a_task_or_an_outline():
    needs = NEEDS | {"R1": Requirement(text="A command", user_facing=True)}
    review = replace(REVIEW, requirements=needs, outlines_allowed=True)
    unproved, uncovered = review.faults(planned("01", covers={"01": ["r1"]}, reply={"phases": [LATER]}))
    assert "R1 is user-facing" in unproved and "No task covers requirement R3" in uncovered


def test_a_later_part_must_cover_what_was_left_to_it(tmp_path):
    phases = [LATER, LATER | {"number": 3, "covers": ["R3"]}]
    write_plan(tmp_path, "Rates", planned("01", covers={"01": ["R1"]}, reply={"phases": phases}))
    plan = read_plan(tmp_path)
    assert list(requirements_left(NEEDS, plan, kept=["01"], phase=2)) == ["R2"]
    assert list(requirements_left(NEEDS, plan, kept=[], phase=1)) == ["R1"]


def test_tasks_for_the_later_phases_of_a_complex_change_become_outlines(tmp_path):
    review = replace(REVIEW, requirements={"R2": NEEDS["R2"]}, outlines_allowed=True)
    reply = planned("01", "02", "03", phase={"02": 2, "03": 2}, covers={"03": ["R2"]})
    assert review.faults(reply) == []
    write_plan(tmp_path, "Rates", review.tidy(reply))
    plan = read_plan(tmp_path)
    assert [task.id for task in plan.tasks] == ["01"] and "Add shop.rate03.PERCENT." in plan.phases[1].outline
    assert list(requirements_left(NEEDS, plan, kept=["01"], phase=2)) == ["R2"]


def test_an_outline_is_filled_and_an_amendment_keeps_to_its_phase():
    review = replace(REVIEW, kept=[Task("01", "One")], phase=2)
    reply = planned("02", phase={"02": 3})
    assert "Phase 2 is the one to plan now" in replace(review, fills_outline=True).faults(reply)[0]
    assert replace(review, one_phase=True).tidy(reply).tasks[0].phase == 2
