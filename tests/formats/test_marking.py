"""In every format, however the file was saved, marking changes that status and nothing else."""

import os
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epcv.errors import PlanError
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.progress import write_progress
from epcv.formats.registry import has_plan, mark_plan, read_plan
from tests.formats.samples import (
    BUILDERS,
    SAVES,
    contents,
    craftsman_files,
    prd_files,
    ralph_files,
    speckit_files,
    state,
    write,
)

TIME = datetime(2030, 1, 2, 3, 4, 5, tzinfo=UTC)
NOISE = st.lists(
    st.sampled_from(["[x]", "[ ]", "`done`", '"passes": false', "T001", "é", "a"]), min_size=1, max_size=3
).map(" ".join)


@pytest.mark.parametrize("build", BUILDERS)
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.booleans(), min_size=1, max_size=5), st.integers(0, 4), NOISE, st.sampled_from(list(SAVES)))
def test_a_marked_file_equals_one_written_with_that_status(tmp_path_factory, build, done, place, noise, saved):
    folder, wanted = tmp_path_factory.mktemp("plan"), tmp_path_factory.mktemp("wanted")
    place %= len(done)

    def save(text):
        # With no emoji to write, the space after it goes too.
        return SAVES[saved](text.replace("✅ C", "C").replace("⬜ N", "N") if saved == "windows-1252" else text)

    plan = read_plan(write(folder, build(done, noise), save))
    assert [task.status == "done" for task in plan.tasks] == done
    status = "pending" if done[place] else "done"
    assert mark_plan(plan, {plan.tasks[place].id: Mark(status, time=TIME)}) == {plan.tasks[place].id: status}
    write(wanted, build([*done[:place], not done[place], *done[place + 1 :]], noise), save)
    assert contents(folder) == contents(wanted)
    assert read_plan(plan.path).digest() == plan.digest()


@pytest.mark.parametrize("build", BUILDERS)
def test_saved_files_read_like_clean_ones(tmp_path, build):
    plans = [read_plan(write(tmp_path / name, build([True, False], "é"), save)) for name, save in SAVES.items()]
    assert "Café" in plans[0].tasks[0].title
    assert all(plan.tasks == plans[0].tasks for plan in plans)


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize("status", ["running", "failed", "blocked", "skipped"])
def test_mark_says_how_the_task_will_read(tmp_path, build, status):
    plan = read_plan(write(tmp_path, build([True, False], "a")))
    said = mark_plan(plan, {task.id: Mark(status, "a | b\n`c`") for task in plan.tasks})
    assert said == {task.id: task.status for task in read_plan(plan.path).tasks}
    assert "done" not in said.values()


@pytest.mark.parametrize("saved", SAVES)
@pytest.mark.parametrize("status", ["pending", "running", "done", "failed", "blocked", "skipped"])
def test_marks_that_go_in_with_the_progress_read_as_it_says(tmp_path, saved, status):
    plan = read_plan(write(tmp_path, craftsman_files([True, False], "é"), SAVES[saved]))
    said = write_progress(tmp_path, plan, state(), {task.id: Mark(status, "a | ✅\n`c`") for task in plan.tasks})
    assert said == {task.id: task.status for task in read_plan(plan.path).tasks}


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary(max_size=40))
def test_any_bytes_survive_an_edit_elsewhere(tmp_path_factory, data):
    document = Document(tmp_path_factory.getbasetemp(), b"ab " * 400 + data)
    assert document.edited([Edit(0, 1, "z")]) == b"z" + document.data[1:]


def test_an_edit_that_keeps_size_and_time_is_seen(tmp_path):
    path = write(tmp_path, speckit_files([False], "a"))
    before = path.stat()
    assert read_plan(path).tasks[0].status == "pending"
    write(tmp_path, speckit_files([True], "a"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_plan(path).tasks[0].status == "done"


@pytest.mark.parametrize("build", BUILDERS[:5])
def test_a_folder_or_any_of_its_plan_files_names_the_plan(tmp_path, build):
    files = build([False], "a")
    plan = read_plan(write(tmp_path, files))
    assert has_plan(tmp_path)
    assert {read_plan(path).path for path in [tmp_path, *(tmp_path / name for name in files)]} == {plan.path}


def test_what_is_no_plan_is_refused_by_name(tmp_path):
    write(tmp_path, {"notes.md": "# Notes\n", "empty.md": "", "03-tasks-00-READBEFORE.md": "# Read\n"})
    os.mkfifo(tmp_path / "pipe")
    assert not has_plan(tmp_path)
    for name, cause in {
        "notes.md": "ralphex",
        "empty.md": "is empty",
        "gone": "no such file",
        "pipe": "regular",
    }.items():
        with pytest.raises(PlanError, match=cause):
            read_plan(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "cause"), [("x" * 8_000_001, "8 MB"), ("\n" * 100_001, "lines")], ids=["size", "lines"]
)
def test_a_huge_file_is_refused(tmp_path, text, cause):
    with pytest.raises(PlanError, match=cause):
        read_plan(write(tmp_path, {"tasks.md": text}))


def test_a_folder_with_two_plans_is_ambiguous(tmp_path):
    write(tmp_path, ralph_files([False], "a") | prd_files([False], "a"))
    with pytest.raises(PlanError, match=r"several plans: PLAN\.md, prd\.json"):
        read_plan(tmp_path)


@pytest.mark.parametrize("build", BUILDERS[1:])
def test_too_many_tasks_are_refused(tmp_path, build, monkeypatch):
    monkeypatch.setattr("epcv.formats.source.MAX_TASKS", 3)
    with pytest.raises(PlanError, match="more than 3 tasks"):
        read_plan(write(tmp_path, build([False] * 4, "a")))


@pytest.mark.parametrize("build", BUILDERS)
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 999), st.integers(0, 9), st.sampled_from(["", "\n", "|", "```\n", '"', "{", "#", "0", "²"])
        ),
        max_size=3,
    )
)
def test_a_damaged_plan_is_read_or_refused_and_never_crashes(tmp_path_factory, build, damage):
    files = build([True, False], "a")
    for at, length, new in damage:
        name = list(files)[at % len(files)]
        at %= len(files[name]) + 1
        files[name] = files[name][:at] + new + files[name][at + length :]
    try:
        plan = read_plan(write(tmp_path_factory.mktemp("plan"), files))
    except PlanError:
        return
    mark_plan(plan, {task.id: Mark("done") for task in plan.tasks})
    assert [(task.id, task.status) for task in read_plan(plan.path).tasks] == [(task.id, "done") for task in plan.tasks]
