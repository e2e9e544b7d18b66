"""Done means that the branch's tip, as it is now, has passed every check and proof."""

import json
import sysconfig
import venv

import pytest

from epcv.change import lock
from epcv.change.report import tip_verdict
from epcv.config.load import load_config
from epcv.run.lookup.locate import find_change
from epcv.run.verification.tip import verify_at_rest
from epcv.tasks.finish import finish_change
from tests.run import jobs
from tests.support.project import CHECK, FOLDER, KEY, NAME

pytestmark = pytest.mark.slow

BRANCH = f"epcv/{NAME}"
BREAK = "sed -i 's/net + tax/net - tax/' shop/prices.py"


@pytest.fixture
def finished(shop):
    """Each run of its check leaves a line with the folder in which it ran."""

    def finish(top="", check=CHECK):
        shop.configure(top, checks=[f"pwd >> {shop.scratch}/runs; {check}"])
        jobs.work(shop, jobs=1, inspected=True)
        (shop.scratch / "runs").write_text("")
        return shop

    return finish


def verify(shop):
    change = find_change(KEY, shop.root)
    with lock.running(change.store.run_lock, NAME):
        return verify_at_rest(change, load_config(shop.root), print, print)


def standing(shop):
    status = shop.look().as_json()
    return status["state"], status["verified"]


def places(shop):
    return ["checkout" if line == str(shop.root) else "worktree" for line in shop.read("../runs").splitlines()]


def commit(shop, command):
    shop.shell(f"{command}; git add -A; git commit -qm Mine")


def test_the_record_goes_by_the_code_and_a_verified_tip_costs_nothing(finished):
    shop = finished()
    assert standing(shop) == ("done", False)
    assert verify(shop).verified
    commit(shop, f"echo Notes > {FOLDER}/notes.md")
    assert verify(shop).verified and places(shop) == ["checkout"]
    shop.git("switch", "-q", "main")
    assert standing(shop) == ("done", True)

    commit(shop, "echo Hello > NOTES.txt")
    shop.git("rebase", "-q", "main", BRANCH)
    assert standing(shop) == ("done", False)
    assert verify(shop).verified and len(shop.calls()) == 5


def test_a_red_tip_stays_failed_until_a_later_one_passes(finished):
    shop = finished()
    commit(shop, BREAK)
    verdict = tip_verdict(verify(shop))
    assert "test_prices.Total.test_it" in verdict and f"epcv amend {NAME}" in verdict
    assert standing(shop) == ("failed", False)
    commit(shop, "git checkout main shop/prices.py")
    assert standing(shop) == ("failed", False)
    verify(shop)
    assert standing(shop) == ("done", True)


def test_going_back_to_code_that_has_passed_is_verified_at_once(finished):
    shop = finished()
    verify(shop)
    commit(shop, BREAK)
    verify(shop)
    shop.git("revert", "--no-edit", "HEAD")
    assert standing(shop) == ("done", True)


def test_a_new_check_or_proof_has_to_pass_too(finished):
    shop = finished()
    verify(shop)
    settings = shop.read("epcv.toml")
    shop.write("epcv.toml", settings.replace("checks = [", 'checks = ["true", '))
    assert standing(shop) == ("done", False)
    shop.write("epcv.toml", settings)
    assert standing(shop) == ("done", True)
    (shop.root / "epcv.toml").unlink()
    assert standing(shop) == ("done", True)

    shop.write("epcv.toml", settings)
    commit(shop, f"printf '\\n## Proof\\n\\n```sh\\ntest -e missing\\n```\\n' >> {FOLDER}/03-tasks-01-rate.md")
    assert standing(shop) == ("done", False)
    assert "Task 01's proof" in tip_verdict(verify(shop))


def test_what_a_task_writes_in_the_change_folder_is_code(shop):
    shop.write_plan(2, files=[f"{FOLDER}/tool.py"])
    shop.script({"coder": [{"run": f"echo $EPCV_TASK > {FOLDER}/tool.py"}]})
    jobs.work(shop, jobs=1, inspected=True)
    assert verify(shop).verified
    commit(shop, f"echo mine > {FOLDER}/tool.py")
    assert standing(shop) == ("done", False)


