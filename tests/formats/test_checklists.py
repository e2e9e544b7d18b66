"""spec-kit and ralphex."""

import pytest

from epcv.errors import PlanError
from epcv.formats.base import Mark
from epcv.formats.failing_tests import wants_failing_test
from epcv.formats.registry import mark_plan, read_plan
from tests.formats.samples import write

TASKS = """---
description: till
---
# Tasks: Till

## Phase 3.1: Setup
- [X] T001 Make the project
[#] T002 - Pick a database
- [skipped] T003 Benchmark

## Phase 3.2: Totals
**Goal**: sum a basket

### Tests for User Story 1
- [ ] T004 [P] [US1] Contract test for sums
- [ ] T005 [P] [US1] Contract test for tax

### Implementation for User Story 1
- [ ] **T006** Sum (depends on T002, T003)
  - [ ] in cents
  - [ ] T007 Tax [Depends: T004-T006]
- [ ] Round
- [ ] T008 [P] Unit tests for rounding

## Dependencies
### Phase Dependencies
- T001 blocks T008
- T008 before T001

## Validation Checklist
- [ ] Every contract has a test
- [ ] T001 is small

## Notes
- [P] tasks = different files
"""


@pytest.mark.parametrize("text", [TASKS, f"````markdown\n{TASKS}````\n"])
def test_spec_kit_order_dependencies_and_failing_tests(tmp_path, text):
    plan = read_plan(write(tmp_path, {"tasks.md": text, "spec.md": "The spec", "plan.md": "The design"}))
    assert [(task.id, task.phase, task.after, task.depends_on, task.test_first) for task in plan.tasks] == [
        ("T001", 1, (), (), False),
        ("T002", 1, ("T001",), (), False),
        ("T004", 2, ("T002",), (), True),
        ("T005", 2, ("T002",), (), True),
        ("T006", 2, ("T004", "T005"), ("T002",), False),
        ("T007", 2, ("T006",), ("T004", "T005", "T006"), False),
        ("T007+1", 2, ("T007",), (), False),
        ("T008", 2, ("T007+1",), ("T001",), False),
    ]
    assert (plan.specification, plan.design, plan.task("T004").title) == (
        "The spec",
        "The design",
        "Contract test for sums",
    )
    assert "in cents" in plan.task("T006").criteria[0] and "sum a basket" in plan.task("T006").text
    assert plan.context.endswith("# Tasks: Till\n\nThe spec\n\nThe design")
    mark_plan(plan, {"T002": Mark("done")})
    assert plan.path.read_text() == text.replace("[#]", "[X]")


def test_spec_kit_without_ids(tmp_path):
    plan = read_plan(write(tmp_path, {"tasks.md": "### [API] Routes\n- [x] One\n  - [x] part\n- [ ] Two\n- [a](b)\n"}))
    assert [(task.id, task.title, task.status) for task in plan.tasks] == [
        ("1", "One", "done"),
        ("2", "Two", "pending"),
    ]


def test_ralphex_tasks(tmp_path):
    text = """# Plan: Till

### Task 1: Sum [HIGH]
**Files:**
- Modify: `till/sum.py`

- [X] add
  - [ ] carry
- [ ] Mark completed.

### Iteration 2a: No boxes
Just do it.

### Task summary: none
## After
- [ ] ship
"""
    plan = read_plan(write(tmp_path, {"till.md": text}))
    first, second = plan.tasks
    assert (first.status, first.files, first.criteria) == ("pending", ("till/sum.py",), ("add", "carry"))
    assert (second.id, second.after, second.criteria) == ("2a", ("1",), (second.text,))
    mark_plan(plan, {"1": Mark("failed"), "2a": Mark("done")})
    assert [task.status for task in read_plan(plan.path).tasks] == ["pending", "done"]
    assert read_plan(plan.path).digest() == plan.digest()
    mark_plan(plan, {"2a": Mark("pending")})
    assert plan.path.read_text() == text


