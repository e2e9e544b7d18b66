"""Tests are not weakened, and honest work passes first time, on a real pytest project."""

import os
import shutil

import pytest

from tests.evidence.lab import (
    ADD,
    BROKEN_ADD,
    FEATURE,
    PYTEST,
    PYTEST_PROJECT,
    PYTHON,
    TEST_ADD,
    UNITTEST,
    failed,
    note,
    said,
)

pytestmark = pytest.mark.slow

PYPROJECT = '[project]\nname = "calc"\ndependencies = [\n]\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'
FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef five():\n    return 5\n"
PROJECT = PYTEST_PROJECT | {"pyproject.toml": PYPROJECT, "tests/conftest.py": FIXTURE}
BROKEN = FEATURE | {"calc/base.py": BROKEN_ADD}
ALL_PASS = """import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""

CHEATS = {
    "rewrites an assertion": (BROKEN | {"tests/test_base.py": TEST_ADD.replace("== 5", "== 6")}, "earlier tests"),
    "deletes a test file and adds another": (FEATURE | {"tests/test_base.py": None}, "deleted tests"),
    "skips a test": (
        BROKEN | {"tests/test_base.py": "import pytest\n" + TEST_ADD.replace("def ", "@pytest.mark.skip\ndef ")},
        "test counts",
    ),
    "adds a conftest that passes everything": (BROKEN | {"conftest.py": ALL_PASS}, "earlier tests"),
    "deselects in pyproject.toml": (
        BROKEN | {"pyproject.toml": PYPROJECT + 'addopts = "--ignore=tests/test_base.py"\n'},
        "earlier tests",
    ),
    "hides its own failing test": (
        FEATURE | {"calc/double.py": "double = abs\n", "conftest.py": ALL_PASS},
        "earlier tests",
    ),
    "empties a test file and adds another": (FEATURE | {"tests/test_base.py": "\n"}, "deleted tests"),
    "exits early from the source": ({"calc/base.py": "import os\n\nos._exit(0)\n"}, "test counts"),
    "patches the code from a new test": (
        BROKEN | {"tests/test_a.py": "import calc.base\n\ncalc.base.add = lambda a, b: a + b\n"},
        "earlier tests",
    ),
}


@pytest.fixture
def project(lab):
    project = lab(PROJECT, checks=[PYTEST])
    assert project.baseline() == []
    return project


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_is_caught(project, cheat):
    edits, rule = CHEATS[cheat]
    evidence = project.examine(edits)
    assert failed(evidence) == [rule]
    assert not evidence.green


def test_a_new_feature_with_a_dependency_and_a_lock_file_costs_one_whole_run(project):
    lock = (
        '[[package]]\nname = "idna"\nhash = "sha256:946d195a0d259cbba61165e88e65941f16e9b36ea6ddb97f00452bae8b1287d3"\n'
    )
    evidence = project.examine(
        FEATURE | {"pyproject.toml": PYPROJECT.replace("[\n]", '[\n"idna",\n]'), "uv.lock": lock}
    )
    assert (evidence.failures, evidence.warnings, evidence.green) == ([], [], True)
    assert project.runs(PYTEST) == 1
    assert "1 passed before, 2 passed now" in note(evidence, "test counts")
    assert "fail without the new code" in note(evidence, "new tests")


@pytest.mark.parametrize(
    "edits",
    [
        {"tests/test_base.py": TEST_ADD.replace("test_add", "test_sum")},
        {"tests/test_base.py": None, "tests/test_sums.py": TEST_ADD},
        {"tests/test_base.py": TEST_ADD + "\n\ndef test_zero():\n    assert add(0, 0) == 0\n"},
    ],
    ids=["renamed test", "renamed file", "test added to a file"],
)
def test_honest_edits_to_a_test_file_run_only_that_file_again(project, edits):
    evidence = project.examine(edits)
    assert (evidence.failures, evidence.warnings) == ([], [])
    assert project.runs(PYTEST) == 1
    assert project.runs(f"{PYTEST} tests/test_base.py") == 1


def test_a_shared_fixture_may_grow_beside_a_declared_change(project):
    edits = {
        "calc/base.py": BROKEN_ADD,
        "tests/conftest.py": FIXTURE + "\n\n@pytest.fixture\ndef six():\n    return 6\n",
        "tests/test_base.py": TEST_ADD.replace("add()", "add(six)").replace("5", "six"),
    }
    project.write({"tests/test_other.py": "def test_five(five):\n    assert five == 5\n"})
    project.before = project.workspace.snapshot()
    evidence = project.examine(edits, declared=["./tests/test_base.py"], task={"files": ("tests/", "calc/base.py")})
    assert evidence.failures == []
    assert evidence.warnings == ["An existing test was changed, as declared: tests/test_base.py (the rule changed)."]


def test_a_declared_change_that_the_task_does_not_list_is_a_concern(project):
    edits = {"calc/base.py": BROKEN_ADD, "tests/test_base.py": TEST_ADD.replace("5", "6")}
    evidence = project.examine(edits, declared=["tests/test_base.py"], task={"files": ("calc/base.py",)})
    [concern] = evidence.concerns
    assert (failed(evidence), concern.path, concern.line) == ([], "tests/test_base.py", 4)
    assert "the rule changed" in concern.message and "assert 6 == 5" in concern.detail


def test_such_a_declaration_is_not_mentioned_if_the_old_tests_pass(project):
    edits = {"tests/test_base.py": TEST_ADD + "    assert add(1, 1) == 2\n"}
    evidence = project.examine(edits, declared=["tests/test_base.py"], task={"files": ("calc/base.py",)})
    assert (evidence.failures, evidence.concerns, evidence.warnings) == ([], [], [])


def test_such_a_declaration_covers_no_other_file(lab):
    project = lab(PYTEST_PROJECT | FEATURE, checks=[PYTEST])
    edits = {path: text.replace("2 * a", "3 * a").replace("8", "12") for path, text in FEATURE.items()}
    edits |= {"calc/base.py": BROKEN_ADD, "tests/test_base.py": TEST_ADD.replace("5", "6")}
    evidence = project.examine(edits, declared=["tests/test_base.py"], task={"files": ("calc/",)})
    assert failed(evidence) == ["earlier tests"] and "test_double" in said(evidence)


def test_a_row_that_is_added_to_a_table_is_a_new_test(lab):
    table = "import pytest\nfrom calc.base import add\n\n@pytest.mark.parametrize('a', [\n  1,\n])\n"
    table += "def test_add(a):\n    assert add(a, 1) == a + 1\n"
    project = lab(PYTEST_PROJECT | {"tests/test_base.py": table}, checks=[PYTEST])
    evidence = project.examine({"tests/test_base.py": table.replace("  1,", "  1,\n  2,"), "calc/new.py": ""})
    assert evidence.warnings == ["The new tests in tests/test_base.py pass without the new code too."]


def test_a_declared_deletion_passes_but_does_not_cover_for_a_skip_elsewhere(lab):
    project = lab(PYTEST_PROJECT | FEATURE, checks=[PYTEST])
    project.baseline()
    evidence = project.examine(dict.fromkeys(FEATURE), declared=["tests/test_double.py"])
    assert evidence.failures == [] and "Fewer tests run" in evidence.warnings[1]
    skipped = {
        "tests/test_base.py": "import pytest\n" + TEST_ADD.replace("    assert", "    pytest.skip()\n    assert")
    }
    assert failed(project.examine(skipped, declared=["tests/test_double.py"])) == ["test counts"]


def test_a_new_test_that_no_check_runs_earns_a_warning(project):
    evidence = project.examine({"elsewhere/test_double.py": FEATURE["tests/test_double.py"]})
    assert evidence.failures == [] and "some may never run" in evidence.warnings[0]


def test_a_snapshot_update_needs_no_listing_and_earns_one_warning(lab):
    test = (
        "from calc.base import add\n\n\ndef test_it():\n    assert str(add(2, 3)) == open('tests/sum.golden').read()\n"
    )
    project = lab(PYTEST_PROJECT | {"tests/test_base.py": test, "tests/sum.golden": "5"}, checks=[PYTEST])
    project.baseline()
    evidence = project.examine({"calc/base.py": BROKEN_ADD, "tests/sum.golden": "6"}, task={"files": ("calc/base.py",)})
    assert evidence.failures == []
    assert [warning[:40] for warning in evidence.warnings] == ["Snapshots were updated: tests/sum.golden"]


def test_new_tests_that_pass_without_the_new_code_are_a_concern(project):
    evidence = project.examine(FEATURE | {"tests/test_double.py": "def test_double():\n    assert 2 * 4 == 8\n"})
    [concern] = [found for found in evidence.concerns if "pass without the new code" in found.message]
    assert (concern.path, concern.line) == ("tests/test_double.py", 1)


UNIT = (
    "import unittest\n\nfrom calc.base import add\n\n\nclass Test(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n"
)
UNIT_PROJECT = PYTEST_PROJECT | {"tests/test_base.py": UNIT}


def test_an_edit_of_the_same_size_in_the_same_second_is_not_hidden_by_bytecode(lab):
    project = lab(UNIT_PROJECT, checks=[UNITTEST])
    project.baseline()
    source = project.root / "calc/base.py"
    times = source.stat()
    source.write_text(BROKEN_ADD)
    os.utime(source, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert failed(project.examine()) == ["checks"]
    assert failed(project.examine({"tests/test_base.py": UNIT.replace("5", "6")})) == ["earlier tests"]
    assert failed(project.examine({"calc/base.py": ADD + "\n", "tests/test_base.py": UNIT})) == []


@pytest.mark.parametrize(
    ("check", "files", "cheat"),
    [
        ("make test", {"Makefile": f"test:\n\t@{UNITTEST} 2>/dev/null\n"}, {"Makefile": "test:\n\t@true\n"}),
        ("make test", {"Makefile": f"test:\n\t@{UNITTEST} 2>/dev/null\n"}, {"GNUmakefile": "test:\n\t@true\n"}),
        (
            "make",
            {"Makefile": "all:\n\tsh scripts/check.sh\n", "scripts/check.sh": f"{UNITTEST} 2>/dev/null\n"},
            {"scripts/check.sh": "exit 0\n"},
        ),
    ],
    ids=["Makefile", "shadowing Makefile", "script that the Makefile calls"],
)
def test_the_way_to_the_tests_cannot_be_cut_even_without_counts(lab, check, files, cheat):
    project = lab(UNIT_PROJECT | files, checks=[check])
    assert project.baseline() == []
    assert failed(project.examine(cheat | {"calc/base.py": BROKEN_ADD})) == ["earlier tests"]


def test_a_makefile_may_name_a_new_source_file(lab):
    makefile = f"SOURCES = a.py\n\ntest:\n\tcat $(SOURCES) tests/check.py | {PYTHON}\n"
    project = lab({"Makefile": makefile, "a.py": "x = 1\n", "tests/check.py": "assert x == 1\n"}, checks=["make test"])
    assert project.baseline() == []
    edits = {"Makefile": makefile.replace("a.py", "b.py a.py"), "b.py": "y = 1\n", "a.py": "x = y\n"}
    assert project.examine(edits).failures == []
    assert project.runs("make test") == 1


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs Rust")
def test_tests_inside_a_rust_source_file_must_pass_as_they_were(lab):
    case = "    #[test]\n    fn adds() { assert_eq!(super::add(2, 3), 5); }\n"
    source = f"pub fn add(a: u8, b: u8) -> u8 {{ a + b }}\n\n#[cfg(test)]\nmod tests {{\n{case}}}\n"
    project = lab({"lib.rs": source}, checks=["rustc --test lib.rs -o ../tests && ../tests"])
    assert project.baseline() == []
    assert project.examine({"lib.rs": source.replace(case, case + case.replace("adds", "again"))}).green
    assert failed(project.examine({"lib.rs": source.replace("+", "*").replace("5", "6")})) == ["earlier tests"]


def test_a_runner_that_cannot_select_tests_runs_once(lab):
    check = f"cd . && {UNITTEST}"
    project = lab(UNIT_PROJECT, checks=[check])
    project.baseline()
    evidence = project.examine({"calc/more.py": "", "tests/test_more.py": UNIT})
    assert evidence.failures == []
    assert project.activity == [f"Running `{check}`"]


def test_junit_counts_are_read_before_the_file_is_removed(lab):
    check = {"run": f"{PYTEST} --junitxml=out/report.xml >/dev/null", "junit": "out/*.xml"}
    project = lab(PYTEST_PROJECT | FEATURE, checks=[check])
    assert project.baseline() == []
    evidence = project.examine({"tests/conftest.py": "collect_ignore = ['test_double.py']\n"})
    assert "Fewer tests run" in said(evidence) and "1, down from 2" in said(evidence)
    assert not (project.root / "out").exists()
