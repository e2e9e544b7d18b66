"""Making a variant of the work, and asking whether a check, a proof or the hook still passes on it."""

import pytest

from epcv.config.evidence import Check
from epcv.evidence.checks.disk import old_entry
from epcv.evidence.rerun import PreCommitHook, Proof, still_passes

NEEDS_NEW = "grep -q new a.txt || { cat a.txt; exit 1; }"
CHECK = Check(run=NEEDS_NEW)


@pytest.fixture
def project(lab):
    return lab({"a.txt": "old\n"}, hook=NEEDS_NEW)


@pytest.fixture
def attempt(project):
    attempt = project.attempt({"a.txt": "new\n", "b.txt": "added\n"})
    with project.check_runner.disk.holding(attempt.after):
        yield attempt
    assert project.workspace.snapshot() == attempt.after


def with_old_a(attempt):
    return attempt.with_files({"a.txt": old_entry(attempt.changes[0])})


def test_a_variant_replaces_or_removes_files_and_leaves_the_disk_alone(project, attempt):
    tree = with_old_a(attempt)
    assert (attempt.text(tree, "a.txt"), attempt.text(tree, "b.txt")) == ("old\n", "added\n")
    assert attempt.with_files({"b.txt": None}, base=tree) == attempt.before
    assert project.read("a.txt") == "new\n"


@pytest.mark.parametrize("command", [CHECK, Proof(["true", NEEDS_NEW]), PreCommitHook()])
def test_each_kind_of_command_runs_on_the_variant(attempt, command):
    assert still_passes(attempt, command, attempt.with_files({"b.txt": None}))
    rerun = still_passes(attempt, command, with_old_a(attempt))
    assert not rerun
    assert rerun.outcome.output.strip() == "old"


def test_any_alternative_may_pass_and_otherwise_the_first_failure_is_returned(attempt):
    assert still_passes(attempt, CHECK, with_old_a(attempt), attempt.after)
    rerun = still_passes(attempt, CHECK, with_old_a(attempt), attempt.with_files({"a.txt": None}))
    assert rerun.outcome.output == "old"


def test_afresh_runs_a_check_exactly_once_on_each_tree(project, attempt):
    tree = with_old_a(attempt)
    assert not still_passes(attempt, CHECK, tree, tree, afresh=True)
    assert project.runs(NEEDS_NEW) == 1
    assert project.check_runner.recall(CHECK, tree) is None