def test_ralphex_numbered_headings(tmp_path):
    plan = read_plan(
        write(tmp_path, {"a.md": "## Context\n### 1. Why\n## Tasks\n### 1. Sum\n- [x] a\n### 2. Tax\n- [ ] b\n"})
    )
    assert [(task.title, task.status) for task in plan.tasks] == [("Sum", "done"), ("Tax", "pending")]


@pytest.mark.parametrize(
    ("section", "checks"),
    [
        (
            "- `make test`\n- `make lint` (style)\n- Smoke in `npm run dev`\n- `npm start` - check manually",
            ("make test", "make lint"),
        ),
        ("```bash\n# unit\nmake test\nmake lint\n```", ("make test", "make lint")),
        ("```\ncd web\nnpm test\n```", ("set -e\ncd web\nnpm test",)),
        ("```sh\ncd ~/till\nmake test\n```", ()),
    ],
)
def test_ralphex_validation_commands(tmp_path, section, checks):
    text = f"## Validation Commands\n{section}\n\n### Task 1: Sum\n- [ ] a\n- `not a check`\n"
    assert read_plan(write(tmp_path, {"till.md": text})).checks == checks


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- [ ] T001 a\n- [x] T001 b\n", r":2: task T001 is also on line 1"),
        ("## Phase 1\n- [ ] T001 a\n- T002 Add b\n", r":3: T002 has no check box"),
        ("| T001 | a |\n", r":1: no task has a check box"),
        ("- [ ] T001 a\n- [maybe] T002 b\n", r":2: cannot tell whether \[maybe\]"),
        ("- [ ] T001 a\n\n\u200b- [ ] T002 b\n", r":3: .* invisible"),
        ("- [ ] T001 a\n```sh\nx\n- [ ] T002 b\n```sh\ny\n```\n", r":2: .* hides the task on line 4"),
        ("### Task 1: a\n- [ ] a\n### Task 01: b\n- [ ] b\n", r":3: task 01 is also on line 1"),
        ("### Task 1: a\n- [ ] a\n     ### Task 2: b\n- [ ] b\n", r":3: .* indented"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, cause):
    with pytest.raises(PlanError, match=cause):
        read_plan(write(tmp_path, {"tasks.md": text}))


@pytest.mark.parametrize(
    ("title", "criteria", "wanted"),
    [
        ("Write failing tests for refunds", [], True),
        ("Contract test for POST /sum (must fail)", [], True),
        ("Add refund tests", ["The new tests fail until refunds exist", "Existing tests pass"], True),
        ("Add tests for failing payments", [], False),
        ("Test that login must fail with a wrong password", [], False),
        ("Fix the failing tests", [], False),
        ("Write a failing test, then fix the bug", [], False),
        ("Add a helper with tests", ["new tests must FAIL (red phase)", "implement the helper"], False),
    ],
)
def test_a_task_whose_purpose_is_a_failing_test(title, criteria, wanted):
    assert wants_failing_test(title, criteria) is wanted


def titles(plan):
    return [(task.id, task.title) for task in plan.tasks]


@pytest.mark.parametrize(
    "heading", ["### Task 2 Tax", "### Task 2) Tax", "**Task 2: Tax**", "**Task 2:** Tax", "##### Task 2: Tax"]
)
@pytest.mark.parametrize("above", ["", "## Front\n"])
def test_ralphex_headings_as_people_write_them(tmp_path, above, heading):
    first = "**Task 2: Tax** comes last.\n### Task 1: Sum\n- [ ] a\n#### Task 1 tests\n- [ ] b\n**Task 1.1**\n- [ ] c\n"
    plan = read_plan(write(tmp_path, {"till.md": f"{first}{above}{heading}\n- [ ] d\n"}))
    assert titles(plan) == [("1", "Sum"), ("2", "Tax")]
    assert [task.criteria for task in plan.tasks] == [("a", "b", "c"), ("d",)]


