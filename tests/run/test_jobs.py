"""What jobs share: the checkout, the stash, hooks, dependencies and limits."""

import contextlib
import json

import pytest

from epcv.errors import GitError, Refused, Stopped
from epcv.run.checkout.setup import install_again
from epcv.run.coding import coding
from tests.run import bare
from tests.run.jobs import BRANCH, after, after_landing, attempts, until, work
from tests.support.project import FOLDER, NAME

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("meanwhile", "said"),
    [
        ("git switch -q main", "was taken off"),
        ("echo mine > NOTES; git add NOTES; git commit -qm Mine NOTES", "was moved"),
        (f"touch .git/refs/heads/{BRANCH}.lock", "cannot lock"),
    ],
)
def test_a_landing_that_cannot_be_made_leaves_the_checkout_alone(shop, meanwhile, said):
    shop.script({"verifier 01": [{"run": f"cd '{shop.root}'; {meanwhile}"}]})
    shop.shell(f"git rm -q {FOLDER}/03-tasks-02-rate.md; git commit -qm 'One task'")
    with pytest.raises((Stopped, GitError), match=said):
        work(shop)
    assert shop.git("status", "--porcelain", "--", ":!.agents") == "" and not shop.git("diff", "--cached")
    shop.script({})
    work(shop)
    assert shop.landed() == ["01"] and len(shop.calls("coder")) == 1
    assert (shop.root / "NOTES").exists() == (said == "was moved")


def test_another_branchs_copy_of_the_plan_reopens_nothing(shop):
    shop.work(steps=0)
    shop.shell(f"git switch -q main; git merge -q {BRANCH}")
    shop.work(steps=1)
    with bare.opened(shop.root) as run:
        shop.git("switch", "--quiet", "--detach", f"{shop.look().commit('01')}^")
        run.plan_sync.sync()
        assert run.state.tasks["01"].status == "done"
        run.checkouts.return_to_branch()
    assert shop.git("branch", "--show-current") == BRANCH and shop.statuses() == ["done", "pending"]


def test_an_agent_cannot_pop_the_stash_of_a_job_that_gave_up(shop):
    shelved = until("git for-each-ref | grep -q /stashed/")
    shop.script(
        {
            "coder 01": [{"run": f'git stash -u; touch "$SCRATCH/stashed"; {shelved}; sleep 0.5; git stash pop'}],
            "coder 02": [{"run": after("stashed"), "reply": {"status": "blocked", "summary": "It needs a key."}}],
        }
    )
    work(shop)
    assert shop.changed() == {"shop/rate01.py", "tests/test_rate01.py"}
    assert shop.git("stash", "list", "--format=%H %gs") == (
        f"{shop.look().state.tasks['02'].stash} epcv {NAME}: task 02 was blocked"
    )


def test_a_stash_that_a_kill_left_unlisted_is_listed_once(shop):
    with bare.opened(shop.root) as run, coding(run):
        pass
    shop.write("shop/extra.py", "Work\n")
    workspace = run.checkouts.home.workspace
    stash = workspace.shelve(workspace.snapshot(), "Its work", later=True)
    assert shop.git("stash", "list") == ""
    shop.reopen()
    assert shop.git("stash", "list", "--format=%H %gs") == f"{stash} Its work"
    shop.git("stash", "drop")
    shop.reopen()
    assert shop.git("stash", "list") == ""


def test_a_hook_that_one_agent_removes_is_not_taken_for_absent_by_the_next(shop):
    hook = shop.root / ".git/hooks/pre-commit"
    shop.hook("pre-commit", f"git diff --cached --name-only >> '{shop.scratch}/hooked'")
    late = until(f"[ -e '{shop.scratch}/removed' ]")
    shop.configure(f"setup = {json.dumps([f'case $PWD in *job-2) {late};; esac'])}", checks=["true"])
    first = f"rm '{hook}'; touch \"$SCRATCH/removed\"; {after('second')}"
    second = f'touch "$SCRATCH/second"; {after_landing("0")}'
    shop.script({"coder": [{"run": f"case $PWD in *job-1) {first};; *) {second};; esac"}]})
    work(shop)
    assert hook.exists() and {"shop/rate01.py", "shop/rate02.py"} <= set((shop.scratch / "hooked").read_text().split())


