import json

import pytest

from epcv.change.state import LogEntry, PhaseRecord, TaskRecord
from epcv.errors import PlanError
from epcv.formats.base import Mark
from epcv.formats.progress import write_progress
from epcv.formats.registry import has_plan, mark_plan, read_plan
from tests.formats.samples import prd_files, state, task_file, write

HEAD = "| Task | Title | Status | Inspector Notes |\n|---|---|---|---|\n"
FOUR = {f"03-tasks-0{number}-x.md": task_file(number) for number in range(1, 5)}


@pytest.mark.parametrize(
    ("line", "ids"),
    [
        ("None (can run in parallel with Tasks 1-2)", ""),
        ("Task 2 (b=31, b=32 fixed; see Task 3)", "02"),
        ("Tasks 1, 2 and 4", "01 02 04"),
        ("Task 1 – Task 3", "01 02 03"),
        ("Task 1 — needs its 3 tables", "01"),
        ("Task 1; can run in parallel with Task 2", "01"),
        ("04, 03", "04 03"),
        ("All previous tasks (1-2)", "01 02"),
        ("All", "01 02 03 04"),
        ("[Task 2](03-tasks-02-x.md)", "02"),
        ("`03-tasks-02-x.md`", "02"),
        ("\n- Task 1\n- Task 3", "01 03"),
        ("Task 1,\nTask 3", "01 03"),
        ("Task 9", "9"),
        ("schema", "schema"),
    ],
)
def test_dependencies(tmp_path, line, ids):
    write(tmp_path, FOUR | {"03-tasks-05-x.md": task_file(5, line)})
    assert read_plan(tmp_path).task("05").depends_on == tuple(ids.split())


def test_a_task_file_gives_its_fields(tmp_path):
    text = """# Task 07 — Round totals

**Type**: Refactoring
**Risk**: High (money)

## Files to Modify
- `till/sum.py` (uses `till/tax.py`)
- Create: `tests/test_sum.py`, `Makefile`
- Nothing else

## Reference Files to Read
- `docs/money.md`

## Detailed Steps
1. Update `PROGRESS.md` to done.
2. Commit the transaction late.

## Acceptance Criteria
- [x] Totals round
  half to even
  - for refunds too
- [ ] Tests pass

## Proof
Run `this` by hand.
```sh
# a remark
till sum \\
  1 2
```
```text
3
```
"""
    rules = "# Read\n\n## Do not touch\n- `config/**` (live)\n- vendor/\n- The public API\n"
    write(tmp_path, {"03-tasks-07-x.md": text, "03-tasks-00-READBEFORE.md": rules, "06-task-report-07.md": "# Task 7"})
    plan = read_plan(tmp_path)
    (task,) = plan.tasks
    assert (task.id, task.title, task.risk, task.commit_type) == ("07", "Round totals", "high", "refactor")
    assert task.files == ("till/sum.py", "tests/test_sum.py", "Makefile")
    assert task.criteria == ("Totals round half to even - for refunds too", "Tests pass")
    assert task.proof == ("till sum 1 2",)
    assert ["Leave this to epcv" in line for line in task.text.split("\n") if line[:2] in ("1.", "2.")] == [True, False]
    assert plan.do_not_touch == ("config/**", "vendor/")


@pytest.mark.parametrize(
    "changed",
    [
        "## INSPECTOR FEEDBACK (Latest)\n\n## What is Wrong\nMend it.\n\n---\n\n" + task_file(1),
        task_file(1).replace("**Dep", "## INSPECTOR FEEDBACK\n### Verdict\nMend it.\n\n**Dep"),
        "> ## 🔴 INSPECTOR FEEDBACK\n> Mend it.\n\n" + task_file(1),
        task_file(1, more="\n## Inspector Result\n- [ ] Mend it.\n").replace("[ ] works", "[x] works"),
    ],
)
def test_feedback_counts_only_for_an_incomplete_task_and_never_in_the_digest(tmp_path, changed):
    clean = read_plan(write(tmp_path, {"03-tasks-01-x.md": task_file(1)}))
    write(tmp_path, {"03-tasks-01-x.md": changed, "PROGRESS.md": f"{HEAD}| 1 | x | ✅ Done | |\n"})
    assert read_plan(tmp_path).tasks[0].feedback == ""
    write(tmp_path, {"PROGRESS.md": f"{HEAD}| 1 | x | 🔴 Incomplete | |\n"})
    assert "Mend it." in read_plan(tmp_path).tasks[0].feedback
    assert read_plan(tmp_path).digest() == clean.digest()


