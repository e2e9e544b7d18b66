"""What may have changed by the time that a job's work reaches the branch: the code and the plan."""

import json
import sys
import time
from unittest import mock

import pytest

from epcv.errors import Stopped
from epcv.workspace.process.runner import Runner
from tests.run.jobs import BLOCKED, NO_LOGIN, after, after_landing, attempts, mark_by_hand, until, work
from tests.support.project import FOLDER, KEY, miss

pytestmark = pytest.mark.slow

RATE_LIMITED = {"idle": True, "exit": 75, "reply": {"retry_after": 1}}


@pytest.mark.parametrize("file_lands_first", [False, True])
def test_a_file_that_meets_a_folder_goes_back_to_the_coder(shop, file_lands_first):
    first, second = ["mkdir x; echo Folder > x/y", "echo File > x"][:: -1 if file_lands_first else 1]
    turns = [{"run": f'{second}; touch "$SCRATCH/begun"; {after_landing("01")}'}, {}, {"run": "mv x~* moved"}]
    shop.script({"coder 01": [{"run": f"{first}; {after('begun')}"}], "coder 02": turns})
    work(shop)
    assert attempts(shop) == [("done", 1), ("done", 3)]
    assert "as a folder has its name" in shop.calls("coder")[-1]["prompt"]
    assert (shop.read("x/y"), shop.read("moved")) == ("Folder\n", "File\n")


def test_a_conflict_without_markers_is_remembered_through_a_stop(shop):
    first = {"run": f"printf 'one\\0' > logo; {after('begun')}"}
    second = {"run": f"printf 'two\\0' > logo; touch \"$SCRATCH/begun\"; {after_landing('01')}"}
    shop.script({"coder 01": [first], "coder 02": [second, NO_LOGIN, {}]})
    with pytest.raises(Stopped, match="cannot be used"):
        work(shop)
    work(shop)
    ref = shop.calls("coder")[-1]["prompt"].rpartition("Your work as it was is in ")[2].split(".")[0]
    assert "conflict in logo" in shop.calls("coder")[-1]["prompt"].rpartition("# Attempt 1 failed")[0]
    assert shop.git("show", f"{ref}:logo") == "two\0" and shop.statuses() == ["done", "done"]


@pytest.mark.parametrize(
    ("part", "roles"), [("Add shop.rate02.PERCENT", ["coder", "verifier"]), ("PERCENT is 2", ["verifier"])]
)
def test_a_task_that_is_edited_while_it_runs_is_done_again_at_no_cost(shop, part, roles):
    file = shop.root / FOLDER / "03-tasks-02-rate.md"
    edit = f"sed 's/{part}/PERCENT is 99/' '{file}' > $SCRATCH/new; mv $SCRATCH/new '{file}'"
    shop.script({"coder 02": [{"run": edit}, {}]})
    assert "was edited while it ran" in work(shop)
    calls = shop.calls(task="02")
    assert [call["role"] for call in calls if "PERCENT is 99" in call["prompt"]] == roles
    assert len(calls) == 2 + len(roles)
    assert attempts(shop) == [("done", 1)] * 2


def test_a_task_that_is_removed_while_it_runs_is_stashed(shop):
    stories = [{"id": f"US-{n}", "title": f"Add rate {n}", "passes": False} for n in (1, 2)]
    shop.write("prd.json", json.dumps({"userStories": stories}))
    shop.commit_all()
    (shop.scratch / "shorter.json").write_text(json.dumps({"userStories": stories[1:]}))
    shop.script({"coder US-1": [{"run": f"cp \"$SCRATCH/shorter.json\" '{shop.root}/prd.json'"}]})
    assert "Task US-1 has left the plan" in work(shop, name="prd.json")
    assert shop.landed() == ["US-2"] and "shop/rate01.py" in shop.stashed()


def test_a_task_that_is_skipped_during_its_setup_is_not_run(shop):
    skip = f"cd '{shop.root}' && '{sys.executable}' -m epcv skip {KEY} 02 && touch '{shop.scratch}/skipped'"
    wait = until(f"[ -e '{shop.scratch}/skipped' ]")
    shop.configure(f"setup = {json.dumps([f'case $PWD in *job-1) {skip};; *) {wait};; esac'])}", checks=["true"])
    work(shop)
    assert shop.statuses() == ["done", "skipped"] and not shop.calls(task="02")


