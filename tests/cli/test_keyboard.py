"""Every gate, answered in a pseudo-terminal."""

import pytest

from tests.cli.stories import HOSTILE, REQUEST, explored, outlined_plan, roles, row
from tests.support.project import FOLDER, miss, plan_reply

pytestmark = pytest.mark.flows


def test_a_two_phase_change_goes_through_the_interview_and_every_gate(project, terminal):
    questions = [
        {"question": "Which rounding?", "suggested": "Half to even", "choices": ["Half to even", "Half up"]},
        {"question": "Which currency?", "suggested": "Euro"},
    ]
    follow_up = [{"question": "Store it as cents?", "suggested": "Yes"}]
    final = explored("moderate", specification={"overview": "Show <rate> beside each price."})
    project.configure("fix_rounds = 1")
    project.script(
        {
            "explorer": [explored(questions=questions), explored(questions=follow_up), final],
            "planner": [
                plan_reply("01", title={"01": HOSTILE}, proof={"01": ["test -f shop/rate01.py"]}),
                outlined_plan(),
                plan_reply("02", depends_on={"02": ["01"]}),
            ],
            "coder 02": [miss("02"), miss("02"), {}],
        }
    )
    screen = terminal("run", *REQUEST, "--hitl")
    assert "2) Half up" in screen.answer("Answer [Half to even]: ", "2")
    screen.answer("Answer [Euro]: ", "")
    screen.answer("Interview gate: ", "a")
    screen.answer("Answer [Yes]: ", "No, as decimals")
    screen.answer("Interview gate: ", "approve")

    shown = screen.answer("Direction gate: ", "a smaller change, please")
    assert "Show <rate> beside each price." in shown and "01-specification.jira.txt" in shown
    assert "type `approve` in full" in screen.answer("Direction gate: ", "")
    screen.answer("Direction gate: ", "complex")
    screen.answer("Direction gate: ", "a")

    shown = screen.answer("Plan gate: ", "r")
    assert HOSTILE.replace("\x1b[2J", "") in shown and "test -f shop/rate01.py" in shown
    screen.answer("Note: ", "Make it two phases")
    shown = screen.answer("Plan gate: ", "a")
    assert "Phase 2 is only an outline" in shown and "test -f" not in shown

    shown = screen.answer("Phase gate: ", "r Name things in full")
    assert "Task Phase Round Time" in shown and "The parts fit." in shown
    assert "plan of 1 more task" in screen.answer("Plan gate: ", "a")
    assert "987654" in screen.answer("Escalation gate: ", "r The rate is two")
    screen.answer("Phase gate: ", "a")
    assert "is done" in screen.ends(0)

    project.assert_only("01", "02")
    assert roles(project)[-7:] == ["planner", "coder", "explorer", "coder", "coder", "verifier", "inspector"]
    first, second, third = (call["prompt"] for call in project.calls("planner"))
    assert all(text in first for text in ("Answer: Half up", "Answer: Euro", "No, as decimals", "change is complex"))
    assert "**Complexity**: complex" in first and "Make it two phases" in second
    assert "Name things in full" in third and "Add the second rate." in third
    assert all(text in project.calls("coder")[-1]["prompt"] for text in ("Name things in full", "The rate is two"))
    assert "No, as decimals" in project.read(f"{FOLDER}/01-interview.md")
    progress = project.read(f"{FOLDER}/PROGRESS.md")
    assert [row(progress, f"Phase {number}")[3::2] for number in (1, 2)] == [["Tester", "Completed"]] * 2
    assert "| Phase 1 gate: revise | Tester | Name things in full |" in progress


def test_an_escalation_can_plan_again_skip_and_stop(project, terminal):
    project.configure("fix_rounds = 0")
    project.write_plan(3)
    again = plan_reply("01", "02", "03", "04", title={"01": "Add rate 01 another way"})
    project.script({"planner": [again], "coder 01": [miss("01"), {}], "coder": [{"idle": True}]})
    screen = terminal("run", FOLDER)
    screen.answer("Escalation gate: ", "p Use a constant")
    screen.answer("Plan gate: ", "a")
    assert "Task 02 failed" in screen.answer("Escalation gate: ", "s Not needed")
    assert "Task 03 failed" in screen.answer("Escalation gate: ", "stop")
    screen.ends(1)

    tasks = project.tasks()
    assert [task["status"] for task in tasks.values()] == ["done", "skipped", "failed", "pending"]
    assert (tasks["01"]["title"], tasks["01"]["attempts"]) == ("Add rate 01 another way", 1)
    assert "Use a constant" in project.calls("planner")[0]["prompt"]
    assert "987654" not in project.calls("coder", "01")[1]["prompt"] and not project.calls("coder", "04")
    assert "987654" in project.git("show", "stash:shop/rate01.py")
    project.assert_only("01")