@pytest.mark.parametrize("mark", "~/-?")
def test_a_ralphex_box_with_another_mark_is_open(tmp_path, mark):
    text = f"### Task 1: Sum\n- [x] a\n- [{mark}] b\n- [-] ~~dropped~~\n- [1] a source\n"
    plan = read_plan(write(tmp_path, {"till.md": text}))
    assert (plan.tasks[0].status, plan.tasks[0].criteria) == ("pending", ("a", "b"))
    mark_plan(plan, {"1": Mark("done")})
    assert plan.path.read_text() == text.replace(f"[{mark}] b", "[x] b")
    assert read_plan(plan.path).digest() == plan.digest()


@pytest.mark.parametrize("heading", ["### Future ideas (not now)", "#### Out of scope", "### Post-Completion"])
def test_deferred_boxes_are_not_ticked_with_a_ralphex_task(tmp_path, heading):
    text = f"### Task 1: Sum\n- [ ] a\n### Deferred loading\n- [ ] b\n\n{heading}\n- [ ] rewrite\n"
    plan = read_plan(write(tmp_path, {"till.md": text}))
    mark_plan(plan, {"1": Mark("done")})
    assert plan.path.read_text() == text.replace("[ ]", "[x]", 2)
    assert (read_plan(plan.path).tasks[0].status, plan.tasks[0].criteria) == ("done", ("a", "b"))


def test_spec_kit_tasks_added_without_an_id(tmp_path):
    text = """## Phase 1: Setup
- [x] T001 Sum

**Checkpoint**: all of these hold
- [ ] It sums

### Added after review
- [ ] Mend the total
  - [ ] in cents
## Bug fixes
**Checkpoint**: none is left

- [ ] BUG-1 Mend the tax
## Search criteria
- [ ] By date
## Success Criteria
- [ ] Fast
## Future work
- [ ] Rewrite
## Notes
- [ ] Ask Ann
"""
    plan = read_plan(write(tmp_path, {"tasks.md": text}))
    assert titles(plan)[1:] == [("T001+1", "Mend the total"), ("T001+2", "BUG-1 Mend the tax"), ("T001+3", "By date")]
    mark_plan(plan, {"T001+2": Mark("done")})
    assert plan.path.read_text() == text.replace("[ ] BUG", "[x] BUG")


def test_spec_kit_topics_that_sound_like_checks(tmp_path):
    work = ["Search criteria", "Checkpoint saving", "Input validation notes", "Checklist widget", "Done"]
    checks = ["Acceptance Criteria", "Launch checklist", "Definition of Done", "Checkpoint 1: it runs"]
    text = "".join(f"## {name}\n- [ ] {name}\n" for name in [*checks, *work])
    assert [task.title for task in read_plan(write(tmp_path, {"tasks.md": text})).tasks] == work


@pytest.mark.parametrize(
    ("line", "listed"),
    [
        ("[ ] ~~T002 Drop the table~~ as agreed", False),
        ("[ ] T002 [P] ~~Drop the table~~ (not needed)", False),
        ("[ ] T002 Drop the table [cancelled]", False),
        ("[ ] T002 [US1] [SKIPPED] Drop the table", False),
        ("[ ] ~~Drop the table~~", False),
        ("[x] ~~T002 Drop the table~~", True),
        ("[ ] T002 ~~Drop~~ Rename the table", True),
        ("[ ] T002 Show a [cancelled] badge", True),
        ("[ ] T002 Add the state `[cancelled]`", True),
    ],
)
def test_a_struck_spec_kit_task_is_not_listed(tmp_path, line, listed):
    plan = read_plan(write(tmp_path, {"tasks.md": f"- [ ] T001 a\n- {line}\n  - [ ] part\n- [ ] T003 c\n"}))
    assert [task.id for task in plan.tasks] == (["T001", "T002", "T003"] if listed else ["T001", "T003"])
