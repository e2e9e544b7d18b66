"""Merging the base into a change, without Prefect."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from epcv.change.state import MergeSource
from epcv.errors import Exit, Refused
from epcv.run.options import Options
from tests.run import jobs
from tests.support.project import CHECK, FOLDER, KEY, SOURCES, wait_for
from tests.support.scripted_agent import usual_reply

FILE = "shop/rate01.py"
TESTS = "tests/test_prices.py"
THEIRS = "PERCENT = 1\nOWNER = 'billing'  # noqa\n"
TAKE_THEIRS = {"run": f"git show main:{FILE} > {FILE}"}
NEEDS_A_NAME = (
    "from pathlib import Path\nfrom unittest import TestCase\n\n\nclass Names(TestCase):\n    def test_it(self):\n"
    "        assert all('NAME' in file.read_text() for file in Path('shop').glob('rate*.py'))\n"
)


def with_a_test(name):
    return f"{SOURCES[TESTS]}\n    def test_{name}(self):\n        assert total({len(name)}, 1) == {len(name) + 1}\n"


@pytest.fixture
def done(shop):
    shop.configure("fix_rounds = 1\nmutation = false", checks=[CHECK])
    (shop.root / FOLDER / "03-tasks-02-rate.md").unlink()
    shop.commit_all()
    assert jobs.follow(shop, Options("batch"))[0].exit_code == Exit.DONE
    (shop.scratch / "calls.jsonl").write_text("")
    return shop


def sync(shop, name=KEY, **options):
    source = MergeSource(commit=shop.git("rev-parse", "main"), name="main", is_base=True)
    result, warnings = jobs.follow(shop, Options("sync", merge=source, **options), name)
    assert shop.git("status", "--porcelain", "--untracked-files=no") == ""
    return result.exit_code, warnings


def roles(shop):
    return [call["role"] for call in shop.calls()]


def is_merged(shop):
    return shop.git("rev-list", "--count", f"{jobs.BRANCH}..main") == "0"


@pytest.mark.parametrize("worktree", [False, True])
def test_a_clean_merge_takes_all_of_the_base_and_calls_no_model(done, worktree):
    theirs = {
        "deploy/live.ini": "replicas = 4\n",
        "epcv.toml": f"# Edited on main.\n{done.read('epcv.toml')}",
        ".agents/changes/OTHER-2-tax/00.request.md": "Tax\n",
        ".gitignore": f"{SOURCES['.gitignore']}build/\n",
    }
    if not worktree:
        theirs[f"{FOLDER}/03-tasks-00-READBEFORE.md"] = "# Before you start\n\nEdited on main.\n"
    done.commit_on("main", theirs)
    done.write("mine.txt", "Untracked\n")
    if worktree:
        done.git("switch", "--quiet", "main")
    assert sync(done, worktree=worktree)[0] == Exit.DONE
    assert is_merged(done) and roles(done) == [] and done.look().verified and done.look().standing == "done"
    assert done.git("diff", "--name-only", "main", jobs.BRANCH, "--", *theirs) == ""
    assert all(done.read(path) == text for path, text in theirs.items()) and done.read("mine.txt") == "Untracked\n"
    assert done.landed(jobs.BRANCH) == ["01"]


def test_a_conflict_is_a_task_and_the_bases_changes_are_not_the_coders(done):
    done.commit_on("main", {FILE: THEIRS, "deploy/live.ini": "replicas = 4\n", TESTS: None})
    done.script({"coder": [{"idle": True}, TAKE_THEIRS]})
    assert sync(done)[0] == Exit.DONE
    assert roles(done) == ["coder", "coder", "verifier"] and is_merged(done) and done.read(FILE) == THEIRS
    first, second = (call["prompt"] for call in done.calls("coder"))
    assert all(text in first for text in ("+OWNER = 'billing'", f"Edit {FILE}")) and "Conflict markers" in second
    assert "-<<<<<<< branch" in done.calls("verifier")[0]["prompt"]
    status = done.look().as_json()
    assert (status["state"], status["verified"], status["phases"]) == ("done", True, [])
    assert [(task["id"], task["status"], task["warnings"]) for task in status["tasks"]][1] == ("merge-1", "done", [])
    assert len(done.git("log", "-1", "--format=%P", status["tasks"][1]["commit"]).split()) == 2
    assert [file["path"] for file in done.json("review", KEY)["files"]] == ["tests/test_rate01.py"]


@pytest.mark.parametrize("side", ["main", jobs.BRANCH])
def test_neither_sides_new_test_can_be_dropped_from_a_conflict(done, side):
    done.commit_on("main", {TESTS: with_a_test("base")})
    done.commit_on(jobs.BRANCH, {TESTS: with_a_test("the_change")})
    both = with_a_test("base") + with_a_test("the_change").removeprefix(SOURCES[TESTS])
    (done.scratch / "both.py").write_text(both)
    done.script({"coder": [{"run": f"git show {side}:{TESTS} > {TESTS}"}, {"run": f'cp "$SCRATCH/both.py" {TESTS}'}]})
    assert sync(done)[0] == Exit.DONE
    assert len(done.calls("coder")) == 2 and done.read(TESTS) == both and done.look().warnings("merge-1") == []


def test_a_red_merge_is_fixed_but_not_by_deleting_the_bases_test(done):
    done.commit_on("main", {"tests/test_names.py": NEEDS_A_NAME})
    code = done.git("rev-parse", "HEAD:shop", "HEAD:tests")
    declared = usual_reply("coder") | {"changed_tests": [{"path": "tests/test_names.py", "reason": "In the way."}]}
    deletes = {"run": f"rm -f tests/test_names.py; echo '# Tried' >> {FILE}"}
    done.script({"coder": [deletes, deletes | {"reply": declared}]})
    exit_code, warnings = sync(done)
    assert exit_code == Exit.FAILED and not is_merged(done) and done.git("rev-parse", "HEAD:shop", "HEAD:tests") == code
    assert "# Tried" in done.stashed() and f"git stash apply {done.git('rev-parse', 'stash')}" in warnings
    assert (done.look().standing, done.look().verified, done.statuses()) == ("done", True, ["done"])

    done.script({"coder": [{"run": f"echo 'NAME = \"first\"' >> {FILE}"}]})
    assert sync(done)[0] == Exit.DONE
    assert is_merged(done) and done.landed() == ["01", "merge-2"] and "test_names" in done.calls("coder")[-1]["prompt"]


@pytest.mark.parametrize("conflict", [{}, {FILE: THEIRS}])
def test_a_base_that_is_red_by_itself_is_not_given_to_a_coder(done, conflict):
    done.commit_on("main", {"shop/prices.py": "def total(net, tax):\n    return 0\n"} | conflict)
    exit_code, warnings = sync(done)
    assert exit_code == Exit.FAILED and "red on main by itself" in warnings
    assert roles(done) == [] and not is_merged(done)


def test_a_merge_that_is_stopped_goes_on_with_its_work_or_is_stashed_by_another_run(done):
    done.commit_on("main", {FILE: THEIRS})
    done.script({"coder": [TAKE_THEIRS], "verifier": [jobs.NO_LOGIN, jobs.NO_LOGIN, {}]})
    assert sync(done)[0] == Exit.STOPPED and done.read(FILE) == "PERCENT = 1\n"
    assert jobs.follow(done, Options("batch"))[0].exit_code == Exit.DONE
    assert not is_merged(done) and "OWNER" in done.stashed()

    assert sync(done)[0] == Exit.STOPPED
    assert sync(done)[0] == Exit.DONE
    assert roles(done) == ["coder", "verifier", "coder", "verifier", "verifier"] and done.read(FILE) == THEIRS


def test_what_only_a_person_can_merge_is_refused_with_nothing_lost(done):
    done.commit_on("main", {"NOTES.txt": "Theirs\n"})
    done.write("NOTES.txt", "Mine\n")
    with pytest.raises(Refused, match=r"NOTES\.txt, where you have work that is not committed"):
        sync(done)
    assert done.read("NOTES.txt") == "Mine\n"
    (done.root / "NOTES.txt").unlink()
    done.commit_on("main", {"deploy/live.ini": "replicas = 4\n"})
    done.commit_on(jobs.BRANCH, {"deploy/live.ini": "replicas = 5\n"})
    with pytest.raises(Refused, match=r"deploy/live\.ini, which no coder may change"):
        sync(done)
    assert roles(done) == [] and not is_merged(done)


def test_a_plan_of_another_format_has_its_merge_in_no_file(shop):
    shop.configure(checks=[CHECK])
    shop.commit_on("main", {"TODO.md": "- [ ] 1. Add the first rate\n"})
    jobs.follow(shop, Options("batch"), "TODO.md")
    shop.commit_on("main", {FILE: THEIRS})
    shop.script({"coder": [TAKE_THEIRS]})
    assert sync(shop, "TODO.md")[0] == Exit.DONE
    assert shop.read("TODO.md") == "- [x] 1. Add the first rate\n" and shop.landed() == ["1", "merge-1"]
    assert shop.json("status", "TODO.md")["verified"] is True


@pytest.mark.flows
def test_the_command_fetches_the_base_and_keeps_a_squash_up_to_date(project):
    project.write_plan(1)
    project.batch()
    project.epcv("finish", KEY, "--squash", "--without-folder")
    project.git("init", "--quiet", "--bare", project.scratch / "remote.git")
    project.git("remote", "add", "origin", project.scratch / "remote.git")
    project.commit_on("main", {"NOTES.txt": "Hello\n"})
    project.git("push", "--quiet", project.scratch / "remote.git", "main")
    pushed = project.git("rev-parse", "main")
    project.git("branch", "--force", "main", "main~")

    assert "Merged origin/main, with no conflict" in project.epcv("sync", KEY)
    squash = jobs.BRANCH.replace("epcv/", "epcv/squashed/")
    assert project.git("rev-parse", f"{squash}^") == pushed
    assert project.git("diff", "--name-only", pushed, squash).split() == [FILE, "tests/test_rate01.py"]
    tip = project.git("rev-parse", "HEAD")
    assert "up to date" in project.epcv("sync", KEY) and project.git("rev-parse", "HEAD") == tip


def test_a_merge_is_held_to_the_checks_that_the_base_has_now(done):
    settings = done.read("epcv.toml")
    done.commit_on("main", {"lint.sh": "exit 0\n", "epcv.toml": settings.replace('= ["', '= ["sh lint.sh", "', 1)})
    assert sync(done)[0] == Exit.DONE
    stricter = {
        "style.sh": "! grep -r 'T = 1$' shop\n",
        "epcv.toml": settings.replace('= ["', '= ["sh style.sh", "', 1),
    }
    done.commit_on("main", {"lint.sh": None} | stricter)
    done.script({"coder": [{"run": f"echo 'PERCENT = 1  # whole' > {FILE}"}]})
    assert sync(done)[0] == Exit.DONE
    assert roles(done) == ["coder", "verifier"] and done.look().verified


def test_a_conflict_without_markers_says_which_side_is_kept(done):
    done.commit_on("main", {"logo.png": "base\0"})
    done.commit_on(jobs.BRANCH, {"logo.png": "ours\0"})
    assert sync(done)[0] == Exit.DONE
    kept = "logo.png had a conflict that no marker shows. It is as this change has it, without the edit of main."
    assert done.look().warnings("merge-1") == [kept] and kept in done.calls("verifier")[0]["prompt"]


def test_only_a_persons_merge_with_work_of_its_own_needs_attention(done):
    done.commit_on("main", {"NOTES.txt": "Hello\n"})
    done.git("merge", "--quiet", "--no-edit", "main")
    assert done.json("review", KEY)["attention"] == []
    done.commit_on("main", {FILE: THEIRS})
    done.shell(f"git merge main; echo 'PERCENT = 1  # mine' > {FILE}; git commit --all --message Resolved")
    assert ["(Resolved)" in item["message"] for item in done.json("review", KEY)["attention"]] == [True]


KILLED_AFTER_THE_COMMIT = """
import os, pathlib, sys, types
from epcv.change.state import MergeSource
from epcv.run.options import Options
from epcv.workspace.workspace import Workspace
from tests.run import jobs
Workspace.advance = lambda *_: os.kill(os.getpid(), 9)
source = MergeSource(commit=sys.argv[1], name="main", is_base=True)
jobs.follow(types.SimpleNamespace(root=pathlib.Path.cwd()), Options("sync", merge=source))
"""


def test_a_kill_after_the_merge_commit_repeats_nothing_and_leaves_no_old_file(done):
    theirs = {
        FILE: THEIRS,
        "epcv.toml": f"# Edited.\n{done.read('epcv.toml')}",
        ".agents/changes/B-2/00.request.md": "Tax\n",
    }
    done.commit_on("main", theirs)
    done.script({"coder": [TAKE_THEIRS]})
    command = [sys.executable, "-P", "-c", KILLED_AFTER_THE_COMMIT, done.git("rev-parse", "main")]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.run(command, cwd=done.root, env=env, capture_output=True).returncode == -9
    wait_for(lambda: all((folder / "died").exists() for folder in (done.store / "processes").iterdir()))
    assert sync(done)[0] == Exit.DONE
    assert roles(done) == ["coder", "verifier"] and all(done.read(path) == text for path, text in theirs.items())
