"""When `setup` runs again in a job's worktree, its files and a task's work stay apart."""

import json
from unittest import mock

import pytest

from epcv.errors import Interrupted, Stopped
from epcv.run.checkout import setup
from tests.run.jobs import after, after_landing, attempts, work


def test_a_coders_ignored_file_is_not_taken_for_setups(shop):
    shop.shell("echo 'local_*' >> .gitignore")
    check = "! grep -qs local_rates shop/rate02.py || test -e shop/local_rates.py"
    shop.configure('setup = ["true"]\nfix_rounds = 1', checks=[check])
    conflict = f'echo b > requirements.txt; touch "$SCRATCH/begun"; {after_landing("01")}'
    lean = "echo ab > requirements.txt; echo X = 1 > shop/local_rates.py; echo 'import local_rates' >> shop/rate02.py"
    first = {"run": f"echo a > requirements.txt; {after('begun')}"}
    shop.script({"coder 01": [first], "coder 02": [{"run": conflict}, {"run": lean}]})
    work(shop)
    assert shop.statuses() == ["done", "failed"] and shop.git("log", "--all", "--", "shop/local_rates.py")


def test_what_a_coder_installed_and_was_removed_is_installed_again(shop):
    shop.shell("echo 'libs/' >> .gitignore")
    install = "test ! -e requirements.txt || { mkdir -p libs; touch libs/dep.txt; }"
    shop.configure(f"setup = {json.dumps([install])}", checks=["test ! -e requirements.txt || test -e libs/dep.txt"])
    shop.write_plan(2, needs={2: "Task 01"})
    shop.script({"coder 01": [{"run": f"echo a > requirements.txt; {install}"}]})
    work(shop)
    assert attempts(shop) == [("done", 1)] * 2


def test_what_a_failed_task_installed_does_not_serve_the_next(shop):
    shop.shell("printf 'build/\\n*.log\\n' >> .gitignore")
    shop.write("requirements.txt", "a\n")
    install = "mkdir -p build; cp requirements.txt build/installed"
    shop.shell(install)
    shop.configure(f"setup = {json.dumps([install])}", checks=["cmp requirements.txt build/installed"])
    shop.write_plan(3)
    blocked = {"status": "blocked", "summary": "It needs a key."}
    first = {"run": f"echo b >> requirements.txt; {install}; touch pip.log; {after('begun')}", "reply": blocked}
    shop.script({"coder 01": [first], "coder 02": [{"run": f'touch "$SCRATCH/begun"; {after_landing("03")}'}]})
    work(shop)
    assert shop.calls("coder", "01")[0]["cwd"] == shop.calls("coder", "03")[0]["cwd"]
    assert attempts(shop)[1:] == [("done", 1)] * 2


def test_what_an_interrupted_setup_wrote_is_no_tasks_work(shop):
    def half_done(root, *_):
        (root / "uv.lock").write_text("Half\n")
        (root / "stray.txt").touch()
        raise Interrupted("Ctrl-C")

    shop.write("uv.lock", "Whole\n")
    shop.configure('setup = ["true"]', checks=["true"])
    shop.script({"coder 01": [{"run": "echo a > requirements.txt", "exit": 77}]})
    with pytest.raises(Stopped, match="cannot be used"):
        work(shop)
    with mock.patch.object(setup, "run_setup", half_done), pytest.raises(Interrupted):
        work(shop)
    shop.script({})
    work(shop)
    assert shop.statuses() == ["done", "done"] and not {"uv.lock", "stray.txt"} & shop.changed()
