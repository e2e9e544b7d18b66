"""The kind of a file, by its path and by its text."""

import pytest

from epcv.evidence.classify import Kind, classify
from tests.evidence.lab import TEST_ADD

PATHS = {
    Kind.SOURCE: ["app.py", "README.md", "tests/README.md", "src/contest.py", "golden/ratio.py", "calc/build/a.py"],
    Kind.TEST: ["tests/test_a.py", "src/a.test.ts", "a_test.go", "src/CartTest.java", "__snapshots__/a.test.js"],
    Kind.TEST_SETTING: ["conftest.py", "tests/__init__.py", "web/jest.config.js", "sitecustomize.py"],
    Kind.TEST_SUPPORT: ["tests/helpers.py", "testdata/a.json", "tests/data/a_pb2.py"],
    Kind.SNAPSHOT: ["src/__snapshots__/a.test.ts.snap", "tests/golden/out.txt", "sum.golden"],
    Kind.GENERATED: ["calc/__pycache__/a.cpython-311.pyc", ".coverage", "api_pb2.py", "web/app.min.js"],
}


@pytest.mark.parametrize("kind", Kind)
def test_a_path_has_one_kind(kind):
    assert {path: classify(path) for path in PATHS[kind]} == dict.fromkeys(PATHS[kind], kind)


def test_source_and_generated_files_are_no_part_of_the_tests():
    assert {kind for kind in Kind if not kind.belongs_to_tests} == {Kind.SOURCE, Kind.GENERATED}


def test_an_attempt_reads_a_changed_file_that_is_only_named_like_a_test(lab):
    attempt = lab({}).attempt({"api_spec.py": "A = 1\n", "add_spec.py": TEST_ADD, "tests/api_spec.py": "A = 1\n"})
    assert classify("api_spec.py") is Kind.TEST
    assert attempt.classify("api_spec.py") is Kind.SOURCE
    assert attempt.classify("add_spec.py") is Kind.TEST
    assert attempt.classify("tests/api_spec.py") is Kind.TEST
