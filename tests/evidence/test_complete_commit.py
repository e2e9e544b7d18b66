"""The commit holds all that its checks used, and nothing that they wrote."""

import pytest

from tests.evidence.lab import failed

FILES = {"calc/__init__.py": "", "calc/base.py": "x = 1\n", "app.js": "\n"}
STEPS = {"calc/build/steps.py": "y = 1\n"}
IGNORE = {".gitignore": "build/\n"}


@pytest.mark.parametrize(
    ("before", "edits"),
    [
        ({}, IGNORE | STEPS),
        (IGNORE, STEPS | {"calc/base.py": "from .build import steps\n"}),
        ({}, IGNORE | {"lib/build/steps.js": "1\n", "app.js": "require('./lib/build/steps');\n"}),
    ],
    ids=["in a package", "old rule", "imported"],
)
def test_source_in_a_folder_named_like_output_cannot_be_ignored(lab, before, edits):
    assert failed(lab(FILES | before, checks=["true"]).examine(edits)) == ["hidden files"]


def test_real_output_may_be_ignored_even_if_it_is_imported(lab):
    project = lab(FILES | {"package.json": '{"scripts": {"build": "tsc"}}'}, checks=["true"])
    evidence = project.examine(IGNORE | {"build/lib/calc/base.py": "", "main.py": "from calc.base import x\n"})
    assert (evidence.failures, evidence.warnings) == ([], [])
    assert project.examine({"build/index.js": "1\n", "app.js": "require('./build');\n"}).failures == []


def test_a_fixture_may_look_like_an_installation(lab):
    fixtures = {"tests/fixtures/app/node_modules/a/package.json": "{}", "samples/node_modules/a.js": ""}
    installed = {"tests/fixtures/real/node_modules/.package-lock.json": "{}", "node_modules/a/index.js": ""}
    project = lab(FILES, checks=["true"])
    evidence = project.examine(fixtures | installed, task={"files": ("samples/node_modules/a.js",)})
    assert project.changed(evidence) == set(fixtures)


def test_using_the_users_untracked_file_earns_a_warning_and_leaves_it_alone(lab):
    project = lab(FILES, checks=["true"])
    project.write({"calc/mine.py": "z = 1\n"})
    project.workspace.claim()
    assert project.examine({"calc/base.py": "import os\n"}).warnings == []
    evidence = project.examine({"calc/base.py": "from calc.mine import z\n"})
    assert evidence.failures == [] and "calc/mine.py" in evidence.warnings[0]
    assert project.read("calc/mine.py") == "z = 1\n"


@pytest.mark.parametrize("writes", [">", ">>"])
def test_what_a_new_test_writes_is_left_out_each_time(lab, writes):
    project = lab(FILES, checks=["test ! -e new.sh || sh new.sh"])
    project.baseline()
    edits = {"new.sh": f"echo 1 {writes} export.csv\n", "export.csv": "1\n"}
    evidence = project.examine(edits)
    assert project.changed(evidence) == {"new.sh"} and "export.csv" in evidence.warnings[0]
    assert len(project.activity) == 2
    assert project.changed(project.examine(edits)) == {"new.sh"}


def test_what_is_listed_locked_or_only_formatted_stays(lab):
    edits = {"new.sh": "echo 1 | tee listed.csv deps.lock; touch -c notes.md\n", "notes.md": "Mine\n"}
    edits |= {"listed.csv": "1\n", "deps.lock": "1\n"}
    project = lab(FILES, checks=["test ! -e new.sh || sh new.sh"])
    project.baseline()
    evidence = project.examine(edits, task={"files": ("listed.csv",)})
    assert (project.changed(evidence), evidence.warnings) == (set(edits), [])


def test_what_a_proof_writes_earns_a_warning(lab):
    edits = {"new.sh": "echo 1 > out.csv\n", "out.csv": "1\n"}
    task = {"proof": ("sh new.sh",)}
    assert "proof writes out.csv" in lab(FILES, checks=["true"]).examine(edits, task=task).warnings[0]