@pytest.mark.parametrize("elsewhere", ["git switch -q main", "git checkout -q main shop/prices.py"])
def test_only_the_commits_are_judged_and_the_checkout_is_left_as_it_is(finished, elsewhere):
    shop = finished()
    commit(shop, BREAK)
    shop.shell(elsewhere)
    before = shop.git("status", "--porcelain", "--branch")
    assert verify(shop).verification.outcome == "failed" and set(places(shop)) == {"worktree"}
    assert shop.git("status", "--porcelain", "--branch") == before
    assert len(shop.git("worktree", "list").splitlines()) == 1


def test_with_setup_a_file_that_is_in_no_commit_cannot_help(shop, finished):
    shop.write(".git/info/exclude", "shop/extra.py\n")
    shop.script({"coder 02": [{"run": "touch shop/extra.py; echo 'from . import extra' >> shop/rate02.py"}]})
    finished('setup = ["true"]')
    status = verify(shop)
    assert (status.verification.outcome, status.verification.place) == ("failed", "worktree")
    assert "test_rate02" in tip_verdict(status) and "checkout" not in places(shop)


@pytest.mark.parametrize(
    ("setup", "why"), [("echo No network; false", "No network"), ("true", "is red without the change too")]
)
def test_a_worktree_that_cannot_judge_gives_way_to_the_checkout(shop, finished, setup, why):
    shop.write(".env", "KEY=1")
    finished(f"setup = {json.dumps([setup])}", check="test -e .env")
    shop.git("switch", "-q", "main")
    status = verify(shop)
    assert standing(shop) == ("done", False) and why in tip_verdict(status) and "passed" not in tip_verdict(status)

    shop.git("switch", "-q", BRANCH)
    status = verify(shop)
    assert status.verified and places(shop)[-1] == "checkout" and why in status.change_warnings[0]


def test_a_worktree_whose_python_imports_the_checkout_verifies_nothing(shop, finished):
    venv.create(environment := shop.scratch / "environment")
    packages = sysconfig.get_path("purelib", vars={"base": environment})
    shop.write(f"{packages}/shop.pth", f"{shop.root}\n")
    finished(check=f"{environment}/bin/python -I -B -c 'from shop.prices import total; assert total(1, 2) == 3'")
    commit(shop, BREAK)
    shop.git("switch", "-q", "main")
    assert "shop.pth" in tip_verdict(verify(shop)) and standing(shop) == ("done", False)


def test_the_description_of_a_red_tip_claims_nothing(finished):
    shop = finished()
    commit(shop, BREAK)
    assert not finish_change(find_change(KEY, shop.root), load_config(shop.root)).complete
    description = shop.read(f"{FOLDER}/05-gitlab-mr.md")
    assert "The tip is red" in description and "test_prices.Total.test_it" in description
    assert "passed" not in description and "Closes" not in description


def add_proof(shop, command):
    commit(shop, f"printf '\\n## Proof\\n\\n```sh\\n{command}\\n```\\n' >> {FOLDER}/03-tasks-01-rate.md")


def test_a_check_that_the_branch_adds_counts_from_any_checkout(finished):
    shop = finished()
    verify(shop)
    commit(shop, """sed -i 's/checks = \\[/checks = ["test -e CHANGELOG", /' epcv.toml""")
    shop.git("switch", "-q", "main")
    assert "test -e CHANGELOG" in tip_verdict(verify(shop))
    assert not shop.look().verified


@pytest.mark.parametrize(
    "edit",
    [
        "touch shop/extra.py; echo 'from . import extra' >> shop/prices.py; git commit -qam Mine",
        f"{BREAK}; git commit -qam Mine; git update-index --assume-unchanged shop/prices.py; "
        "git show main:shop/prices.py > shop/prices.py",
    ],
    ids=["never added", "assumed unchanged"],
)
def test_code_that_is_only_in_the_checkout_cannot_help(finished, edit):
    shop = finished()
    shop.git("config", "grep.lineNumber", "true")
    shop.shell(edit)
    assert verify(shop).verification.outcome == "failed"


