"""Which working tree a path is in."""

import subprocess

from epcv.workspace.git.commands import Git


def test_an_empty_git_folder_is_no_repository(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "sub/.git").mkdir(parents=True)
    assert Git.find(tmp_path / "sub").root == tmp_path