def test_other_columns_words_and_decoy_tables(tmp_path):
    progress = """| # | TASK | status | Depends On |
|--|--|--|--|
| 1 | One `a|b` | ✅ | None |

| **2** | Two | ⛔ Blocked (smoke test) | Task 1 |
| 3 | Three | not started | All |

## Results

| # | Width | Status |
|--|--|--|
| 1 | 8 | ❌ |
| 9 | 16 | ✅ |
"""
    write(tmp_path, {"progress.md": progress, "03-tasks-04-x.md": task_file(4)})
    tasks = read_plan(tmp_path).tasks
    assert [(task.id, task.status) for task in tasks] == [
        ("1", "done"),
        ("2", "blocked"),
        ("3", "pending"),
        ("04", "pending"),
    ]
    assert (tasks[0].title, tasks[0].text, tasks[2].depends_on) == ("One `a|b`", "", ("1", "2"))


def test_a_check_list_can_be_the_tracker(tmp_path):
    write(tmp_path, FOUR | {"PROGRESS.md": "- [x] Task 1: One\n- [ ] Task 2: Two\n"})
    assert mark_plan(read_plan(tmp_path), {"03": Mark("done")}) == {"03": "done"}
    assert [task.status for task in read_plan(tmp_path).tasks] == ["done", "pending", "done", "pending"]


def test_front_matter_and_its_state_file(tmp_path):
    front = '---\nid: "02"\nphase: 2\ndepends_on: ["01"]\nfiles: ["a.py"]\n---\n\n# Task 02 — Two\n'
    kept = {"phases": [{"n": 2, "name": "Pages"}], "tasks": [{"id": "01", "phase": 2, "status": "completed"}]}
    write(tmp_path, {"03-tasks-02-x.md": front, ".ralph/state.json": json.dumps(kept)})
    plan = read_plan(tmp_path)
    assert (plan.task("02").depends_on, plan.task("02").files, plan.phases[0].title) == (("01",), ("a.py",), "Pages")
    write_progress(tmp_path, plan, state())
    assert mark_plan(plan, {"02": Mark("done")}) == {"02": "done"}
    assert json.loads((tmp_path / ".ralph/state.json").read_text())["tasks"][1]["status"] == "completed"
    assert read_plan(tmp_path).digest() == plan.digest()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"PROGRESS.md": f"{HEAD}| 01 | x | nearly | |\n"}, r"PROGRESS.md:3: cannot tell the status"),
        ({"PROGRESS.md": f"{HEAD}| 01 | x | ⬜ Completed | |\n"}, r"PROGRESS.md:3: cannot tell the status"),
        ({"PROGRESS.md": f"{HEAD}| 01 | x | Done | |\n| 1 | x | Todo | |\n"}, r"PROGRESS.md:4: .* also on line 3"),
        ({"PROGRESS.md": f"{HEAD}| | x | Done | |\n"}, r"PROGRESS.md:3: .* no task number"),
        ({"PROGRESS.md": "| 01 | x | Done |\n"}, r"PROGRESS.md:1: this row is in no table"),
        ({"PROGRESS.md": "<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n"}, r"PROGRESS.md:1: a merge conflict"),
        ({"03-tasks-1-copy.md": task_file(1)}, r"is also task"),
        ({"03-tasks-new.md": "## Acceptance Criteria\n- x\n"}, r"03-tasks-new.md:1: this task has no number"),
        ({"03-tasks-05-x.md": task_file(5, more="## Proof\n```sh\ntrue\n")}, r"x.md:9: .* never closed"),
        ({"03-tasks-05-x.md": task_file(5, more="## Proof\n```python\n1\n```\n")}, r"x.md:10: .* not marked as shell"),
        ({"03-tasks-05-x.md": task_file(5, "Task 1\n**Depends on**: Task 2")}, r"x.md:4: .* given twice"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, files, cause):
    write(tmp_path, FOUR | files)
    assert has_plan(tmp_path)
    with pytest.raises(PlanError, match=cause):
        read_plan(tmp_path)


