"""Damaged and newer state, awkward repositories, a rebase, and a full disk."""

import json
import resource
import shutil
import subprocess
import sys

import pytest

from epcv.change.store import Store
from epcv.errors import Refused, explain
from tests.run import bare
from tests.support.project import FOLDER, NAME

EXPORT = f"{FOLDER}/state.json"


@pytest.mark.parametrize("damaged", ["export", "store", "store and export", "store and export and commit"])
def test_a_damaged_state_is_rebuilt(shop, damaged):
    shop.work(steps=1)
    if "export" in damaged:
        shop.write(EXPORT, shop.read(EXPORT)[:200])
    if "commit" in damaged:
        shop.git("commit", "-qam", "A bad merge")
    if "store" in damaged:
        (shop.store / "state.json").write_bytes(b"\0" * 512)
    assert shop.statuses() == ["done", "pending"]
    assert ("Rebuilding it" in shop.work()) == ("store" in damaged)
    shop.assert_only("01", "02")
    assert shop.look().warnings("01") == [] and json.loads(shop.read(EXPORT))["tasks"]["02"]["status"] == "done"


@pytest.mark.parametrize("where", [EXPORT, f".git/epcv/{NAME}/state.json"])
def test_a_newer_state_is_refused_and_left_alone(shop, where):
    shop.work(steps=1)
    shop.write(where, newer := json.dumps({"version": 3, "tasks": ["unknown"]}))
    with pytest.raises(Refused, match=r"state format 3.*Upgrade epcv"):
        shop.work()
    assert shop.read(where) == newer


def test_an_update_that_fails_changes_nothing(shop):
    shop.reopen()
    store = Store(shop.store)
    with pytest.raises(ZeroDivisionError), store.update() as state:
        state.title = "Half"
        state.gates = 1 // 0
    assert store.read().title != "Half"


def test_an_edit_to_the_live_store_is_overwritten_by_the_run_that_holds_it(shop):
    shop.work(f'f=.git/epcv/{NAME}/state.json; sed s/pending/done/g "$f" > ../x; mv ../x "$f"')
    shop.assert_only("01", "02")


@pytest.mark.parametrize(
    ("prepare", "refusal"),
    [
        ("git config --unset user.email; git config user.useConfigOnly true", "git config user.name"),
        ("git checkout -q --orphan fresh", "no commits yet"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "git merge --abort"),
        ("git rebase --exec false HEAD~1 || :", "git rebase --abort"),
    ],
)
def test_a_repository_that_is_not_ready_gets_one_line(shop, prepare, refusal):
    shop.shell(prepare)
    with pytest.raises(Refused, match=refusal) as refused:
        shop.work()
    assert "\n" not in str(refused.value) and not (shop.store / "state.json").exists()


def test_a_second_run_is_refused_by_process_id(shop):
    with bare.opened(shop.root):
        for options in ({}, {"worktree": True}):
            with pytest.raises(Refused, match=f"process {bare.os.getpid()}"):
                shop.reopen(**options)
        assert shop.look().standing == "running"
    assert shop.look().standing != "running"


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_detached_head_a_submodule_and_odd_names_work(shop, jobs):
    shop.git("clone", "-q", ".", "../library")
    shop.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "vendor/library")
    shop.commit_all()
    shop.shell("git switch -q --detach; echo mine > vendor/library/notes.txt")
    shop.work("echo $TASK >> 'shop/été *.txt'", jobs=jobs)
    assert shop.landed() == ["01", "02"] and shop.git("show", "HEAD:shop/été *.txt") == "01\n02"
    assert shop.git("diff", shop.base, "HEAD", "--", "vendor") == ""
    assert shop.read("vendor/library/notes.txt") == "mine\n"


def test_progress_and_held_work_survive_a_rebase(shop):
    shop.killed(at="epcv.run.commits:Commits.land 2")
    shop.reopen()
    shop.shell("git stash; git switch main; echo new > news.txt; git add news.txt; git commit -m News; git switch -")
    shop.git("rebase", "-q", "main")
    shop.base = shop.git("rev-parse", "main")
    assert shop.look().commit("01") == shop.git("rev-parse", "HEAD")
    shop.work("touch coded-again")
    shop.assert_only("01", "02")


def test_base_chooses_where_the_branch_starts(shop):
    shop.git("branch", "release", "HEAD~1")
    shop.shell("echo new > news.txt; git add news.txt; git commit -m News")
    shop.work(base="release")
    assert shop.landed() == ["01", "02"] and not (shop.root / "news.txt").exists()
    assert (shop.look().state.base, shop.look().state.base_branch) == (shop.git("rev-parse", "release"), "release")


def test_a_fresh_clone_goes_on_from_the_branch(shop):
    shop.work(steps=1)
    shutil.rmtree(shop.root / ".git/epcv")
    shop.git("switch", "-q", "main")
    shop.work()
    shop.assert_only("01", "02")


def test_work_that_does_not_fit_on_the_disk_is_kept_for_the_next_run(shop, monkeypatch):
    """A limit on file size stands in for the full disk. The agent alone may exceed it."""
    monkeypatch.delenv("COVERAGE_PROCESS_CONFIG", raising=False)  # Coverage's data would not fit either.
    agent = "ulimit -S -f unlimited; head -c 400000 /dev/urandom > shop/big.bin; git hash-object shop/big.bin > ../id"

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))

    command = [sys.executable, bare.__file__, json.dumps({"agent": agent})]
    ended = subprocess.run(command, cwd=shop.root, preexec_fn=limit, capture_output=True, text=True)
    assert "The disk is full" in ended.stderr.splitlines()[-1]
    shop.shell("sleep 0.03; echo mine > notes.txt")
    assert "half-done work on task 01" in shop.work()
    assert shop.git("rev-parse", "stash:shop/big.bin") == (shop.scratch / "id").read_text().strip()
    assert shop.landed() == ["01", "02"] and shop.git("status", "--porcelain") == "?? notes.txt"


def test_a_full_disk_is_explained():
    assert explain(OSError(28, "No space left on device", "/x")) == "The disk is full, at /x. Free some space."
