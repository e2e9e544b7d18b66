import subprocess

from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import worktrees_folder


def test_worktrees_go_where_they_can_be_written_and_are_found_there_again(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path / "repo"], check=True)
    git = Git(tmp_path / "repo")
    state = tmp_path.resolve() / "state"
    data = tmp_path.resolve() / "data"
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    monkeypatch.setenv("EPCV_HOME", str(data))
    assert worktrees_folder(git, "change").is_relative_to(state / "epcv/worktrees")

    state.write_text("A file is in the way.")
    folder = worktrees_folder(git, "change")
    assert folder.is_relative_to(data / "worktrees")

    (folder / "home").mkdir(parents=True)
    state.unlink()
    assert worktrees_folder(git, "change") == folder
    assert worktrees_folder(git, "another").is_relative_to(state)
