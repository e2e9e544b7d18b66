"""A checklist that state format 1 knew by position goes on under the ids of its file."""

from epcv.change.held_work import Why, take_in_edits
from epcv.change.history import TaskCommit
from epcv.change.state import Failure, Finding, TaskRecord, Work
from epcv.change.upgrade import upgrade
from epcv.formats.registry import read_plan
from tests.formats.samples import state, write

FAILURE = Failure(source="checks", findings=[Finding(level="fail", message="Red.")])


def record(title, status="pending", **fields):
    exported = "done" if status == "done" else "pending"
    return TaskRecord(title=title, status=status, marked=status, exported=exported, **fields)


def upgraded(folder, text, *records, committed=()):
    old = state(version=1, tasks={str(number): each for number, each in enumerate(records, 1)})
    plan = read_plan(write(folder, {"tasks.md": text}))
    upgrade(old, plan)
    commits = {task: TaskCommit(trailer, 1) for trailer in committed for task in old.renaming.tasks_of(trailer, 1)}
    effects = take_in_edits(old, plan, commits, trust_statuses=True)
    return old, {task: commit.commit for task, commit in commits.items()}, effects


def test_a_groups_commit_and_rounds_go_to_its_tasks(tmp_path):
    text = "- [x] 1. Sums\n  - [ ] 1.1 a\n  - [ ] 1.2 b\n- [ ] 2. Tax\n  - [ ] 2.1 c\n  - [ ] 2.2 d\n"
    begun = record("2. Tax", attempts=2, failures=[FAILURE], work=Work(commit="abc", stage="verified", task_digest="x"))
    new, commits, effects = upgraded(tmp_path, text, record("1. Sums", "done", landed=True), begun, committed="1")
    assert [(task.status, task.attempts) for task in new.tasks.values()] == [("done", 0)] * 2 + [
        ("pending", 2),
        ("pending", 0),
    ]
    assert commits == {"1.1": "1", "1.2": "1"}
    assert new.tasks["1.1"].exported is None, "its box is to be ticked"
    assert (new.tasks["2.1"].work.commit, new.tasks["2.1"].work.stage, effects.released) == ("abc", "coding", [])


def test_an_id_that_was_another_tasks_position_takes_nothing_of_that_task(tmp_path):
    text = "- [x] 1. Sums\n- [x] 1.1 a\n- [ ] 2. Tax\n"
    done = [record(title, "done", landed=True) for title in ("1. Sums", "1.1 a")]
    new, commits, _ = upgraded(tmp_path, text, *done, record("2. Tax"), committed="12")
    assert ({name: task.status for name, task in new.tasks.items()}, commits) == (
        {"1.1": "done", "2": "pending"},
        {"1.1": "2"},
    )
    assert new.renaming.tasks_of("2", new.tasks["2"].run) == ["2"]


def test_the_work_of_a_box_that_is_no_task_any_more_is_stashed(tmp_path):
    group = record("1. Sums", work=Work(commit="abc"))
    _, _, effects = upgraded(tmp_path, "- [ ] 1. Sums\n- [ ] 1.1 a\n", group, record("1.1 a"))
    assert [(item.work.commit, item.why) for item in effects.released] == [("abc", Why.REMOVED)]


def test_open_parts_reopen_a_task_that_a_person_ticked_and_not_one_that_epcv_committed(tmp_path):
    text = "- [x] Sums\n  - [ ] a\n- [x] Tax\n  - [ ] b\n"
    new, _, _ = upgraded(tmp_path, text, record("Sums", "done", landed=True), record("Tax", "done"), committed="1")
    assert [task.status for task in new.tasks.values()] == ["done", "pending"]


def test_declared_tests_are_taken_from_the_warnings(tmp_path):
    warning = "An existing test was changed, as declared: tests/test_a.py (it rounds)."
    new, _, _ = upgraded(tmp_path, "- [ ] Sums\n", record("Sums", standing_warnings=[warning]))
    assert (new.version, new.tasks["1"].changed_tests) == (2, ["tests/test_a.py"])
