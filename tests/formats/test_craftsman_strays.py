"""Craftsman folders that stray from the template: no task is dropped, and none reads as done in error."""

import pytest

from epcv.errors import PlanError
from epcv.formats.base import Mark
from epcv.formats.fields import status_of
from epcv.formats.registry import mark_plan, read_plan
from tests.formats.samples import task_file, write

HEAD = "| Task | Title | Status | Notes |\n|---|---|---|---|\n"
THREE = {f"03-tasks-0{number}-x.md": task_file(number) for number in (1, 2, 3)}


def statuses(folder):
    return {task.id: task.status for task in read_plan(folder).tasks}


@pytest.mark.parametrize(
    "row",
    [
        "| 01 | List open|closed tills | ⬜ Not Started | |",
        "| 01 | List open|closed | ⬜ Not Started | a|b |",
        "| 01 | Show pass|fail|done | ⬜ Not Started | |",
        "| 01 | Sum | ⬜ Not Started | done | or not |",
        "|01|Sum|⬜ Not Started|done|or not|",
    ],
)
def test_a_bar_in_a_row_does_not_move_its_status(tmp_path, row):
    progress = write(tmp_path, {"PROGRESS.md": f"{HEAD}{row}\n"})
    assert statuses(tmp_path) == {"01": "pending"}
    mark_plan(read_plan(tmp_path), {"01": Mark("done")})
    assert progress.read_text() == f"{HEAD}{row}\n".replace("⬜ Not Started", "✅ Completed")


@pytest.mark.parametrize(
    "row",
    [
        "| 01 | List open | closed | ⬜ Not Started | |",
        "|01|List open|closed|Not Started||",
        "| 01 | List open|closed | Not Started |",
        "| 01 | List open | closed | ⬜ Not Started |",
    ],
)
def test_a_row_with_two_possible_statuses_is_refused(tmp_path, row):
    with pytest.raises(PlanError, match=r"PROGRESS.md:3: a \| in this row"):
        read_plan(write(tmp_path, {"PROGRESS.md": f"{HEAD}{row}\n"}))


@pytest.mark.parametrize(
    "text",
    [
        *("Completed 2/5", "Done except tests", "⚠️ Complete (needs rework)", "⚠️ Done", "Done?", "~~Done~~"),
        *("✅ 80%", "✅ Done, but untested", "Complete the form", "Pass 1 of 3", "Done ❌"),
    ],
)
def test_a_qualified_done_cannot_be_told(text):
    assert status_of(text) is None


@pytest.mark.parametrize(
    "text",
    [
        *("**Done**", "Done ✅", "Completed 5/5", "Done 2/5/2030", "Completed (2030-01-02)", "Done (a1b2c3d)"),
        *(
            "✅ Completed (after rework)",
            "✅ Done, no rework needed",
            "✅ Merged into task 3",
            "Done by Ann",
            "✅ 100%",
        ),
    ],
)
def test_a_remark_leaves_a_task_done(text):
    assert status_of(text) == "done"


@pytest.mark.parametrize("heading", ["Wave 2: Input validation", "Audit log", "Order history"])
@pytest.mark.parametrize("first", ["Wave 1", "Log in"])
def test_a_task_table_counts_under_any_heading(tmp_path, first, heading):
    text = (
        f"## {first}\n{HEAD}| 01 | a | Done | |\n## {heading}\n{HEAD}| 02 | b | Skipped | |\n| 03 | c | Todo | |\n"
        f"## Status history\n{HEAD}| 01 | a | Failed | |\n"
        "## Benchmarks\n| # | Name | Status |\n|-|-|-|\n| 9 | x | ✅ |\n"
    )
    progress = write(tmp_path, {"PROGRESS.md": text} | THREE)
    assert statuses(tmp_path) == {"01": "done", "02": "skipped", "03": "pending"}
    mark_plan(read_plan(tmp_path), {"03": Mark("done")})
    assert progress.read_text() == text.replace("Todo", "✅ Completed")


@pytest.mark.parametrize(
    "name", ["03-task04-x.md", "03-tasks-04-x.md.txt", "06-tasks-04-x.md", "task-04-x.md", "3-tasks-04.markdown"]
)
def test_a_misnamed_task_file_is_a_task(tmp_path, name):
    others = ["03-tasks-01-x.md.txt", "03-tasks-07-x.md.bak", "06-task-02-report.md", "task-03-ideas.md"]
    write(tmp_path, THREE | dict.fromkeys([*others, "03-tasks-overview.md"], "# Notes\n") | {name: task_file(4)})
    assert list(statuses(tmp_path)) == ["01", "02", "03", "04"]


@pytest.mark.parametrize(
    ("name", "cause"), [("03-tasks-fix-typo.md", "has no number"), ("06-tasks-01-more.md", "is also task 01")]
)
def test_a_task_file_without_a_number_of_its_own_is_refused(tmp_path, name, cause):
    write(tmp_path, THREE | {name: "# Fix the typo\n\nIn the receipt.\n"})
    with pytest.raises(PlanError, match=rf"{name}:1: .*{cause}"):
        read_plan(tmp_path)


@pytest.mark.parametrize(
    ("line", "ids"),
    [
        ("Task 01: Not-found page, Task 02: Router", "01 02"),
        ("Task 01 - Content blocks, Task 03 - Editor", "01 03"),
        ("Task 1: Parallel sums and Task 2: Users can run reports, Task 3", "01 02 03"),
        ("Task 1 - 404 page, Task 3", "01 03"),
        ("01: Pages, 03: Router", "01 03"),
        ("Task 1, not Task 2", "01"),
        ("Task 1. Blocks: Task 2; Task 3", "01"),
        ("Task 1, but does not need Tasks 2, 3", "01"),
        ("\n- Task 1, in parallel with Task 2\n- Task 3", "01 03"),
    ],
)
def test_titles_among_dependencies(tmp_path, line, ids):
    write(tmp_path, THREE | {"03-tasks-04-x.md": task_file(4, line)})
    assert read_plan(tmp_path).task("04").depends_on == tuple(ids.split())


@pytest.mark.parametrize(("value", "ids"), [("Task 01", ("01",)), ("Node 2", ())])
def test_prerequisites_count_where_they_name_a_task(tmp_path, value, ids):
    write(tmp_path, THREE | {"03-tasks-04-x.md": f"# Task 4: Tax\n\n**Prerequisites**: {value}\n"})
    assert read_plan(tmp_path).task("04").depends_on == ids