def test_what_a_task_installs_under_its_own_ignore_rule_survives_the_catch_up(shop):
    shop.configure(checks=["test ! -e shop/rate02.py || test -e node_modules/dep/index.js"])
    install = "echo node_modules/ >> .gitignore; mkdir -p node_modules/dep; touch node_modules/dep/index.js"
    shop.script({"coder 02": [{"run": f"{install}; {after_landing('01')}"}]})
    work(shop)
    assert attempts(shop) == [("done", 1)] * 2 and "node_modules" not in shop.git("log", "--all", "--name-only")


INSTALL = "! grep -q '<<<<' requirements.txt && mkdir -p lib && cp requirements.txt lib/"
INSTALLED = "cmp requirements.txt lib/requirements.txt"


def with_dependencies(shop, at_the_end=INSTALLED, ignored="lib/", setup=(INSTALL,)):
    shop.shell(f"echo {ignored} >> .gitignore; echo old > requirements.txt")
    shop.configure(f"setup = {json.dumps(setup)}", checks=["CHECKS"])
    checks = f'"{INSTALLED if setup else "true"}", {{ run = "{at_the_end} # At the end", when = "phase" }}'
    shop.write("epcv.toml", shop.read("epcv.toml").replace('"CHECKS"', checks))
    shop.commit_all()
    shop.shell(INSTALL)
    added = f"echo new >> requirements.txt; {INSTALL if setup else ''}"
    shop.script({"coder 01": [{"run": added}], "coder 02": [{"run": after_landing("01")}]})


@pytest.mark.parametrize("worktree", [False, True])
def test_a_dependency_that_one_task_adds_is_installed_for_the_others(shop, worktree):
    with_dependencies(shop)
    said = work(shop, inspected=True, worktree=worktree)
    assert attempts(shop) == [("done", 1)] * 2 and shop.look().state.phases[1].status == "passed"
    assert ("Install the dependencies here too" in said) != worktree
    assert shop.read("lib/requirements.txt") == "old\n"


def test_setup_may_write_again_what_git_does_not_ignore(shop):
    with_dependencies(shop, ignored="nothing", setup=[INSTALL, "touch lib/$(wc -l < requirements.txt | tr -d ' ')"])
    shop.shell("git switch -qc held; echo new >> requirements.txt; git commit -qam New; git switch -q main")
    with bare.opened(shop.root, listener := bare.Listener(), jobs=2) as run:
        with run.checkouts.pool.for_job(shop.base) as checkout:
            checkout.workspace.move_to(shop.git("rev-parse", "held"))
            assert install_again(checkout, checkout.workspace.head_tree, run.checkouts.context)
        assert {file.name for file in (checkout.workspace.root / "lib").iterdir()} == {"1", "2", "requirements.txt"}
        assert (checkout.workspace.root / "lib/requirements.txt").read_text() == "old\nnew\n"
        assert checkout.workspace.snapshot() == checkout.workspace.head_tree and not listener.heard


def test_a_manifest_that_was_in_conflict_is_installed_once_it_is_resolved(shop):
    with_dependencies(shop)
    first = f"echo new >> requirements.txt; {INSTALL}; {after('coding')}"
    second = f'echo other >> requirements.txt; {INSTALL}; touch "$SCRATCH/coding"; {after_landing("01")}'
    resolved = "printf 'old\\nnew\\nother\\n' > requirements.txt"
    shop.script({"coder 01": [{"run": first}], "coder 02": [{"run": second}, {"run": resolved}]})
    assert "setup" not in work(shop)
    assert attempts(shop) == [("done", 1), ("done", 2)]


def test_held_work_has_its_dependencies_in_a_new_worktree(shop):
    with_dependencies(shop)
    shop.script({"coder 01": [{"run": f"echo new >> requirements.txt; {INSTALL}"}], "verifier": [{"exit": 77}]})
    with pytest.raises(Stopped, match="cannot be used"):
        work(shop, jobs=1, worktree=True)
    shop.script({})
    work(shop, jobs=1, worktree=True)
    assert attempts(shop) == [("done", 1)] * 2


@pytest.mark.parametrize("setup", [[INSTALL], []])
def test_no_task_is_blamed_for_what_a_worktree_lacks_at_the_inspection(shop, setup):
    shop.write(".env", "KEY=1\n")
    with_dependencies(shop, at_the_end="test -e .env", setup=setup)
    with pytest.raises(Stopped, match="red in a worktree") if setup else contextlib.nullcontext():
        work(shop, inspected=True)
    assert attempts(shop) == [("done", 1)] * 2 and shop.look().state.phases[1].needs_inspection == bool(setup)


