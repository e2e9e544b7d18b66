"""Kiro's and OpenSpec's tasks.md, and plain checklists."""

import pytest

from epcv.errors import PlanError
from epcv.formats.base import Mark
from epcv.formats.registry import mark_plan, read_plan
from tests.formats.samples import prd_files, write

KIRO = """# Implementation Plan

- [x] 1. Set up
  - Make the folders
- [x] 2. Totals
  - Work in cents
  - [x] 2.1 Sum
    - _Requirements: 1.1, 3.2_
  - [ ] 2.2 Tax
    - [ ] Round it
  - [ ]* 2.3 Test the tax
- [ ] 3. Receipt (depends on 2)
"""


def statuses(path):
    return {task.id: task.status for task in read_plan(path).tasks}


@pytest.mark.parametrize(
    "text",
    [KIRO, KIRO.replace("\n  - [", "\n- ["), KIRO.replace("]*", "]\\*"), KIRO.replace("] 2.2 Tax", "] **2.2.** Tax")],
    ids=["indented", "flat", "escaped", "bold"],
)
def test_a_group_is_no_task_and_is_ticked_with_its_tasks(tmp_path, text):
    path = write(tmp_path, {"tasks.md": text})
    plan = read_plan(path)
    assert statuses(path) == {"1": "done", "2.1": "done", "2.2": "pending", "2.3": "skipped", "3": "pending"}
    assert (plan.task("2.2").title, plan.ignored) == ("Tax", ())
    assert "Work in cents" in plan.task("2.2").text
    assert [task.depends_on for task in plan.tasks] == [(), (), (), (), ("2.1", "2.2", "2.3")]

    mark_plan(plan, {"2.2": Mark("failed")})
    assert path.read_text() == text.replace("[x] 2. ", "[ ] 2. ")
    assert mark_plan(plan, {"2.2": Mark("done"), "2.3": Mark("pending")}) == {"2.2": "done", "2.3": "skipped"}
    assert path.read_text() == text.replace("[ ]", "[x]", 2)


def test_a_box_with_steps_and_only_optional_tests_is_a_task(tmp_path):
    path = write(
        tmp_path, {"tasks.md": "- [ ] 1. Sum\n  - Add sum.py\n  - [ ]* 1.1 Test it\n- [ ]* 2. Docs\n  - [ ] 2.1 a\n"}
    )
    assert statuses(path) == {"1": "pending", "1.1": "skipped", "2.1": "skipped"}


def test_an_open_box_keeps_its_ticked_task_open_and_is_ticked_with_it(tmp_path):
    text = "- [x] T001 Sum\n  - [ ] Round\n  - [ ] ~~Print~~\n- [x] T002 Tax\n  - [x] Round\n"
    plan = read_plan(write(tmp_path, {"tasks.md": text}))
    assert statuses(plan.path) == {"T001": "pending", "T002": "done"}
    mark_plan(plan, {"T001": Mark("done")})
    assert plan.path.read_text() == text.replace("[ ] Round", "[x] Round")


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("## 1. Notes\n- [ ] 1.1 a\n## 2. Validation\n- [ ] 2.1 b\n- [ ] c\n- [ ] 2.10 d\n", "1.1 2.1 2.1+1 2.10"),
        ("- [ ] 1 Totals\n  - [ ] 1.1 Sums\n    - [ ] 1.1.1 a\n    - [ ] 1.1.2 b\n", "1.1.1 1.1.2"),
        ("- [ ] Totals\n  - [ ] T001 a\n- [ ] T002 Tax\n  - [ ] T002a b\n  - [ ] T002.1 c\n", "T001 T002a T002.1"),
        ("- [ ] 1.1 a\n  - [ ] 1. first\n- [ ] 1.2 b\n  - [ ] 1. first\n", "1.1 1.2"),
        ("## A\n- [ ] 1. a\n- [ ] 2. b\n## B\n- [ ] 1. c\n", "1 2 3"),
        ("- [ ] Add a form\n- [ ] 1.5 GB files upload\n- [ ] 404 page\n", "1 2 3"),
        ("- [ ] 1. ~~Totals~~\n  - [ ] 1.1 a\n- [ ] 2. b\n", "2"),
        ("## Backlog\n- [ ] a\n## Out of scope\n- [ ] b\n", "1"),
        ("## Checklist\n- [ ] a\n- [ ] b\n", "1 2"),
    ],
)
def test_ids_are_spelled_as_in_the_file(tmp_path, text, ids):
    assert list(statuses(write(tmp_path, {"fix_plan.md": text}))) == ids.split()


def test_a_number_that_is_used_twice_is_refused(tmp_path):
    with pytest.raises(PlanError, match=r":2: task 1\.1 is also on line 1"):
        read_plan(write(tmp_path, {"tasks.md": "- [ ] 1.1 a\n- [ ] 1.1 b\n"}))


@pytest.mark.parametrize(
    ("words", "needed"),
    [
        ("(depends on 1.1 and 1.3)", "1.1 1.3"),
        ("\n  - _Depends: 1.1-1.3_", "1.1 1.2 1.3"),
        ("(after task 1.2)", "1.2"),
        ("(depends on 9.9)", "9.9"),
        ("depends on 2 servers, and requires 3.11", ""),
    ],
)
def test_dependencies_on_numbers(tmp_path, words, needed):
    text = f"- [ ] 1.1 a\n- [ ] 1.2 b\n- [ ] 1.3 c\n- [ ] 1.4 d {words}\n"
    assert read_plan(write(tmp_path, {"tasks.md": text})).task("1.4").depends_on == tuple(needed.split())


def test_the_documents_beside_a_plan_go_to_the_coder(tmp_path):
    names = ["proposal.md", "requirements.md", "design.md", "specs/till/spec.md"]
    plan = read_plan(write(tmp_path, {"tasks.md": KIRO} | {name: f"- [ ] Words of {name}" for name in names}))
    assert all(f"Words of {name}" in plan.context for name in names)
    assert set(plan.files) == {tmp_path / name for name in ["tasks.md", *names]}
    assert read_plan(tmp_path).path == plan.path
    with pytest.raises(PlanError, match="holds no plan"):
        read_plan(tmp_path / "design.md")


def test_a_saved_plan_gives_its_prose_and_leaves_the_projects_documents_to_its_tasks(tmp_path):
    text = "# Till\nWhy.\n## Steps\n- [ ] Sum\n## Risks\nRounding.\n"
    files = {"calm-otter.md": text, "specs/till.md": "In cents."} | prd_files([False], "a")
    plan = read_plan(write(tmp_path, files))
    assert all(words in plan.context for words in ("Why.", "Rounding.", "In cents.")) and "Sum" not in plan.context
    assert plan.files == (plan.path,) and plan.capabilities.may_be_request


def test_task_headings_need_no_boxes(tmp_path):
    path = write(tmp_path, {"till.md": "## Task 1: Sum\nAdd them.\n## Task 2: Tax\nAdd it.\n"})
    assert statuses(path) == {"1": "pending", "2": "pending"}


@pytest.mark.parametrize("name", ["my plan.md", "tasks.md"])
@pytest.mark.parametrize("end", ["", "## Acceptance criteria\n- [ ] It sums\n"])
def test_prose_is_refused_with_the_command_that_takes_it(tmp_path, monkeypatch, name, end):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PlanError, match=f"epcv plan '?{name}'?$"):
        read_plan(write(tmp_path, {name: f"# Till\n\n1. Add a sum.\n2. Add the tax.\n{end}"}))
