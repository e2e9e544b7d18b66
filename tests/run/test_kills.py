"""kill -9 at chosen moments, and what a person may do before the next run."""

import json
import os
import subprocess
import sys
import time

import pytest

from epcv.change.store import Store
from epcv.errors import Refused
from epcv.run.checkout import watchdog
from epcv.run.job import failure
from epcv.workspace.git.worktrees import worktrees_folder
from tests.run import bare
from tests.support.project import FOLDER, NAME, is_alive

pytestmark = pytest.mark.slow

BRANCH = f"epcv/{NAME}"
COMMIT = "git add -A; git commit -qm 'By the agent'"
BEFORE_THE_BRANCH_MOVES = "epcv.run.commits:Commits._move_branch 1"
BEFORE_THE_STORE_KNOWS = "epcv.change.history:TaskCommit.__init__ 1"


@pytest.mark.parametrize(
    ("at", "jobs", "done"),
    [
        (BEFORE_THE_BRANCH_MOVES, 1, 0),
        (BEFORE_THE_BRANCH_MOVES, 2, 0),
        (BEFORE_THE_STORE_KNOWS, 1, 1),
        ("epcv.run.commits:Commits._conclude 2", 2, 2),
    ],
)
def test_around_a_commit_nothing_is_coded_or_committed_twice(shop, at, jobs, done):
    shop.killed(at=at, jobs=jobs)
    assert shop.statuses() == ["done"] * done + ["pending"] * (2 - done)
    assert shop.work(f"echo $TASK >> '{shop.scratch}/coded'", jobs=jobs) == ""
    shop.assert_only("01", "02")
    assert [path.read_text() for path in shop.scratch.glob("coded")] == (["02\n"] if done < 2 else [])
    assert shop.git("stash", "list") == "" and len(shop.git("worktree", "list").splitlines()) == 1


def test_another_jobs_round_stays_used_when_the_kill_follows_a_commit(shop):
    shop.killed(at=BEFORE_THE_STORE_KNOWS)
    with Store(shop.store).update() as state:  # As a second job would have, while the commit was being made.
        state.tasks["02"].failures, state.tasks["02"].attempts = [failure("checks", "Red.")], 1
    shop.reopen()
    tasks = shop.look().state.tasks
    assert (tasks["01"].status, len(tasks["02"].failures)) == ("done", 1)


def test_the_index_catches_up_with_a_commit_of_the_plan(shop):
    shop.killed(at="epcv.run.commits:Commits._conclude 1", steps=0)
    assert shop.git("diff", "--cached", "--name-only")
    shop.reopen()
    assert shop.git("status", "--porcelain") == ""


def test_the_base_branch_is_known_after_a_kill_at_the_switch(shop):
    shop.killed(at="epcv.run.checkout:branch.add_missing 1")
    shop.work(steps=0)
    assert (shop.look().state.base_branch, shop.look().state.base) == ("main", shop.base)


def test_half_done_work_is_stashed_and_a_persons_later_work_stays(shop):
    shop.write("old notes.txt", "mine")
    shop.killed("echo half > shop/extra.py")
    shop.shell("echo new > 'new notes.txt'; echo '# mine' >> shop/prices.py; rm tests/test_prices.py")
    shop.shell("echo '# my fix' >> shop/rate01.py")
    with pytest.raises(Refused, match=r"uncommitted edits to shop/prices\.py, tests/test_prices\.py"):
        shop.work()
    assert "+half" in shop.stashed() and "+# my fix" in shop.stashed() and "notes" not in shop.stashed()
    shop.git("commit", "-qm", "Mine", "shop/prices.py", "tests/test_prices.py")
    shop.work()
    assert shop.landed() == ["01", "02"] and "# mine" in shop.read("shop/prices.py")
    assert shop.git("status", "--porcelain").splitlines() == ['?? "new notes.txt"', '?? "old notes.txt"']