def test_no_task_leans_on_an_ignored_file_that_another_left_in_its_worktree(shop):
    shop.shell("echo 'local_*' >> .gitignore")
    shop.configure("fix_rounds = 0", checks=["test ! -e shop/rate03.py || test -e shop/local_rates.py"])
    shop.write_plan(3)
    leave = {"run": f"echo 'X = 3' > shop/local_rates.py; {after('begun')}", "reply": BLOCKED}
    third_ends = until("git for-each-ref | grep -c /stashed/ | grep -q 2")
    shop.script({"coder 01": [leave], "coder 02": [{"run": f'touch "$SCRATCH/begun"; {third_ends}'}]})
    ref = work(shop).partition("--source=")[2].split()[0]
    assert shop.calls("coder", "01")[0]["cwd"] == shop.calls("coder", "03")[0]["cwd"]
    assert (
        shop.statuses() == ["blocked", "done", "failed"] and shop.git("show", f"{ref}:shop/local_rates.py") == "X = 3"
    )


@pytest.mark.parametrize("jobs", [1, 2])
def test_code_that_needs_its_own_ignored_file_is_red_in_a_jobs_worktree_and_warned_of_in_place(shop, jobs):
    shop.shell("echo '*.dat' >> .gitignore")
    shop.configure("fix_rounds = 1", checks=["test ! -e shop/rate02.py || test -e shop/rates.dat"])
    shop.script({"coder 02": [{"run": "touch shop/rates.dat; echo 'open(\"rates.dat\")' > shop/rate02.py"}]})
    work(shop, jobs)
    if jobs == 1:
        assert "although the code names them: shop/rates.dat" in shop.look().warnings("02")[0]
    else:
        assert shop.landed() == ["01"] and "removed before the checks" in shop.calls("coder", "02")[1]["prompt"]


def test_a_task_that_is_edited_during_its_last_checks_is_coded_again(shop):
    file = shop.root / FOLDER / "03-tasks-02-rate.md"
    new = shop.scratch / "new"
    edit = f"sed 's/Add shop.rate02.PERCENT/& is 99/' '{file}' > '{new}'; mv '{new}' '{file}'"
    shop.configure(checks=[f"if [ -e shop/rate01.py -a -e shop/rate02.py ]; then {edit}; fi"])
    second = {"run": f'touch "$SCRATCH/begun"; {after_landing("01")}'}
    shop.script({"coder 01": [{"run": after("begun")}], "coder 02": [second, {}]})
    work(shop)
    assert ["PERCENT is 99" in call["prompt"] for call in shop.calls(task="02")] == [False, False, True, True]
    assert attempts(shop) == [("done", 1)] * 2


@pytest.mark.parametrize("removed", ["01", "03"])
def test_a_deleted_task_file_stops_the_run_once_the_other_tasks_have_landed(shop, removed):
    shop.write_plan(3)
    delete = {"run": f"rm '{shop.root}/{FOLDER}/03-tasks-{removed}-rate.md'; touch \"$SCRATCH/deleted\""}
    shop.script({"coder 01": [delete], "coder 02": [{"run": after("deleted")}]})
    with pytest.raises(Stopped, match=f"file of task {removed} was deleted while agents were running"):
        work(shop)
    assert set(shop.landed()) == {"01", "02", "03"} - {removed} and shop.git("status", "--porcelain") == ""
    assert shop.statuses() == ["done", "done"] and ("task 01" in shop.git("stash", "list")) == (removed == "01")


def test_a_deleted_task_file_is_told_of_when_the_run_stops_for_another_reason(shop):
    shop.write_plan(3)
    shop.script({"coder 01": [{"run": f"rm '{shop.root}/{FOLDER}/03-tasks-03-rate.md'"}], "verifier 01": [NO_LOGIN]})
    with pytest.raises(Stopped, match=r"(?s)file of task 03 was deleted.*cannot be used"):
        work(shop)


