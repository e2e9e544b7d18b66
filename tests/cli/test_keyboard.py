"""Every gate, answered in a pseudo-terminal."""

import pytest

from tests.cli.stories import HOSTILE, REQUEST, asking, explored, outlined_plan, roles, row
from tests.support.project import FOLDER, miss, plan_reply

pytestmark = pytest.mark.flows


def test_a_two_phase_change_goes_through_the_interview_and_every_gate(project, terminal):
    questions = [
        {"question": "Which rounding?", "suggested": "Half to even", "choices": ["Half to even", "Half up"]},
        {"question": "Which currency?", "suggested": "Euro"},
    ]
    follow_up = [{"question": "Store it as cents?", "suggested": "Yes"}]
    final = explored("moderate", specification={"overview": "Show <rate> in __init__.py."})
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
    shown = screen.answer("Answer [Half to even]: ", "2")
    assert "2) Half up" in shown and shown.count("Which rounding?") == 1 and "Which currency?" not in shown
    assert shown.index("The shop has no rates.") < shown.index("Which rounding?")
    screen.answer("Answer [Euro]: ", "")
    screen.answer("Answer [Yes]: ", "No, as decimals")

    shown = screen.answer("Direction gate: ", "a smaller change, please")
    assert "Show <rate> in __init__.py." in shown and "01-specification.jira.txt" in shown
    assert "type `approve` in full" in screen.answer("Direction gate: ", "")
    screen.answer("Direction gate: ", "complex")
    screen.answer("Direction gate: ", "a")

    shown = screen.answer("Plan gate: ", "r")
    assert HOSTILE.replace("\x1b[2J", "") in shown and "test -f shop/rate01.py" in shown
    screen.answer("Note: ", "Make it two phases")
    shown = screen.answer("Plan gate: ", "a")
    assert "Phase 2 is only an outline" in shown and "test -f" not in shown.partition("Revision 1: what changed")[0]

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


def test_a_question_at_the_prompt_changes_nothing_and_an_interview_can_be_redirected(project, terminal):
    answer = {"reply": {"summary": "Only [bold]billing calls it."}, "run": "echo edited >> shop/prices.py"}
    project.script({"explorer": [asking("Which rate?"), answer, explored(), answer]})
    screen = terminal("run", *REQUEST)
    screen.answer("Answer [Usual: Which rate?]: ", "? Who calls total?")
    assert "Only [bold]billing calls it." in screen.answer("Answer [Usual: Which rate?]: ", "/revise Only the VAT")
    screen.answer("Direction gate: ", "?")
    before = project.read(f"{FOLDER}/01-specification.md")
    screen.answer("Your question: ", "And now?")
    assert "billing calls it." in screen.answer("Direction gate: ", "x")
    screen.ends(1)
    prompts = [call["prompt"] for call in project.calls("explorer")]
    assert "Who calls total?" in prompts[1] and "Only the VAT" in prompts[2] and "And now?" in prompts[3]
    assert project.read(f"{FOLDER}/01-specification.md") == before and "edited" not in project.read("shop/prices.py")


def test_a_blocked_task_asks_and_a_corrected_proof_needs_no_coder(project, terminal):
    project.write_plan(1)
    file = f"{FOLDER}/03-tasks-01-rate.md"
    project.write(file, project.read(file) + "\n## Proof\n\n```sh\ntest -f shop/rate1.py\n```\n")
    project.commit_all()
    project.script({"coder": [{"reply": {"status": "blocked", "summary": "The proof names the wrong file."}}]})
    screen = terminal("run", FOLDER)
    screen.child.expect_exact("The proof names the wrong file.")
    screen.child.expect_exact("Task 01 is blocked. What now?")
    project.write(file, project.read(file).replace("rate1.py", "rate01.py"))
    screen.answer("Escalation gate: ", "a")
    assert "New or edited: task 01" in screen.ends(0)
    assert roles(project) == ["coder", "verifier", "inspector"]
    project.assert_only("01")