@pytest.mark.parametrize("phase", ["", "\n**Phase**: Phase 2 — Core | *all*"])
def test_a_new_progress_file_changes_neither_the_digest_nor_itself(tmp_path, phase):
    write(tmp_path, FOUR | {"03-tasks-03-x.md": task_file(3, f"None{phase}")})
    plan = read_plan(tmp_path)
    known = state(tasks={"01": TaskRecord(status="failed", reason="a | b")}, log=[LogEntry(action="Began")] * 2)
    write_progress(tmp_path, plan, known)
    written = (tmp_path / "PROGRESS.md").stat().st_ino, (tmp_path / "PROGRESS.md").read_text()
    assert "| 01 | Café 1 | 🔴 Incomplete | epcv: a \\| b |" in written[1]
    assert [task.phase for task in plan.tasks] == ([1, 1, 2, 2] if phase else [1] * 4)
    assert read_plan(tmp_path).digest() == plan.digest()
    write_progress(tmp_path, read_plan(tmp_path), known)
    assert ((tmp_path / "PROGRESS.md").stat().st_ino, (tmp_path / "PROGRESS.md").read_text()) == written


def test_an_existing_progress_file_keeps_what_others_wrote(tmp_path):
    before = f"""# Till

**Current Phase**: Phase 1
**Owner**: the till team

### Phase 1: Base

{HEAD}| 01 | One | ⬜ Not Started | mind the tax |

**Phase Status**: ⬜ Not Started

## Completion Summary

- **Total Tasks**: 1
- **Completed**: 0

## Phase Validation

| Phase | Validated By | Date | Status |
|---|---|---|---|
| Phase 1 | (pending) | (pending) | Not Started |

## Change Log

| Date | Task | Action | Agent | Details |
|---|---|---|---|---|
| 2029-01-01 | - | Made | Someone | |
"""
    files = {"03-tasks-01-x.md": task_file(1), "03-tasks-02-x.md": task_file(2, "None\n**Phase**: 2: More")}
    write(tmp_path, files | {"PROGRESS.md": before})
    plan = read_plan(tmp_path)
    known = state(
        tasks={"01": TaskRecord(status="done")},
        phases={1: PhaseRecord(status="passed", validated_by="inspector", validated="2030-01-03T00:00:00Z")},
        log=[LogEntry(time="2030-01-03T00:00:00Z", task="01", action="Completed")],
    )
    for _ in range(2):
        write_progress(tmp_path, plan, known)
    assert read_plan(tmp_path).task("01").status == "pending"
    for note in ("first", "second"):
        mark_plan(plan, {"01": Mark("done", note)})
    after = (tmp_path / "PROGRESS.md").read_text().split("\n")
    assert [line for line in after if line not in before.split("\n")] == [
        "**Current Phase**: Phase 2",
        "| 01 | One | ✅ Completed | mind the tax epcv: second |",
        "**Phase Status**: ✅ Completed",
        "### Phase 2: More",
        "| 02 | Café 2 | ⬜ Not Started | |",
        "- **Total Tasks**: 2",
        "- **Completed**: 1",
        "| Phase 1 | inspector | 2030-01-03 | Completed |",
        "| Phase 2 | (pending) | (pending) | Not Started |",
        "| 2030-01-03 | 01 | Completed | epcv | |",
    ]
    assert {"**Owner**: the till team", "| 2029-01-01 | - | Made | Someone | |"} < set(after)
    assert read_plan(tmp_path).digest() == plan.digest()


def test_the_copy_kept_for_another_format_is_no_plan(tmp_path):
    plan = read_plan(write(tmp_path, prd_files([True], "a")))
    write_progress(tmp_path / "change", plan, state())
    assert "| US-1 | Café US-1 | ✅ Completed |" in (tmp_path / "change/PROGRESS.md").read_text()
    assert not has_plan(tmp_path / "change")
    with pytest.raises(PlanError, match=r"only shows the progress of prd\.json"):
        read_plan(tmp_path / "change")


def test_a_task_table_is_not_taken_for_the_phases_validation(tmp_path):
    table = "| Phase | Task | Title | Status | Validated By |\n|---|---|---|---|---|\n| Phase 1 | 01 | A | {} | |\n"
    write(tmp_path, {"03-tasks-01-x.md": task_file(1), "PROGRESS.md": table.format("⬜ Not Started")})
    write_progress(tmp_path, read_plan(tmp_path), state(tasks={"01": TaskRecord(status="done")}), {"01": Mark("done")})
    assert (tmp_path / "PROGRESS.md").read_text() == table.format("✅ Completed")