def test_held_work_is_stashed_when_its_task_is_removed_between_runs(shop):
    shop.script({"verifier 01": [NO_LOGIN]})
    with pytest.raises(Stopped, match="cannot be used"):
        work(shop, 1)
    (shop.root / FOLDER / "03-tasks-01-rate.md").unlink()
    assert "Task 01 has left the plan" in work(shop, 1)
    assert shop.landed() == ["02"] and "shop/rate01.py" in shop.stashed()


@pytest.mark.parametrize("role", ["coder", "verifier"])
def test_edits_to_the_plan_during_a_rate_limit_stand(shop, role):
    def edit(*_):
        file = f"{FOLDER}/03-tasks-01-rate.md"
        shop.write(f"{FOLDER}/03-tasks-03-rate.md", shop.read(file).replace("01", "03").replace("Task 1", "Task 3"))
        shop.write(file, shop.read(file).replace("Add shop.rate01.PERCENT", "PERCENT is 99"))
        time.sleep(1)

    shop.script({f"{role} 01": [RATE_LIMITED, {}]})
    with mock.patch.object(Runner, "wait_until", edit):
        assert "edited while task 01 waited" in work(shop, 1)
    assert all("PERCENT is 99" in call["prompt"] for call in shop.calls(task="01")[-2:])
    assert attempts(shop) == [("done", 1)] * 3 and shop.git("status", "--porcelain") == ""


def test_a_blocked_task_is_not_dropped_because_its_file_went_beside_jobs(shop):
    blocked = until(f"'{sys.executable}' -m epcv status {KEY} | grep -q 'needs a key'")
    delete = f"cd '{shop.root}'; {blocked}; rm {FOLDER}/03-tasks-01-rate.md"
    shop.script({"coder 01": [{"idle": True, "reply": BLOCKED}], "coder 02": [{"run": delete}]})
    with pytest.raises(Stopped, match="file of task 01 was deleted"):
        work(shop)
    assert shop.landed() == ["02"]


@pytest.mark.parametrize("status", ["✅ Completed", "Skipped", "Blocked"])
def test_held_work_is_stashed_when_its_task_is_marked_in_the_plan(shop, status):
    shop.script({"verifier 01": [NO_LOGIN]})
    with pytest.raises(Stopped, match="cannot be used"):
        work(shop, 1)
    mark_by_hand(shop, "01", status)
    assert "its unfinished work is not committed" in work(shop, 1)
    assert shop.landed() == ["02"] and "shop/rate01.py" in shop.stashed()


def test_a_start_that_an_edit_cut_short_is_not_a_step_and_a_deleted_note_stays_deleted(shop):
    def delete(*_):
        (shop.root / FOLDER / "notes.txt").unlink()
        time.sleep(1)

    shop.write(f"{FOLDER}/notes.txt", "Stale.\n")
    shop.commit_all()
    shop.script({"coder 01": [RATE_LIMITED, {}]})
    with mock.patch.object(Runner, "wait_until", delete), pytest.raises(Stopped, match="limit of 1 steps"):
        work(shop, 1, max_steps=1)
    assert shop.landed() == ["01"] and not (shop.root / FOLDER / "notes.txt").exists()
    assert shop.git("status", "--porcelain") == ""


def test_touching_the_plan_during_a_rate_limit_does_not_start_the_wait_afresh(shop):
    def touch(*_):
        (shop.root / FOLDER / "03-tasks-01-rate.md").touch()
        time.sleep(1)

    shop.configure("max_wait = 1.5", checks=["true"])
    shop.script({"coder 01": [RATE_LIMITED, RATE_LIMITED, {}]})
    with mock.patch.object(Runner, "wait_until", touch), pytest.raises(Stopped, match="past max_wait"):
        work(shop, 1)


def test_a_check_that_holds_a_password_is_run_again_as_written_and_is_not_committed(shop):
    check = "URL=postgres://app:apppass@db/shop sh -c '[ \"${#URL}\" = 30 ] && ! grep -rq 987654 shop'"
    shop.configure("fix_rounds = 0", checks=[check])
    shop.script({"coder 01": [miss("01")]})
    work(shop, jobs=1)
    assert shop.statuses() == ["failed", "done"]
    assert "apppass" not in shop.git("show", f"HEAD:{FOLDER}/state.json")