def test_a_file_written_just_before_the_death_is_not_dated_after_it(shop):
    records, last = shop.scratch / "records", shop.scratch / "last.txt"
    records.mkdir()
    command = [sys.executable, "-m", watchdog.__name__, records, NAME, "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so that the watchdog is reading by the time this returns.
        process.stdin.write(b"{}" + b" " * 2**21 + b"\n")
        process.stdin.flush()
        time.sleep(0.05)
        last.write_text("The agent's.")
    assert last.stat().st_ctime <= watchdog.Death.read(records, records).run


def hold_work_for_a_fix_round(shop, agent):
    shop.work(agent, steps=1, ending="hold")
    with Store(shop.store).update_task("01") as record:
        record.work.stage = "coding"


@pytest.mark.parametrize("path", ["shop/extra.py", "shop/prices.py"])
def test_a_file_of_the_held_work_stays_the_tasks_although_it_changed_after_the_kill(shop, path):
    hold_work_for_a_fix_round(shop, f"echo '# held' >> {path}")
    shop.killed(":")
    shop.shell(f"echo '# late' >> {path}")
    shop.work(steps=1)
    committed = shop.git("show", f"HEAD:{path}")
    assert "# held" in committed and "# late" not in committed
    assert "+# late" in shop.stashed()
    assert shop.git("status", "--porcelain") == ""


def test_a_file_of_deferred_work_stays_that_tasks_although_it_changed_after_the_kill(shop):
    shop.work("echo '# held' > shop/extra.py", steps=1, ending="defer")
    shop.killed(":")
    shop.shell("echo '# late' >> shop/extra.py")
    shop.reopen()
    assert "+# late" in shop.stashed()
    assert shop.git("status", "--porcelain", "shop") == ""


def test_a_persons_edit_stays_if_only_another_tasks_held_work_has_that_file(shop):
    shop.work("echo '# held' >> shop/prices.py", steps=1, ending="hold")
    with Store(shop.store).update() as state:
        state.tasks["02"].work, state.tasks["01"].work = state.tasks["01"].work, None
    shop.killed(":")
    shop.shell("echo '# mine' >> shop/prices.py")
    with pytest.raises(Refused, match=r"uncommitted edits to shop/prices\.py"):
        shop.work()
    assert "# mine" in shop.read("shop/prices.py")


def test_a_file_that_changed_while_the_agent_was_being_ended_is_left_and_named(shop):
    shop.killed(":")
    shop.write("unclear.txt", "Anyone's.")
    (died,) = (shop.store / "processes").glob("*/died")
    run_died, _ = json.loads(died.read_text())
    died.write_text(json.dumps([run_died, time.time()]))
    time.sleep(0.03)  # File times are coarser than the clock.
    shop.write("mine.txt", "A person's.")
    heard = shop.reopen()
    assert "unclear.txt changed just as the run was killed" in heard
    assert "mine.txt" not in heard
    assert (shop.read("unclear.txt"), shop.read("mine.txt")) == ("Anyone's.", "A person's.")


@pytest.mark.parametrize(
    ("agent", "person"),
    [
        (COMMIT, ":"),
        (f"git switch -qc other; {COMMIT}", ":"),
        ("git checkout -q --orphan other", ":"),
        ("git add -A; touch .git/index.lock", ":"),
        (COMMIT, "git switch -q main; git switch -q -"),
        (COMMIT, "git switch -q main"),
    ],
)
def test_an_agents_git_tricks_are_undone_after_a_kill(shop, agent, person):
    shop.killed(f"echo half > shop/extra.py; {agent}")
    shop.shell(person)
    shop.work()
    shop.assert_only("01", "02")
    assert "By the agent" not in shop.git("log", "--branches", "--format=%s")
    assert "+half" in shop.git("log", "-p", "-m", "--all")


def test_a_persons_commit_survives_a_run_of_the_change_that_was_refused_in_between(shop):
    shop.killed(":")
    shop.shell("echo mine > mine.txt; git add mine.txt; git commit -qm Mine mine.txt")
    with pytest.raises(Refused, match="without --worktree"):
        shop.work(worktree=True)
    shop.work()
    assert shop.landed() == ["01", "02"] and "Mine" in shop.git("log", "--format=%s").split()


def test_a_persons_merge_is_left_alone_and_the_tidying_waits(shop):
    shop.shell("git switch -qc side; echo a > side.txt; git add side.txt; git commit -qm Side; git switch -q main")
    shop.write("notes.txt", "mine")
    shop.killed("rm notes.txt")
    shop.git("merge", "--no-commit", "--no-ff", "side")
    with pytest.raises(Refused, match="A merge is under way"):
        shop.work()
    shop.git("commit", "-qm", "Merged")
    shop.work()
    assert (shop.read("side.txt"), shop.read("notes.txt"), shop.landed()) == ("a\n", "mine", ["01", "02"])


def test_what_an_agent_cleaned_away_comes_back_although_a_person_has_used_the_folder(shop):
    shop.shell("echo mine > notes.txt; echo KEY=1 > .env")
    shop.killed(f"git clean -fdxq; rm {FOLDER}/03-tasks-02-rate.md")
    shop.shell(f"touch later.txt {FOLDER}/later.md")
    shop.reopen()
    assert (shop.read("notes.txt"), shop.read(".env")) == ("mine\n", "KEY=1\n")
    assert shop.statuses() == ["pending", "pending"]


@pytest.mark.parametrize("killed", [True, False])
def test_stashes_and_branches_that_an_agent_may_have_removed_are_kept(shop, killed):
    shop.shell("echo mine >> shop/prices.py; git stash; git branch idea stash^2")
    theirs = shop.git("rev-parse", "stash", "idea").split()
    if killed:
        shop.killed("git stash clear; git branch -D idea")
        assert "have been removed" in shop.reopen()
    else:
        shop.work("git stash clear; git branch -D idea", steps=1, worktree=True)
    assert set(theirs) <= set(shop.git("for-each-ref", "--format=%(objectname)", "refs/epcv").split())


def test_a_killed_agents_edits_to_the_configuration_and_the_plan_are_not_obeyed(shop):
    ticked = f"sed 's/⬜ Not Started/✅ Completed/' {FOLDER}/PROGRESS.md > x; mv x {FOLDER}/PROGRESS.md"
    shop.killed(f"{ticked}; echo 'checks = [\"exit 0\"]' > epcv.toml")
    assert "✅ Completed" in next(line for line in shop.read(f"{FOLDER}/PROGRESS.md").splitlines() if "rate 02" in line)
    assert shop.statuses() == ["pending", "pending"]
    with bare.opened(shop.root) as run:
        assert [getattr(check, "run", check) for check in run.config.checks] == ["true"]
    assert shop.statuses() == ["pending", "pending"]


def test_orphans_end_with_the_run_even_if_they_left_its_session_and_environment(shop):
    escape = "import os, time; os.setsid(); time.sleep(100)"
    shop.killed(f'env -i {sys.executable} -S -c "{escape}" & echo $$ $! > ../pids; sleep 0.3')
    assert not any(is_alive(int(pid)) for pid in (shop.scratch / "pids").read_text().split())


def test_worktrees_of_a_killed_run_are_cleared_and_their_work_stashed(shop):
    shop.write("shop/prices.py", "# A person at work\n")
    shop.killed("echo half > shop/extra.py", worktree=True, jobs=2)
    assert "half-done work on task 01" in shop.work(worktree=True, jobs=2)
    assert shop.landed(BRANCH) == ["01", "02"] and "+half" in shop.stashed()
    assert shop.git("status", "--porcelain") == "M shop/prices.py"
    assert len(shop.git("worktree", "list").splitlines()) == 1
    repository = worktrees_folder(bare.find_change(NAME, shop.root).git, NAME).parent
    assert not repository.exists() or os.listdir(repository) == []
