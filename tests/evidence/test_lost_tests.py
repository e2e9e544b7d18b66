"""Tests are not lost behind a deferred check or a declaration, and names and thresholds raise no false alarm."""

import pytest

from epcv.evidence.phase_counts import compare_phase_counts
from tests.evidence.lab import ADD, BROKEN_ADD, FEATURE, PYTEST, PYTEST_PROJECT, PYTHON, TEST_ADD, failed, said

SLOW = {"run": PYTEST, "when": "phase"}
WEAKENED = {"calc/base.py": BROKEN_ADD, "tests/test_base.py": TEST_ADD.replace("5", "6")}
SKIPPED = {"tests/test_base.py": "import pytest\n" + TEST_ADD.replace("def ", "@pytest.mark.skip\ndef ")}
GROWN = {"tests/test_base.py": TEST_ADD + "\n\ndef test_zero():\n    assert add(0, 0) == 0\n"}
OPTIONAL = {
    "tests/test_base.py": "import pytest\n\n\ndef test_add():\n    pytest.importorskip('calc.base')\n",
    "tests/test_other.py": "def test_other():\n    assert True\n",
}
UNIMPORTABLE = {"calc/base.py": "import nowhere\n"}
SUB = {"calc/base.py": ADD + "\n\ndef sub(a, b):\n    return a - b\n"}
# Stands in for pytest-cov: one test for each function, less the slack that the settings allow.
COVERAGE = """def pytest_sessionfinish(session):
    slack = int(open(".coveragerc").read())
    if session.testscollected + slack < open("calc/base.py").read().count("def "):
        print("FAIL Required test coverage of 90% not reached. Total coverage: 75.00%")
        session.exitstatus = 1
"""


def ready(lab, files=None, checks=(PYTEST,)):
    project = lab(PYTEST_PROJECT | (files or {}), checks=list(checks))
    assert project.baseline() == []
    return project


def land(project, task=None):
    project.git("add", "-A")
    trailer = f"\n\nEpcv-Task: {task}" if task else ""
    project.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", f"Work{trailer}")
    project.workspace.claim()
    project.before = project.workspace.head_tree


def at_phase_end(project, base, declared=()):
    project.check_runner.phase_end(project.before, [], allow_red=False)
    return [result.outcome for result in compare_phase_counts(project.check_runner, base, ["01"], declared)]


@pytest.mark.parametrize(
    ("quick", "edits", "rule"),
    [
        (f"{PYTHON} -m compileall -q calc", WEAKENED, "earlier tests"),
        (f"{PYTEST} tests/test_double.py", WEAKENED, "earlier tests"),
        (f"{PYTEST} -k double", WEAKENED, "earlier tests"),
        ("true", SKIPPED, "test counts"),
    ],
    ids=["no tests", "other files", "other names", "skipped"],
)
def test_a_phase_check_guards_the_tests_that_only_it_runs(lab, quick, edits, rule):
    assert failed(ready(lab, FEATURE, [quick, SLOW]).examine(edits)) == [rule]


def test_honest_work_does_not_pay_for_a_whole_phase_check(lab):
    project = ready(lab, checks=["true", SLOW])
    assert project.examine(FEATURE).green and project.activity == ["Running `true`"]
    assert project.examine(GROWN).green and project.runs(PYTEST) == 0


def test_the_phases_end_compares_counts_with_its_start(lab):
    project = ready(lab, OPTIONAL, [SLOW])
    base = project.workspace.head
    assert project.examine(UNIMPORTABLE).green
    land(project, "01")
    assert at_phase_end(project, base) == ["failed"]
    project.write({"calc/base.py": ADD + "\n"})
    land(project, "01")
    project.activity.clear()
    assert at_phase_end(project, base) == ["passed"] and project.runs(PYTEST) == 1


