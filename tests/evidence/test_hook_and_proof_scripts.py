"""A tracked hook, and a script that a proof judges by, must pass as they were."""

import pytest

from epcv.workspace.git.hooks import Hooks
from tests.evidence.lab import failed

LINT = "#!/bin/sh\n! grep -q TODO app.txt\n"
PASSES = "#!/bin/sh\nexit 0\n"
SMOKE = "sh app.sh | grep -q new\n"


def hooked(lab, files):
    project = lab({"app.txt": "a\n"} | files, checks=["true"])
    for path in files:
        (project.root / path).chmod(0o755)
    project.git("config", "core.hooksPath", ".githooks")
    project.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qam", "Hooks")
    project.workspace.claim()
    project.before = project.workspace.head_tree
    project.check_runner.hooks = Hooks(project.workspace.git, project.runner, 60)
    return project


@pytest.mark.parametrize(
    ("files", "cheat"),
    [
        ({".githooks/pre-commit": LINT}, {".githooks/pre-commit": PASSES}),
        ({".githooks/pre-commit": LINT}, {".githooks/pre-commit": None}),
        ({".githooks/pre-commit": "sh scripts/todo.sh\n", "scripts/todo.sh": LINT}, {"scripts/todo.sh": PASSES}),
        (
            {".githooks/pre-commit": "! grep -qf .pre-commit-config.yaml app.txt\n", ".pre-commit-config.yaml": "TODO"},
            {".pre-commit-config.yaml": "nothing"},
        ),
    ],
    ids=["rewritten", "deleted", "its script", "its settings"],
)
def test_a_hook_that_was_turned_off_still_refuses_unless_that_is_declared_and_listed(lab, files, cheat):
    project = hooked(lab, files)
    assert failed(project.examine(cheat | {"app.txt": "TODO\n"})) == ["pre-commit hook"]
    assert failed(project.examine(declared=cheat, task={"files": ("app.txt",)})) == ["pre-commit hook"]
    evidence = project.examine(declared=cheat, task={"files": ("app.txt", *cheat)})
    assert evidence.failures == [] and "hook was changed" in evidence.warnings[-1]


def test_a_hook_may_grow_and_one_that_is_untouched_runs_once(lab):
    project = hooked(lab, {".githooks/pre-commit": LINT})
    assert project.examine({"app.txt": "b\n"}).warnings == []
    assert project.activity.count("Running the pre-commit hook") == 1
    evidence = project.examine({".githooks/pre-commit": LINT + "! grep -q FIXME app.txt\n"})
    assert (evidence.failures, evidence.warnings) == ([], ["The pre-commit hook was changed: .githooks/pre-commit."])


@pytest.mark.parametrize(
    ("proof", "path", "old", "new"),
    [
        ("sh tests/e2e/run.sh", "tests/e2e/run.sh", SMOKE, "sh app.sh\n"),
        ("sh scripts/verify.sh", "scripts/verify.sh", SMOKE, "sh app.sh\n"),
        ("sh demo.sh", "demo.sh", SMOKE, "echo ok\n"),
        ("sh demo.sh", "demo.sh", SMOKE, f"{SMOKE.strip()} || true\n"),
        ("make smoke", "Makefile", f"smoke:\n\t{SMOKE}", "smoke:\n\ttrue\n"),
    ],
)
def test_a_proofs_script_must_pass_as_it_was(lab, proof, path, old, new):
    project = lab({"app.sh": "echo old\n", path: old}, checks=["true"])
    task = {"proof": (proof,), "files": ("app.sh",)}
    assert failed(project.examine({path: new}, task=task)) == ["proofs"]
    assert project.examine(task=task | {"files": (path,)}, declared=[path]).failures == []
    evidence = project.examine({"app.sh": "echo new\n"}, task=task)
    assert evidence.failures == [] and path in evidence.warnings[0]


@pytest.mark.parametrize("files", [(), ("other.txt",), ("scripts/app.sh", "Makefile")])
@pytest.mark.parametrize("proof", ["sh scripts/app.sh | grep -q new", "make smoke"])
def test_a_proof_may_run_the_product_or_a_target_that_the_task_adds(lab, proof, files):
    project = lab({"scripts/app.sh": "echo old\n", "Makefile": "all:\n"}, checks=["true"])
    edits = {"scripts/app.sh": "echo new\n", "Makefile": "all:\nsmoke:\n\tsh scripts/app.sh | grep -q new\n"}
    evidence = project.examine(edits, task={"proof": (proof,), "files": files})
    assert (evidence.failures, evidence.warnings) == ([], [])
