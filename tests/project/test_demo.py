import json
import os
import subprocess
import sys

import pytest

from epcv.cli.commands.demo import prepare
from epcv.errors import Refused

pytestmark = pytest.mark.slow


def test_a_folder_with_the_users_files_is_refused(repo):
    with pytest.raises(Refused, match="not empty"):
        prepare(repo.root)
    assert [path.name for path in repo.root.iterdir()] == [".git"]


def test_an_earlier_demo_is_continued_as_it_is(repo, tmp_path):
    first = prepare(tmp_path / "demo")
    (first.root / "README.md").write_text("mine")
    assert prepare(tmp_path / "demo").root == first.root
    assert (first.root / "README.md").read_text() == "mine"


def test_the_demo_runs_with_no_terminal_identity_or_key(tmp_path):
    folder = tmp_path / "the démo"
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "EPCV_HOME": str(tmp_path / "data"), "LANG": "C.UTF-8"}
    (tmp_path / ".gitconfig").write_text("[commit]\ngpgsign = true\n[user]\nuseConfigOnly = true\n")

    def python(*args, cwd=tmp_path):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 400}
        done = subprocess.run([sys.executable, "-m", *args], cwd=cwd, env=env, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    try:
        said = python("epcv", "demo", "--folder", folder)
    finally:
        python("epcv", "server", "stop")
    assert "Nothing blocks a run." in python("epcv", "doctor", cwd=folder)
    assert not (tmp_path / ".prefect").exists()
    assert "scripted" in said and str(folder) in said and "feat: limit the report to one month" in said
    tasks = json.loads(python("epcv", "status", "DEMO-1", "--json", cwd=folder))["tasks"]
    assert [(task["status"], task["attempts"]) for task in tasks] == [("done", 1), ("done", 2)]
    report = python("tally", "report", "expenses.csv", "--month", "2024-03", cwd=folder)
    assert report.split() == ["travel", "120.00"]