def test_an_edit_in_a_submodule_cannot_help(shop, finished):
    shop.shell("git clone -q . ../library; git -c protocol.file.allow=always submodule add -q ../library")
    shop.commit_all()
    finished(check="grep -q mine library/shop/prices.py || ! test -e NEW")
    commit(shop, "touch NEW")
    shop.shell("echo '# mine' >> library/shop/prices.py")
    assert not verify(shop).verified


def test_untracked_code_that_nothing_names_costs_no_worktree(finished):
    shop = finished()
    shop.write("my_experiment.py", "pass\n")
    assert verify(shop).verified and places(shop) == ["checkout"]


def test_untracked_code_is_named_where_only_the_checkout_can_judge(shop, finished):
    shop.write(".git/info/exclude", ".env\n")
    shop.write(".env", "KEY=1")
    finished(check="test -e .env")
    shop.shell("touch shop/extra.py; echo 'from . import extra' >> shop/prices.py; git commit -qam Mine")
    status = verify(shop)
    assert status.verified and "shop/extra.py" in status.change_warnings[0]


def test_a_proof_that_fails_in_a_worktree_with_no_setup_is_not_called_red(shop, finished):
    shop.write(".git/info/exclude", ".env\n")
    shop.write(".env", "KEY=1")
    add_proof(shop, "test -e .env -a -e shop/rate01.py")
    finished()
    shop.git("switch", "-q", "main")
    assert "test -e .env" in tip_verdict(verify(shop)) and standing(shop) == ("done", False)


@pytest.mark.parametrize("through", ["script", "proof"])
def test_an_editable_install_is_found_behind_a_script_or_a_proof(shop, finished, through):
    venv.create(environment := shop.scratch / "environment")
    shop.write(f"{sysconfig.get_path('purelib', vars={'base': environment})}/shop.pth", f"{shop.root}\n")
    shop.write("use.py", "from shop.prices import total; assert total(1, 2) == 3\n")
    command = f"{environment}/bin/python -I -B use.py"
    shop.write("test.sh", f"#!/bin/sh\n{command}\n")
    commit(shop, "chmod +x test.sh")
    finished(check="./test.sh" if through == "script" else "true")
    if through == "proof":
        add_proof(shop, command)
    commit(shop, BREAK)
    shop.git("switch", "-q", "main")
    assert "shop.pth" in tip_verdict(verify(shop)) and not shop.look().verified


def test_after_a_rebase_the_worktree_is_tried_on_the_new_base(shop, finished):
    shop.write(".git/info/exclude", ".env\n")
    shop.write(".env", "KEY=1")
    finished('setup = ["true"]')
    shop.git("switch", "-q", "main")
    commit(shop, """echo 'open(".env").close()' > tests/test_env.py""")
    shop.git("rebase", "-q", "main", BRANCH)
    status = verify(shop)
    assert status.verified and "is red without the change too" in status.change_warnings[0]


def test_a_stray_script_does_not_make_the_tip_red(shop, finished):
    shop.write(".git/info/exclude", ".env\n")
    shop.write(".env", "KEY=1")
    add_proof(shop, "test -e .env -a -e shop/rate01.py")
    finished()
    shop.write("test.py", "print(1)\n")
    assert verify(shop).verified


def test_the_checks_of_the_checkout_count_beside_the_branchs_own_settings(shop, finished):
    shop.write(".git/info/exclude", ".env\n")
    shop.write(".env", "KEY=1")
    add_proof(shop, "test -e .env -a -e shop/rate01.py")
    finished()
    commit(shop, """sed -i '1i setup = ["true"]\\ncopy = [".env"]' epcv.toml""")
    shop.git("switch", "-q", "main")
    assert verify(shop).verified
    commit(shop, """sed -i 's#checks = \\[#checks = ["test ! -e shop/rate01.py", #' epcv.toml""")
    assert verify(shop).verification.outcome == "failed"
