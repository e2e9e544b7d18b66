"""Running the checks: the cache, flakiness, red runs, hooks and leaving the tree as it was."""

import threading

import pytest
from pydantic import ValidationError

from epcv.change.plan import Plan, Task
from epcv.config.evidence import EvidenceSettings
from epcv.errors import Interrupted
from epcv.evidence.checks.cache import CheckCache
from epcv.evidence.checks.commands import allowed_commands
from tests.evidence.lab import ADD, BROKEN_ADD, FEATURE, PYTEST, PYTEST_PROJECT, TEST_ADD, failed, note, said

FILES = {"a.txt": "a\n", "web/b.txt": "b\n"}
RED_TEST = {"tests/test_red.py": "def test_red():\n    assert False\n"}


def test_the_baseline_names_each_red_check_with_bounded_output(lab):
    findings = lab(FILES, checks=["true", "seq 100000; false", {"run": "sleep 30", "timeout": 0.2}]).baseline()
    assert [finding.check for finding in findings] == ["seq 100000; false", "sleep 30"]
    assert findings[0].detail.startswith("1\n") and findings[0].detail.endswith("100000")
    assert len(findings[0].detail) < 6100
    assert "timed out after 0.2 s" in findings[1].message


def test_a_pass_is_remembered_the_quickest_goes_first_and_one_snapshot_serves(lab, monkeypatch):
    project = lab(FILES, checks=["sleep 0.5", "touch output"])
    project.baseline()
    snapshots = []
    take = project.workspace.snapshots.take
    monkeypatch.setattr(project.workspace.snapshots, "take", lambda: snapshots.append(1) or take())
    evidence = project.examine({"a.txt": "new\n"})
    assert len(snapshots) == 2 + 1, "the test itself takes two"
    project.examine()
    project.check_runner.phase_end(evidence.tree, [], allow_red=False)
    assert project.activity == ["Running `touch output`", "Running `sleep 0.5`"]
    assert project.changed(evidence) == {"a.txt"}


def test_paths_cwd_and_when_defer_checks_to_the_phases_end(lab):
    web = {"run": "test -e b.txt", "cwd": "web", "paths": ["web/"]}
    late = {"run": "grep -q a a.txt", "when": "phase"}
    project = lab(FILES, checks=[web, late])
    assert project.baseline() == []
    evidence = project.examine({"a.txt": "z\n"})
    assert evidence.green and project.activity == []
    checks, _ = project.check_runner.phase_end(evidence.tree, [], allow_red=False)
    assert [finding.check for finding in checks.findings] == [late["run"]]
    assert "Running `test -e b.txt` in web" in project.activity
    assert project.check_runner.phase_end(evidence.tree, [], allow_red=True)[0].outcome == "warned"
    assert failed(project.examine({"web/b.txt": None, "web/c.txt": ""})) == ["checks"]


def test_paths_take_in_the_work_whose_commit_was_deferred(lab):
    project = lab(FILES, checks=[{"run": "grep -q b web/b.txt", "paths": ["web/"]}])
    project.before = project.examine({"web/b.txt": "z\n"}, may_stay_red=True).tree
    assert failed(project.examine({"a.txt": "z\n"})) == ["checks"]


def test_recheck_forgets_and_puts_the_tree_back(lab):
    project = lab(FILES | {".gitignore": ""}, checks=["test ! -e ../down"])
    project.baseline()
    (project.outside / "down").touch()
    project.write({"a.txt": "work\n", ".gitignore": ".env\n", ".env": "mine"})
    assert not project.check_runner.recheck("test ! -e ../down", project.before)
    assert (project.read("a.txt"), project.read(".env")) == ("work\n", "mine")


def test_an_interruption_on_another_tree_leaves_the_work_on_disk(lab):
    project = lab(FILES, checks=["true"], hook="echo reformatted > a.txt")
    project.baseline()
    project.check_runner.on_activity = lambda _: project.read("a.txt") == "a\n" and project.runner.interrupt("Stopped")
    with pytest.raises(Interrupted):
        project.examine({"a.txt": "work\n"}, task={"proof": ("touch output",)})
    assert project.git("status", "--porcelain") == "M a.txt"
    assert project.read("a.txt") == "work\n"


def test_what_a_check_rewrites_is_judged_again(lab):
    formatter = "if grep -q bad a.txt; then echo good > a.txt; fi"
    project = lab(FILES, checks=[formatter, "sleep 0.1; ! grep -q bad a.txt"])
    project.baseline()
    evidence = project.examine({"a.txt": "bad\n"})
    assert evidence.green and project.read("a.txt") == "good\n"
    assert "rewrote a.txt" in note(evidence, "checks")


def test_a_check_that_never_stops_rewriting_fails(lab):
    project = lab(FILES, checks=["test ! -e new.txt || echo again >> new.txt"])
    assert "change each time" in said(project.examine({"new.txt": ""}))


def test_a_check_cannot_carry_a_change_past_the_boundaries(lab):
    project = lab(FILES, checks=["cp a.txt web/b.txt"], protect=["web/"])
    project.write({"web/b.txt": "a\n"})
    project.before = project.workspace.snapshot()
    assert failed(project.examine({"a.txt": "new\n"})) == ["boundaries"]


@pytest.mark.parametrize("coder_ran_it", [False, True])
def test_a_tracked_file_that_every_run_rewrites_is_put_back(lab, coder_ran_it):
    project = lab(FILES, checks=["echo run >> a.txt"])
    project.baseline()
    text = "a\nrun\n" if coder_ran_it else "a\n"
    assert project.examine({"new.txt": "", "a.txt": text}).green
    assert project.read("a.txt") == text


