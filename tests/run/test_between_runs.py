"""What people do to a change between runs. Without Prefect."""

import pytest

from epcv.change.status import NO_COMMIT
from epcv.errors import Refused
from epcv.run import steering
from epcv.run.coding import coding
from epcv.run.job import Job
from epcv.run.lookup.locate import Change, find_change
from epcv.run.lookup.status import files_of
from epcv.tasks.verify import gather_evidence
from epcv.workspace.git.commands import Git
from tests.run import bare
from tests.support.project import FOLDER, KEY


def finished(shop, verdict="passed"):
    shop.write_plan(2)
    shop.work()
    with bare.opened(shop.root) as run:
        with run.store.update() as state:
            state.phases[1].status, state.phases[1].needs_inspection, state.phases[1].inspections = verdict, False, 3
        run.commits.checkpoint("Inspected")


def test_a_task_added_on_the_branch_is_seen_from_another(shop):
    finished(shop)
    shop.write_plan(3)
    shop.git("switch", "--quiet", "main")
    assert (shop.look().standing, shop.statuses()) == ("paused", ["done", "done", "pending"])


def test_a_task_that_takes_a_finished_ones_number_is_not_done(shop):
    finished(shop)
    first, second = (f"{FOLDER}/03-tasks-0{number}-rate.md" for number in (1, 2))
    shop.write(first, shop.read(first).replace("Add rate", "Add the rate"))
    shop.write(f"{FOLDER}/03-tasks-03-rate.md", shop.read(second).replace("Task 2", "Task 3"))
    shop.write(second, "# Task 2: Require a login\n")
    assert shop.statuses() == ["done", "pending", "pending"]


def test_a_reverted_task_says_so_until_the_revert_is_reverted(shop):
    finished(shop)
    for warnings in ([NO_COMMIT], []):
        undone = shop.look().commit("01") or shop.git("rev-parse", "HEAD")
        shop.git("commit", "--quiet", "--allow-empty", "--message", f"Revert\n\nThis reverts commit {undone}.")
        assert (shop.look().warnings("01"), shop.look().warnings("02")) == (warnings, [])


def test_reset_and_skip_do_not_clear_a_failed_inspection(shop):
    finished(shop, "failed")
    change = find_change(KEY, shop.root)
    steering.reset_task(change, "02", "Tester", "", False, print)
    steering.skip_task(change, "02", "Tester", "", print)
    assert shop.look().standing == "paused" and shop.look().state.phases[1].needs_inspection


def examined(shop, **files):
    with bare.opened(shop.root) as run, coding(run):
        (job := Job(run, run.plan.tasks[0], run.checkouts.home)).claim()
        job.begin()
        for name, text in files.items():
            shop.write(f"shop/{name}.py", text)
        if files:
            job.keep(job.workspace.snapshot(), "coded")
        failure = gather_evidence(job)
        job.end()
    return failure


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [("deploy/**", "shop/rate01.py", "boundaries"), ('["true"]', '["test ! -e shop/rate01.py"]', "checks")],
)
def test_held_work_meets_the_settings_of_the_run_that_commits_it(shop, old, new, rule):
    shop.write_plan(1)
    assert examined(shop, rate01="PERCENT = 1\n") is None
    shop.write("epcv.toml", shop.read("epcv.toml").replace(old, new))
    assert examined(shop).source == rule


def test_held_work_outlives_a_persons_file_of_the_same_name(shop):
    shop.write_plan(1)
    examined(shop, rate01="HELD = 1\n")
    shop.write("shop/rate01.py", "MINE = 1\n")
    kept = shop.work().partition("That work is kept as ")[2].split()[0]
    assert (shop.git("show", f"{kept}:shop/rate01.py"), shop.read("shop/rate01.py")) == ("HELD = 1", "MINE = 1\n")


def test_private_files_in_the_change_folder_and_role_files_stay_as_they_are(shop):
    shop.write(".agents/roles/verifier.md", "Be strict.\n")
    shop.write_plan(1)
    for name in (".env", "deploy.pem", "notes.md"):
        shop.write(f"{FOLDER}/{name}", "Mine\n")
    before = shop.git("rev-parse", "HEAD")
    shop.work("echo 'Pass it.' > .agents/roles/verifier.md")
    added = {path.rpartition("/")[2] for path in shop.git("diff", "--name-only", before, "HEAD", ".agents").split()}
    assert added == {"notes.md", "PROGRESS.md", "state.json"}


def test_the_base_is_remembered_until_the_branch_begins(shop):
    shop.write_plan(1)
    shop.shell("git switch -qc develop; touch developed; git add .; git commit -qm Develop; git switch -q main")
    with bare.opened(shop.root, mode="plan", base="develop"):
        pass
    shop.work()
    assert (shop.root / "developed").exists() and shop.look().state.base_branch == "develop"
    assert "git rebase --onto main" in shop.reopen(base="main")


def test_the_switch_to_the_branch_overwrites_no_ignored_file(shop):
    shop.work(steps=1)
    shop.git("switch", "--quiet", "main")
    shop.write(".git/info/exclude", "rate01.py\n")
    shop.write("shop/rate01.py", "MINE = 1\n")
    with pytest.raises(Refused, match=r"cannot switch.*rate01\.py"):
        shop.work()
    assert shop.read("shop/rate01.py") == "MINE = 1\n"


def test_of_the_files_beside_a_plan_only_text_is_copied_to_be_read(shop):
    shop.git("switch", "--quiet", "--create", "epcv/todo")
    for name in ("todo.markdown", "STATUS.MD", "data.bin"):
        shop.write(name, "Something\n")
    shop.commit_all()
    shop.git("switch", "--quiet", "main")
    with files_of(Change(Git(shop.root), "todo", ".agents/changes/todo", "todo.markdown")) as root:
        copied = {file.name for file in root.iterdir()}
    assert root != shop.root and {"todo.markdown", "STATUS.MD"} <= copied and "data.bin" not in copied
