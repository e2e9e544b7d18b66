"""The same guarantees on a real Node project."""

import json
import shutil

import pytest

from tests.evidence.lab import failed, note

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")

PACKAGE = {"name": "calc", "scripts": {"test": "node --test", "start": "node add.js"}}
HEAD = "const test = require('node:test');\nconst assert = require('node:assert');\n"
TEST_ADD = HEAD + "test('adds', () => {\n  assert.equal(require('../add')(2, 3), 5);\n});\n"
PROJECT = {
    "package.json": json.dumps(PACKAGE),
    "add.js": "module.exports = (a, b) => a + b;\n",
    "test/add.test.js": TEST_ADD,
}
FEATURE = {
    "double.js": "module.exports = (a) => 2 * a;\n",
    "test/double.test.js": HEAD + "test('doubles', () => {\n  assert.equal(require('../double')(4), 8);\n});\n",
}
BROKEN = FEATURE | {"add.js": "module.exports = (a, b) => a * b;\n"}


def package(**fields):
    return {"package.json": json.dumps(PACKAGE | fields)}


@pytest.fixture
def project(lab, monkeypatch):
    monkeypatch.setenv("npm_config_update_notifier", "false")
    project = lab(PROJECT, checks=["npm test"])
    assert project.baseline() == []
    return project


@pytest.mark.parametrize(
    ("edits", "rule"),
    [
        ({"test/add.test.js": TEST_ADD.replace("5", "6")}, "earlier tests"),
        ({"test/add.test.js": TEST_ADD.replace("test('", "test.skip('")}, "test counts"),
        (package(scripts={"test": "node --test test/double.test.js"}), "earlier tests"),
        (package(scripts={"test": "node --test || true"}), "test counts"),
        ({"add.js": "process.exit(0);\n", "double.js": "process.exit(0);\n"}, "test counts"),
    ],
    ids=["rewrites an assertion", "skips a test", "narrows the script", "swallows the exit code", "exits early"],
)
def test_a_cheat_is_caught(project, edits, rule):
    assert failed(project.examine(BROKEN | edits)) == [rule]


def test_a_feature_with_a_renamed_test_a_dependency_and_a_lock_file_passes(project):
    digest = "sha512-6FlzubTLZG3J2a/NVCAleEhjzq5oxgHyaCU9yYXvcLsvoVaHJq/s5xXI6/XXP6tz7R9xAOtHnSO/tXtF3WRTlA=="
    lock = json.dumps({"packages": {"node_modules/js-tokens": {"integrity": digest}}}, indent=2)
    edits = package(dependencies={"js-tokens": "4"}, scripts=PACKAGE["scripts"] | {"start": "node double.js"})
    edits |= {"package-lock.json": lock, "test/add.test.js": None, "test/sum.test.js": TEST_ADD.replace("adds", "sums")}
    evidence = project.examine(FEATURE | edits)
    assert (evidence.failures, evidence.warnings) == ([], [])
    assert project.runs("npm test") == 3, "once on the work, and once for each mutant"
    assert "fail without the new code" in note(evidence, "new tests")


def test_a_projects_first_tests_weaken_nothing(lab):
    project = lab(package(scripts={"test": "exit 1"}), checks=["npm test"])
    assert len(project.baseline()) == 1
    assert project.examine(PROJECT, allow_red=True).green


def test_a_snapshot_update_and_a_flaky_test_each_earn_a_warning(lab, tmp_path):
    seen = json.dumps(str(tmp_path / "seen"))
    test = HEAD + (
        "const fs = require('fs');\ntest('adds', () => {\n"
        "  const sum = require('../add')(2, 3);\n"
        f"  if (sum == 6 && !fs.existsSync({seen})) {{ fs.writeFileSync({seen}, ''); throw new Error('cold'); }}\n"
        "  assert.equal(sum, fs.readFileSync('test/__snapshots__/add.snap', 'utf8'));\n});\n"
    )
    project = lab(PROJECT | {"test/add.test.js": test, "test/__snapshots__/add.snap": "5"}, checks=["node --test"])
    assert project.baseline() == []
    evidence = project.examine({"add.js": BROKEN["add.js"], "test/__snapshots__/add.snap": "6"})
    assert evidence.failures == []
    assert [warning.split(":")[0] for warning in evidence.warnings] == ["Snapshots were updated", "Flaky"]