def test_a_flaky_test_is_run_again_alone_and_costs_no_round(lab):
    test = "import os\n\n\ndef test_cold():\n    assert os.system('rm ../cold') != 0\n"
    project = lab(PYTEST_PROJECT | {"tests/test_net.py": test}, checks=[PYTEST])
    project.baseline()
    (project.outside / "cold").touch()
    evidence = project.examine({"calc/base.py": ADD + "\n"})
    assert evidence.green and evidence.warnings[0].startswith("Flaky: tests/test_net.py::test_cold")
    assert project.activity == [f"Running `{PYTEST}`", f"Running `{PYTEST} tests/test_net.py::test_cold`"]


def test_a_known_flaky_test_hides_no_other(lab):
    project = lab(PYTEST_PROJECT | RED_TEST, checks=[PYTEST], flaky=["test_red"])
    assert project.baseline() == []
    assert failed(project.examine({"calc/base.py": BROKEN_ADD})) == ["checks"]


def test_a_test_that_passes_only_alone_is_not_flaky(lab):
    spoils = {"tests/test_a.py": "import calc.base\n\ncalc.base.add = None\n"}
    assert "fails each time" in lab(PYTEST_PROJECT | spoils, checks=[PYTEST]).baseline()[0].message


def test_under_allow_red_nothing_may_get_worse(lab):
    project = lab(PYTEST_PROJECT | RED_TEST, checks=[PYTEST, "test ! -e stray"])
    assert len(project.baseline()) == 1
    evidence = project.examine({"calc/more.py": ""}, allow_red=True)
    assert (evidence.failures, evidence.green) == ([], False)
    worse = said(project.examine({"calc/base.py": BROKEN_ADD, "stray": ""}, allow_red=True))
    assert "failures are new: tests/test_base.py::test_add" in worse and "It passed before" in worse
    hidden = {"calc/base.py": ADD, "stray": None, "tests/test_red.py": "def test_red():\n    assert True\n"}
    assert failed(project.examine(hidden, allow_red=True)) == ["earlier tests"]
    assert project.examine(allow_red=True, declared=["tests/test_red.py"]).green


def test_a_test_first_task_may_stay_red_but_break_nothing(lab):
    project = lab(PYTEST_PROJECT, checks=[PYTEST], hook=PYTEST)
    project.baseline()
    new_case = {"tests/test_base.py": TEST_ADD + "\n\ndef test_text():\n    assert add('1', 2) == 3\n"}
    broken = project.examine(new_case | {"calc/base.py": BROKEN_ADD}, may_stay_red=True)
    assert "passed before: tests/test_base.py::test_add." in said(broken)

    first = {
        "calc/base.py": ADD,
        "tests/test_base.py": TEST_ADD,
        "tests/test_double.py": FEATURE["tests/test_double.py"],
    }
    evidence = project.examine(first, may_stay_red=True, task={"proof": ("false",)})
    assert (evidence.failures, evidence.green) == ([], False)
    project.before = evidence.tree
    assert project.examine(FEATURE).green


def test_a_hook_sees_the_work_staged_and_its_refusal_comes_before_the_checks(lab):
    project = lab(FILES, checks=["true"], hook="! git diff --cached | grep -q FIXME || { echo no-fixme; exit 1; }")
    evidence = project.examine({"new.txt": "FIXME\n"})
    assert failed(evidence) == ["pre-commit hook"] and "no-fixme" in said(evidence)
    assert project.runs("true") == 0
    assert failed(project.examine(may_stay_red=True)) == ["pre-commit hook"]


@pytest.mark.parametrize("ending", ["exit 1", "git add a.txt"])
def test_what_a_hook_reformats_is_what_is_checked(lab, ending):
    hook = f"touch hook.log; echo z > web/b.txt; if grep -q ugly a.txt; then echo neat > a.txt; {ending}; fi"
    project = lab(FILES, checks=["! grep ugly a.txt"], hook=hook)
    project.baseline()
    evidence = project.examine({"a.txt": "ugly\n"})
    assert evidence.green and project.changed(evidence) == {"a.txt"}
    assert project.runs("! grep ugly a.txt") == 1
    assert project.git("diff", "--cached") == ""


def test_an_exclusive_turn_waits_for_the_others_and_keeps_them_out():
    cache = CheckCache()
    order = []
    waiting = threading.Event()

    def alone():
        with cache.turn(alone=True, while_waiting=waiting.set):
            order.append("alone")

    def give_up():
        raise Interrupted("waited")

    thread = threading.Thread(target=alone)
    with cache.turn(alone=False, while_waiting=give_up), cache.turn(alone=False, while_waiting=give_up):
        thread.start()
        assert waiting.wait(30)
        order.append("shared")
    thread.join()
    assert order == ["shared", "alone"]
    with (
        cache.turn(alone=True, while_waiting=give_up),
        pytest.raises(Interrupted),
        cache.turn(alone=False, while_waiting=give_up),
    ):
        pass


def test_every_command_that_a_plan_allows_is_listed(tmp_path):
    settings = EvidenceSettings(checks=["test"], serve={"command": "serve", "url": "http://127.0.0.1:8000"})
    tasks = (Task("1", "", action="terminal", command="install"), Task("2", "", proof=("prove", "test")))
    plan = Plan("ralph", tmp_path, "", tasks, checks=("lint", "test"))
    assert allowed_commands(settings, plan) == ["test", "lint", "serve", "install", "prove"]


@pytest.mark.parametrize(
    "settings",
    [{"checks": [" "]}, {"checks": [{"run": "x", "cwd": "a/../.."}]}, {"serve": {"command": "x", "url": "host:80"}}],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ValidationError):
        EvidenceSettings(**settings)
