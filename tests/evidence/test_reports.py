"""The samples are the output of jest 30, vitest 3, mocha 12, Node 20, Go 1.26 and cargo 1.95, less stack traces."""

import subprocess
from pathlib import Path

import pytest

from epcv.config.evidence import Check
from epcv.evidence.checks.outcome import Outcome, Report
from epcv.evidence.checks.reports import summarise
from epcv.evidence.checks.selection import Selector
from tests.evidence.lab import PYTEST, UNITTEST

GO_FAILURES = {"TestFails", "TestFails/two_words"}
SAMPLES = {
    "jest": Report("jest", 1, 1, 2, {"j/a.test.js > sums > fails"}, {"j/b.test.js"}),
    "vitest": Report("vitest", 1, 1, 2, {"a.test.js > sums > fails"}, {"b.test.js"}),
    "mocha": Report("mocha", 1, 1, 1),
    "node-tap": Report("node", 1, 2, 1, {"sums", "fails"}, {"b.test.js"}),
    "node-spec": Report("node", 1, 2, 1, {"sums", "fails"}, {"b.test.js"}),
    "go": Report("go", 1, 2, 0, GO_FAILURES, {"calc/b"}),
    "go-v": Report("go", 2, 2, 1, GO_FAILURES, {"calc/b"}),
    "cargo": Report("cargo", 1, 1, 1, {"tests::fails"}, partial=True),
}
SUITE = """import unittest


class Test(unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self): self.fail("a - b")
    @unittest.skip("later")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()
"""


@pytest.mark.parametrize("name", SAMPLES)
def test_a_runners_summary_is_read(name):
    assert summarise((Path(__file__).with_name("samples") / f"{name}.txt").read_text()) == SAMPLES[name]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (UNITTEST, Report("unittest", 1, 2, 2, {"tests.test_a.Test.test_fails"}, {"tests.test_b"})),
        (PYTEST, Report("pytest", 0, 1, 0, set(), {"tests/test_b.py"}, partial=True)),
        (
            f"{PYTEST} -v --color=yes tests/test_a.py",
            Report("pytest", 1, 1, 2, {"tests/test_a.py::Test::test_fails"}),
        ),
        (f"{PYTEST} -q tests/test_a.py", Report("pytest", 1, 1, 2, {"tests/test_a.py::Test::test_fails"})),
        (f"{PYTEST} -q", Report("pytest", 0, 1, 0, set(), {"tests/test_b.py"}, partial=True)),
        (
            f"{PYTEST} -qx tests/test_a.py",
            Report("pytest", 0, 1, 1, {"tests/test_a.py::Test::test_fails"}, partial=True),
        ),
    ],
    ids=["unittest", "pytest that cannot collect", "pytest in colour", "-qq", "-qq that cannot collect", "-qq -x"],
)
def test_pythons_runners_are_read(lab, command, expected):
    project = lab({"tests/__init__.py": "", "tests/test_a.py": SUITE, "tests/test_b.py": "import missing\n"})
    done = subprocess.run(f"{command} 2>&1", shell=True, cwd=project.root, capture_output=True, text=True)
    assert summarise(done.stdout) == expected


PARTS = """import pytest, unittest


class Test(unittest.TestCase):
    def test_unittest(self):
        for n in range(3):
            with self.subTest("a (b) - c", n=n):
                assert n == 0


def test_fixture(subtests):
    for n in range(3):
        with subtests.test(n=n):
            assert n == 0, "x - y"


@pytest.mark.parametrize("text", ["a - b", "[1] - 2", "[ - "])
def test_id(text):
    assert text == "", "[x] - y"
"""


@pytest.mark.parametrize("options", ["", "-q", "-vv"])
def test_failed_subtests_and_ids_with_a_dash_are_named_whole(lab, options):
    project = lab({"test_a.py": PARTS})
    done = subprocess.run(
        f"COLUMNS=300 {PYTEST} {options}", shell=True, cwd=project.root, capture_output=True, text=True
    )
    names = ["Test::test_unittest", "test_fixture", "test_id[a - b]", "test_id[[1] - 2]", "test_id[[ - ]"]
    assert summarise(done.stdout) == Report("pytest", 0, 5, 0, {f"test_a.py::{name}" for name in names})


@pytest.mark.parametrize("prefix", ["packages/{} test: ", "@shop/{}:test: ", "[{}] "], ids=["pnpm", "turbo", "yarn"])
@pytest.mark.parametrize("name", ["jest", "vitest", "mocha", "node-tap"])
def test_the_interleaved_output_of_several_packages_adds_up(name, prefix):
    lines = (Path(__file__).with_name("samples") / f"{name}.txt").read_text().splitlines()
    output = "".join(f"{prefix.format(package)}{line}\n" for line in lines for package in "ab")
    assert summarise(f"Scope: 2 of 3 workspace projects\n{output}") == SAMPLES[name] + SAMPLES[name]


@pytest.mark.parametrize(
    ("script", "runner", "narrowed"),
    [
        ("vitest", "vitest", "CI=true npm run test -- a.test.js"),
        ("node --test", "node", "CI=true node --test a.test.js"),
    ],
)
def test_a_script_is_known_behind_a_variable(tmp_path, script, runner, narrowed):
    (tmp_path / "package.json").write_text(f'{{"scripts": {{"test": "{script}"}}}}')
    outcome = Outcome(Check(run="CI=true npm run test"), True, "", report=Report(runner, 1))
    assert Selector.of(outcome, tmp_path).files(["a.test.js"]).run == narrowed


def test_summaries_add_up_and_other_output_is_none():
    assert summarise("3 passed in 0.1s\nnoise\n=== 2 passed, 1 skipped, 4 warnings in 61.0s (0:01:01) ===") == Report(
        "pytest", 5, 0, 1
    )
    assert summarise("All checks passed!\n12 files left unchanged\nSuccess: no issues found in 3 source files") is None


@pytest.mark.parametrize(
    ("runner", "command", "file", "narrowed"),
    [
        ("pytest", "uv run pytest -q tests", "tests/test_a.py", "uv run pytest -q tests/test_a.py"),
        ("pytest", "A=1 pytest --cov src tests/", "tests/test a.py", "A=1 pytest --cov src --no-cov 'tests/test a.py'"),
        ("pytest", "pytest tests", "src/test_a.py", None),
        ("pytest", "pytest && ruff check", "tests/test_a.py", None),
        ("pytest", "make test", "tests/test_a.py", None),
        ("unittest", "python -m unittest", "tests/test_a.py", "python -m unittest -k test_a."),
        ("jest", "npm test", "src/a.test.ts", "npm test -- src/a.test.ts"),
        ("vitest", "npx vitest run --coverage", "src/a.test.ts", "npx vitest run src/a.test.ts"),
        ("node", "node --test tests/*.js", "tests/a.js", "node --test tests/a.js"),
        ("go", "go test -race ./...", "src/a_test.go", "go test -race ./src"),
        ("cargo", "cargo test", "tests/a.rs", None),
    ],
)
def test_a_plain_runner_is_narrowed_and_nothing_else_is(tmp_path, runner, command, file, narrowed):
    for folder in ("src", "tests"):
        (tmp_path / folder).mkdir()
    (tmp_path / "package.json").write_text('{"scripts": {"test": "jest --ci"}}')
    selector = Selector.of(Outcome(Check(run=command), True, "", report=Report(runner)), tmp_path)
    check = selector and selector.files([file])
    assert (check.run if check else None) == narrowed
