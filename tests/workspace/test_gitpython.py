"""GitPython runs git and reads refs. Where it would go wrong on its own, the answer is still git's."""

import shutil
import subprocess
import sys

import pytest

from epcv.workspace.git.commands import Git


def repository(root, *options):
    root.mkdir()
    git = Git(root)
    git("init", "--quiet", "--initial-branch=main", *options)
    git.point("refs/heads/main", git.keep(git.empty_tree, "First"))
    return git


def require_same_as_git(git):
    assert git.commit_id("HEAD") == git.attempt("rev-parse", "-q", "--verify", "HEAD")
    assert git.commit_id("refs/heads/main") == git("rev-parse", "main")
    assert git.commit_id("refs/heads/none") is None
    assert git.branch() == git.attempt("symbolic-ref", "-q", "--short", "HEAD")


@pytest.mark.parametrize("layout", ["--object-format=sha1", "--object-format=sha256", "--ref-format=reftable"])
def test_refs_read_as_git_reads_them(tmp_path, layout):
    if subprocess.run(["git", "init", "--quiet", layout, tmp_path / "trial"], capture_output=True).returncode:
        pytest.skip(f"This git has no {layout}")
    git = repository(tmp_path / "$HOME é", layout)
    git.point("refs/heads/other", git.keep(git.empty_tree, "Second"))
    git("worktree", "add", "--quiet", str(tmp_path / "linked"), "other")
    linked = Git(tmp_path / "linked")
    steps = [
        "pack-refs --all",
        "symbolic-ref refs/heads/alias refs/heads/main",
        "symbolic-ref HEAD refs/heads/alias",
        "checkout --quiet --detach",
        "checkout --quiet --orphan unborn",
    ]
    for step in steps:
        require_same_as_git(git)
        git(*step.split())
        require_same_as_git(git)
        require_same_as_git(linked)


def test_the_placeholder_that_reftable_leaves_in_head_is_not_a_branch(tmp_path, monkeypatch):
    git = repository(tmp_path / "shop")
    (git.directory / "HEAD").write_text("ref: refs/heads/.invalid\n")
    monkeypatch.setattr(git, "attempt", lambda *_: "asked git")
    assert (git.branch(), git.commit_id("HEAD")) == ("asked git", "asked git")


def test_head_and_a_branch_cost_no_process(tmp_path, monkeypatch):
    git = repository(tmp_path / "shop")
    tip = git("rev-parse", "HEAD")
    monkeypatch.setattr(git, "execute", lambda *_, **__: pytest.fail("Started git"))
    assert (git.branch(), git.commit_id("HEAD"), git.commit_id("refs/heads/main")) == ("main", tip, tip)


def test_a_command_for_a_folder_that_is_gone_does_not_run_in_the_current_one(tmp_path, monkeypatch):
    persons = repository(tmp_path / "persons")
    gone = repository(tmp_path / "gone")
    shutil.rmtree(gone.root)
    monkeypatch.chdir(persons.root)
    with pytest.raises(FileNotFoundError):
        gone("branch", "stray")
    assert list(persons.refs("refs/heads")) == ["refs/heads/main"]


def test_the_variables_of_a_hook_do_not_aim_it_at_another_repository(tmp_path, monkeypatch):
    git = repository(tmp_path / "shop")
    other = repository(tmp_path / "other")
    tip = git.keep(git.empty_tree, "Second")
    git.point("refs/heads/main", tip)
    monkeypatch.setenv("GIT_DIR", str(other.directory))
    monkeypatch.setenv("GIT_COMMON_DIR", str(other.directory))
    assert Git(git.root).commit_id("HEAD") == git("rev-parse", "HEAD") == tip


def test_without_git_the_import_works_and_a_command_is_refused(tmp_path):
    script = "import pathlib; from epcv.workspace.git.commands import Git; Git(pathlib.Path())('status')"
    done = subprocess.run([sys.executable, "-c", script], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.stderr.endswith("Refused: git is not installed, or not on PATH.\n")
