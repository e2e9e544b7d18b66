"""In every Markdown format, an open box is a task, keeps one open, or is listed as ignored."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epcv.errors import PlanError
from epcv.formats.base import Mark
from epcv.formats.registry import mark_plan, read_plan
from tests.formats.samples import BUILDERS, ralph_plan, step, task_file, write

OPENINGS = {
    "spec-kit": ("tasks.md", "# Tasks\n\n- [x] T900 First\n\n"),
    "kiro": ("tasks.md", "# Implementation Plan\n\n- [x] 900. First\n  - [x] 900.1 Part\n\n"),
    "openspec": ("tasks.md", "## 900. First\n- [x] 900.1 Part\n\n"),
    "plain": ("TODO.md", "- [x] First\n\n"),
    "ralphex": ("till.md", "### Task 900: First\n- [x] Part\n\n"),
    "ralph": ("PLAN.md", ralph_plan(step(1)) + "\n"),
    "craftsman": ("02-plan.md", "# Plan\n\n"),
}
HEADINGS = st.sampled_from(
    [
        *("## Phase {n}: Core", "## {n}. Validation", "## Notes", "## Future work", "### Acceptance Criteria"),
        *("### Task {n}: More", "#### Out of scope", "## Checklist", "**Checkpoint**:", "Some prose.", "", "---"),
    ]
)
BOXES = st.builds(
    "{}{}[{}]{} {}{}".format,
    st.sampled_from(["", "", "  ", "    ", "\t", "> ", "\u200b"]),
    st.sampled_from(["- ", "- ", "* ", "1. ", "-\u00a0", "", "| "]),
    st.sampled_from([" ", " ", "x", "", "\u00a0", "-", "~"]),
    st.sampled_from(["", "", "", "*"]),
    st.sampled_from(["", "", "T{n:03} ", "{n}. ", "1.{n} ", "**2.{n}** "]),
    st.sampled_from(["word{n}w", "word{n}w", "~~word{n}w~~", "word{n}w [skipped]"]),
)


@pytest.mark.parametrize("name", OPENINGS)
@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.one_of(HEADINGS, BOXES, BOXES), max_size=10))
def test_no_open_box_vanishes(tmp_path_factory, name, rows):
    file, opening = OPENINGS[name]
    text = opening + "".join(f"{row.format(n=number)}\n" for number, row in enumerate(rows, 1))
    files = {file: text} | ({"03-tasks-01-x.md": task_file(1)} if name == "craftsman" else {})
    path = write(tmp_path_factory.mktemp("plan"), files)
    try:
        plan = read_plan(path)
    except PlanError as error:
        assert re.search(r"\.md:\d+: ", str(error)), "a refusal names the line"
        return

    for number, word in open_boxes(path):
        in_open_task = any(word in task.text for task in plan.tasks if task.status != "done")
        assert in_open_task or number in [box.line for box in plan.ignored]

    mark_plan(plan, {task.id: Mark("done") for task in plan.tasks})
    finished = read_plan(path)
    assert [task.status for task in finished.tasks] == ["done"] * len(plan.tasks)
    assert [number for number, _ in open_boxes(path)] == [box.line for box in finished.ignored]
    assert finished.digest() == plan.digest()


def open_boxes(path):
    for number, row in enumerate(path.read_text().split("\n"), 1):
        word = re.search(r"word\d+w", row)
        if word and "[x]" not in row:
            yield number, word[0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("## Future work\n- [ ] Export", 'under the heading "Future work"'),
        ("\n**Checkpoint**:\n- [ ] It sums", 'under "Checkpoint"'),
        ("## Summary\n- [ ] T001 is small", "only mentions task T001"),
        ("- [ ] ~~T002 Export~~", "struck through"),
        ("\n> - [ ] Export", "not written as a list item"),
        ("\n☐ Export", "not written as a list item"),
        ("- [ ] Totals\n  - [x] T002 Sum", "no task left"),
        ("```sh\n- [ ] Export\n```sh\n```", "code block"),
    ],
)
def test_an_ignored_box_has_its_reason(tmp_path, text, reason):
    [box] = read_plan(write(tmp_path, {"tasks.md": f"- [x] T001 Add\n{text}\n"})).ignored
    assert reason in box.reason
    assert box.text == (tmp_path / "tasks.md").read_text().split("\n")[box.line - 1]


def test_an_example_or_a_link_is_no_box(tmp_path):
    text = (
        "- [x] T001 Add `[ ]`\n```\n- [ ] Example\n```\n<!-- - [ ] Hidden -->\n- [](a.md)\n- [P] tasks\n- [1] Smith\n"
    )
    assert read_plan(write(tmp_path, {"tasks.md": text})).ignored == ()


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000"])
def test_other_spaces_read_as_spaces(tmp_path, build, space):
    files = build([True, False], "a")
    typed = {
        name: text if "json" in name or "```json" in text else text.replace(" ", space) for name, text in files.items()
    }
    assert read_plan(write(tmp_path / "typed", typed)).tasks == read_plan(write(tmp_path / "clean", files)).tasks


def test_a_no_break_space_keeps_a_dependency_and_stays_in_code(tmp_path):
    text = "- [ ] T001 Add\n- [ ] T002 [P] Print `1\u00a0000` (depends\u00a0on\u00a0T001)\n"
    plan = read_plan(write(tmp_path, {"tasks.md": text}))
    assert plan.tasks[1].depends_on == ("T001",) and "`1\u00a0000`" in plan.tasks[1].text
    mark_plan(plan, {"T002": Mark("done")})
    assert plan.path.read_text() == text.replace("[ ] T002", "[x] T002")