def test_a_persons_experiment_at_a_gate_stays_off_the_branch(shop):
    shop.work(steps=1)
    with bare.opened(shop.root) as run:
        tip = shop.git("rev-parse", "HEAD")
        shop.shell("git switch -qc experiment; git commit -q --allow-empty -m Mine")
        run.checkouts.return_to_branch()
    assert (shop.git("branch", "--show-current"), shop.git("rev-parse", "HEAD")) == (BRANCH, tip)


def test_a_setup_that_fails_stops_the_run_and_costs_no_round(shop):
    shop.configure('setup = ["echo No such package; false"]', checks=["true"])
    with pytest.raises(Stopped, match=r"failed in a worktree:\nNo such package"):
        work(shop)
    assert attempts(shop) == [("pending", 0)] * 2 and len(shop.git("worktree", "list").splitlines()) == 1


def test_copying_a_folder_leaves_its_tracked_files_as_committed(shop):
    shop.shell("mkdir conf; echo conf/local.ini >> .gitignore; echo committed > conf/shop.ini")
    shop.configure('copy = ["conf"]', checks=["grep -q committed conf/shop.ini && test -e conf/local.ini"])
    shop.shell("echo edited > conf/shop.ini; touch conf/local.ini")
    work(shop, worktree=True)
    assert sorted(shop.landed(BRANCH)) == ["01", "02"]


def test_an_exclusive_check_and_the_proofs_never_overlap(shop):
    port = f"mkdir '{shop.scratch}/port' && sleep 0.3 && rmdir '{shop.scratch}/port'"
    shop.write("epcv.toml", shop.read("epcv.toml").replace('["true"]', f'[{{ run = "{port}", exclusive = true }}]'))
    for task in ("01", "02"):
        file = next((shop.root / ".agents").rglob(f"03-tasks-{task}-*"))
        proof = f"test -e shop/rate{task}.py && {port.replace('0.3', '1')}"
        file.write_text(f"{file.read_text()}\n## Proof\n\n```sh\n{proof}\n```\n")
    shop.commit_all()
    assert "flaky" not in work(shop).lower()
    assert attempts(shop) == [("done", 1)] * 2


def test_one_jobs_rate_limit_holds_back_the_other(shop):
    limited = {
        "idle": True,
        "run": f'{after("coding")}; touch "$SCRATCH/limited"',
        "exit": 75,
        "reply": {"retry_after": 4},
    }
    shop.script(
        {"coder 01": [limited, {}], "coder 02": [{"run": f'touch "$SCRATCH/coding"; {after("limited")}', "wait": 1}]}
    )
    work(shop)
    assert shop.calls("verifier", "02")[0]["time"] >= (shop.scratch / "limited").stat().st_mtime + 4
    assert attempts(shop) == [("done", 1)] * 2


def test_edits_made_in_the_worktree_at_a_gate_outlive_it(shop):
    shop.configure('setup = ["touch made-by-setup"]', checks=["true"])
    listener = bare.Listener()
    with (
        pytest.raises(Refused, match="worktree has uncommitted"),
        bare.opened(shop.root, listener, worktree=True) as run,
    ):
        work_there = run.checkouts.home.workspace.root
        with coding(run):
            run.commits.checkpoint("Wait at a gate")
        for name in ("prices", "new"):
            (work_there / f"shop/{name}.py").write_text(f"# My {name}\n")
        with coding(run):
            pass
    assert not work_there.exists() and "git stash apply" in listener.heard
    assert shop.git("stash", "show", "--name-only").split() == ["shop/new.py", "shop/prices.py"]


def test_a_commit_made_there_on_no_branch_outlives_it_too(shop):
    with bare.opened(shop.root, listener := bare.Listener(), worktree=True) as run:
        run.checkouts.enter_branch()
        run.checkouts.home.workspace.git("switch", "--quiet", "--detach")
        run.checkouts.home.workspace.git("commit", "--allow-empty", "--message", "Mine")
    assert shop.git("log", "-1", "--format=%s", listener.heard.split()[-1]) == "Mine"