@pytest.mark.parametrize("by", ["task", "person"])
def test_the_phases_end_accepts_a_loss_that_was_declared_or_is_a_persons(lab, by):
    project = ready(lab, FEATURE, [SLOW])
    base = project.workspace.head
    edits = dict.fromkeys(FEATURE) if by == "task" else {"calc/more.py": ""}
    assert project.examine(edits, declared=["tests/test_double.py"]).green
    land(project, "01")
    if by == "person":
        project.write(dict.fromkeys(FEATURE))
        land(project)
    assert at_phase_end(project, base, ["tests/test_double.py"] if by == "task" else []) == ["warned"]


@pytest.mark.parametrize(
    ("edits", "declared"),
    [
        (FEATURE, "tests/test_double.py"),
        ({}, "calc/base.py"),
        ({"tests/test_other.py": "def test_other():\n    assert 1\n"}, "tests/test_other.py"),
    ],
    ids=["new test", "source", "another old test"],
)
def test_a_declaration_accounts_for_no_loss_elsewhere(lab, edits, declared):
    assert failed(ready(lab, OPTIONAL).examine(edits | UNIMPORTABLE, declared=[declared])) == ["test counts"]


def test_a_declared_file_accounts_for_all_its_cases(lab):
    test = "import pytest\n\n\n@pytest.mark.parametrize('n', range({}))\ndef test_n(n):\n    assert n < 9\n"
    project = ready(lab, {"tests/test_many.py": test.format(5)})
    assert project.examine({"tests/test_many.py": test.format(2)}, declared=["tests/test_many.py"]).green


def test_old_tests_alone_need_not_meet_a_coverage_threshold_but_it_cannot_be_lowered(lab):
    project = ready(lab, {"conftest.py": COVERAGE, ".coveragerc": "0"})
    test = TEST_ADD + "\n\ndef test_sub():\n    from calc.base import sub\n\n    assert sub(3, 2) == 1\n"
    evidence = project.examine(SUB | {"tests/test_base.py": test})
    assert (evidence.failures, evidence.warnings, project.runs(PYTEST)) == ([], [], 1)
    assert ".coveragerc" in said(project.examine({"tests/test_base.py": TEST_ADD, ".coveragerc": "1"}))


def test_a_name_makes_a_test_only_of_a_file_that_holds_tests(lab):
    project = ready(lab, {"calc/api_spec.py": "A = 1\n", "calc/new_tests.py": "N = 1\n", "calc/add_test.py": TEST_ADD})
    edits = {"calc/api_spec.py": "B = 2\n", "calc/new_tests.py": None}
    evidence = project.examine(edits | {"calc/base.py": "from calc.api_spec import B\n" + ADD})
    assert (evidence.failures, evidence.warnings, project.activity) == ([], [], [f"Running `{PYTEST}`"])
    assert "Tests were deleted from calc/add_test.py" in said(project.examine({"calc/add_test.py": "x = 1\n"}))


@pytest.mark.parametrize(
    "more", ["", "\n\ndef pytest_collection_modifyitems(items):\n    items.reverse()\n"], ids=["alone", "with a hook"]
)
def test_a_new_test_keeps_its_new_fixture_whatever_words_it_holds(lab, more):
    fixture = "import pytest\n\n\n@pytest.fixture\ndef options():\n    return dict(exclude=[SystemExit(1)])\n"
    test = FEATURE["tests/test_double.py"].replace("double():", "double(options):")
    edits = FEATURE | {"tests/conftest.py": fixture + more, "tests/test_double.py": test}
    assert ready(lab, {"tests/conftest.py": "import pytest\n"}).examine(edits).failures == []


def test_one_command_in_two_folders_keeps_two_counts(lab):
    files = {f"{folder}/test_{n}.py": "def test_it():\n    assert len('a') == 1\n" for folder, n in ("a1", "b2", "b3")}
    project = lab(files, checks=[{"run": PYTEST, "cwd": folder, "when": "phase"} for folder in "ab"])
    project.baseline()
    base = project.workspace.head
    project.write({"a/note.txt": ""})
    land(project, "01")
    assert at_phase_end(project, base) == ["passed"]
    project.write({"b/conftest.py": "collect_ignore = ['test_3.py']\n"})
    land(project, "01")
    assert at_phase_end(project, base) == ["failed"]
