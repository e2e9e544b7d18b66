"""A failing test waits for the task that makes it pass. Meanwhile a person may change either."""

import json
import sys

import pytest

from epcv.errors import Refused, Stopped
from epcv.run import steering
from epcv.run.lookup.locate import find_change
from tests.run import bare
from tests.run.jobs import BLOCKED, NO_LOGIN, attempts, mark_by_hand, work
from tests.support.project import FOLDER, KEY

FIRST = f"{FOLDER}/03-tasks-01-rate.md"
TEST_THEN_CODE = {"coder 01": [{"run": "rm -f shop/rate01.py"}], "coder 02": [{"run": "touch shop/rate01.py"}]}


def begin_with_a_test(shop, count, needs=None):
    shop.configure(checks=["test ! -e tests/test_rate01.py || test -e shop/rate01.py"])
    shop.write_plan(count, needs=needs)
    shop.write(FIRST, shop.read(FIRST).replace("Add rate 01", "Write failing tests for rate 01"))
    shop.commit_all()


def stop_with_work_on_the_test(shop):
    begin_with_a_test(shop, 2)
    shop.script({**TEST_THEN_CODE, "verifier 02": [NO_LOGIN]})
    with pytest.raises(Stopped, match="cannot be used"):
        work(shop, 1)


def skip_the_test(shop):
    steering.skip_task(find_change(KEY, shop.root), "01", "Tester", "", print)


def test_work_that_was_held_before_a_test_was_carried_does_not_drop_that_test(shop):
    begin_with_a_test(shop, 3, needs={2: "Task 01"})
    shop.script({"coder 01": [{"idle": True, "reply": BLOCKED}], "verifier 03": [NO_LOGIN]})
    with pytest.raises(Stopped, match="cannot be used"):
        work(shop)
    steering.reset_task(find_change(KEY, shop.root), "01", "Tester", "", False, print)
    shop.script({"coder 01": [{"run": "rm shop/rate01.py"}], "coder 02": [{"run": "touch shop/rate01.py"}]})
    work(shop)
    assert attempts(shop) == [("done", 1)] * 3 and len(shop.calls("coder", "03")) == 1
    assert {"tests/test_rate01.py", "shop/rate03.py"} <= shop.changed()


def test_a_carried_task_whose_file_is_deleted_does_not_land(shop):
    begin_with_a_test(shop, 2, needs={2: "Task 01"})
    delete = {"run": f"touch shop/rate01.py; rm '{shop.root}/{FIRST}'"}
    shop.script({"coder 01": [{"run": "rm shop/rate01.py"}], "coder 02": [delete]})
    with pytest.raises(Stopped, match="file of task 01 was deleted"):
        work(shop)
    assert shop.landed() == [] and "tests/test_rate01.py" in shop.stashed()


def test_conflict_markers_in_carried_work_do_not_land(shop):
    shop.write("NOTES.md", "Base\n")
    begin_with_a_test(shop, 2, needs={2: "Task 01"})
    turns = [{"run": "touch shop/rate01.py"}, {"run": "echo Both > NOTES.md"}]
    shop.script({"coder 01": [{"run": "rm shop/rate01.py; echo Task > NOTES.md"}], "coder 02": turns})
    with pytest.raises(Stopped, match="limit of 1 steps"):
        work(shop, max_steps=1)
    shop.write("NOTES.md", "Person\n")
    shop.commit_all()
    work(shop)
    assert "Conflict markers were left at NOTES.md" in shop.calls("coder")[-1]["prompt"]
    assert attempts(shop) == [("done", 1), ("done", 2)] and shop.read("NOTES.md") == "Both\n"


@pytest.mark.parametrize("how", ["delete", "epcv skip", "Skipped", "Blocked", "✅ Completed"])
def test_a_carried_test_that_is_taken_out_does_not_land_with_work_that_built_on_it(shop, how):
    stop_with_work_on_the_test(shop)
    if how == "delete":
        (shop.root / FIRST).unlink()
    elif how == "epcv skip":
        skip_the_test(shop)
    else:
        mark_by_hand(shop, "01", how)
    shop.script({})
    work(shop, 1)
    assert shop.landed() == ["02"] and not {"tests/test_rate01.py", "shop/rate01.py"} & shop.changed()
    assert all(f"unfinished work on task {task}" in shop.git("stash", "list") for task in ("01", "02"))


@pytest.mark.parametrize("when", ["between runs", "beside a job"])
def test_a_carried_test_that_is_edited_is_judged_again(shop, when):
    edit = f"sed 's/is 1/is 99/' '{shop.root / FIRST}' > $SCRATCH/new; mv $SCRATCH/new '{shop.root / FIRST}'"
    if when == "between runs":
        stop_with_work_on_the_test(shop)
        shop.shell(edit)
        shop.script(TEST_THEN_CODE)
    else:
        begin_with_a_test(shop, 2)
        shop.script({**TEST_THEN_CODE, "coder 02": [{"run": f"touch shop/rate01.py; {edit}"}]})
    assert "Task 02 built on task 01, so it starts again" in work(shop)
    assert ["PERCENT is 99" in call["prompt"] for call in shop.calls("verifier", "01")] == [False, True]
    assert attempts(shop) == [("done", 1)] * 2


def test_a_carried_story_that_is_removed_beside_a_job_does_not_land(shop):
    shop.configure(checks=["test ! -e tests/test_rate01.py || test -e shop/rate01.py"])
    titles = {1: "Write failing tests for rate 1", 2: "Add rate 2"}
    stories = [{"id": f"US-{n}", "title": title, "passes": False} for n, title in titles.items()]
    shop.write("prd.json", json.dumps({"userStories": stories}))
    shop.commit_all()
    (shop.scratch / "shorter.json").write_text(json.dumps({"userStories": stories[1:]}))
    remove = f"touch shop/rate01.py; cp \"$SCRATCH/shorter.json\" '{shop.root}/prd.json'"
    shop.script({"coder US-1": [{"run": "rm shop/rate01.py"}], "coder US-2": [{"run": remove}, {}]})
    assert "Task US-2 built on task US-1" in work(shop, name="prd.json")
    assert shop.landed() == ["US-2"] and "tests/test_rate01.py" not in shop.changed()


def test_a_carried_test_cannot_be_skipped_from_under_a_running_task(shop):
    begin_with_a_test(shop, 2)
    skip = f"cd '{shop.root}'; '{sys.executable}' -m epcv skip {KEY} 01 > $SCRATCH/said 2>&1 || true"
    shop.script({**TEST_THEN_CODE, "coder 02": [{"run": f"touch shop/rate01.py; {skip}"}]})
    work(shop)
    assert "Task 02 is running on the work of task 01" in (shop.scratch / "said").read_text()
    assert shop.statuses() == ["done", "done"]


def test_a_carried_test_is_not_taken_from_under_work_in_the_checkout_unnoticed(shop):
    stop_with_work_on_the_test(shop)
    shop.reopen(mode="verify")
    with pytest.raises(Refused, match="The checkout has work that builds on task 01"):
        skip_the_test(shop)
    mark_by_hand(shop, "01", "Skipped")
    with (
        pytest.raises(Refused, match="The tests that task 02 built on have changed"),
        bare.opened(shop.root, mode="verify"),
    ):
        pass
    assert not (shop.root / "tests/test_rate01.py").exists() and "shop/rate02.py" in shop.stashed()


@pytest.mark.parametrize("status", ["✅ Completed", "Skipped"])
def test_work_in_the_checkout_leaves_it_when_its_task_is_marked_in_the_plan(shop, status):
    shop.script({"verifier 01": [NO_LOGIN]})
    with pytest.raises(Stopped, match="cannot be used"):
        work(shop, 1)
    shop.reopen(mode="verify")
    assert (shop.root / "shop/rate01.py").exists()
    mark_by_hand(shop, "01", status)
    assert "its unfinished work is not committed" in work(shop, 1)
    assert shop.landed() == ["02"] and "shop/rate01.py" in shop.stashed()
    assert not (shop.root / "shop/rate01.py").exists() and shop.git("status", "--porcelain") == ""


def test_a_worktree_run_goes_on_when_a_test_under_work_by_hand_was_edited(shop):
    stop_with_work_on_the_test(shop)
    shop.reopen(mode="verify")
    shop.write(FIRST, shop.read(FIRST).replace("is 1", "is 99"))
    shop.git("commit", "-m", "Ask for 99", "--", FIRST)
    shop.git("stash", "--include-untracked")
    shop.git("switch", "main")
    shop.script(TEST_THEN_CODE)
    assert "Task 02 built on task 01, so it starts again" in work(shop, worktree=True, max_steps=4)
    assert attempts(shop) == [("done", 1)] * 2


def test_a_carried_story_is_not_taken_for_edited_when_the_one_before_it_goes(shop):
    shop.configure(checks=["test ! -e tests/test_rate02.py || test -e shop/rate02.py"])
    titles = {1: "Add rate 1", 2: "Write failing tests for rate 2", 3: "Add rate 3"}
    stories = [{"id": f"US-{n}", "title": title, "passes": n == 1} for n, title in titles.items()]
    shop.write("prd.json", json.dumps({"userStories": stories}))
    shop.commit_all()
    shop.script({"coder US-2": [{"run": "rm shop/rate02.py"}], "coder US-3": [{"run": "touch shop/rate02.py"}]})
    with pytest.raises(Stopped, match="limit of 1 steps"):
        work(shop, 1, name="prd.json", max_steps=1)
    shop.write("prd.json", json.dumps({"userStories": stories[1:]}))
    work(shop, 1, name="prd.json")
    assert "tests/test_rate02.py" in shop.changed() and len(shop.calls("verifier", "US-2")) == 1
