import json
import os
import shlex
import shutil
import sys

import pytest

from epcv.cli.commands.doctor import doctor
from epcv.errors import Exit, Refused
from epcv.project.doctor import examine

PYTHON = shlex.quote(sys.executable)


def errors(repo):
    return "\n".join(found.message for found in examine(repo.root, lambda *_: []) if found.level == "error")


def ready(repo, checks=("git status",), more=""):
    agent = f'[agent]\nkind = "command"\ncommand = {json.dumps([sys.executable])}'
    repo.write({"epcv.toml": f"checks = {json.dumps(checks)}\n{more}\n{agent}"})
    repo.git("config", "user.name", "Test")
    repo.git("config", "user.email", "test@example.com")
    repo.git("commit", "-q", "--allow-empty", "-m", "Start")


def test_a_ready_repository_passes_and_nothing_is_started(repo, capsys, tmp_path):
    ready(repo)
    doctor()
    assert "Nothing blocks a run." in capsys.readouterr().out
    assert not (tmp_path / "epcv").exists()


def test_everything_missing_is_named_at_once_with_its_remedy(repo, capsys):
    repo.git("config", "user.useConfigOnly", "true")
    with pytest.raises(Refused, match="3 problems") as error:
        doctor()
    assert error.value.exit_code == Exit.REFUSED
    said = capsys.readouterr().out
    assert "git config --global user.name" in said and "git commit" in said and "epcv init" in said


def test_a_missing_agent_blocks(repo, capsys):
    ready(repo)
    repo.write({"epcv.toml": 'checks = ["git status"]'})
    with pytest.raises(Refused):
        doctor()
    assert "[agent]" in capsys.readouterr().out


def test_git_itself(repo):
    shutil.rmtree(repo.root / ".git")
    assert "git init" in errors(repo)
    repo.program("git", "echo 'git version 2.30.9 (Apple Git-1)'")
    assert "git 2.30.9 is too old" in errors(repo)
    (repo.programs / "git").unlink()
    assert errors(repo) == "git is not on PATH, or does not run. Install git 2.31 or later."


@pytest.mark.parametrize(
    ("check", "lack"),
    [
        ("pytest -q", "pytest is not on PATH"),
        ("CI=true npm test", "npm is not on PATH"),
        ("git status && ruff check .", "ruff is not on PATH"),
        (".venv/bin/python -m pytest", ".venv/bin/python is missing"),
        (f"{PYTHON} -m not_installed", "has no module not_installed"),
        (f"{PYTHON} -m unittest", None),
        ("cd web && ./test", None),
        ("git status && ./built-by-it", None),
        ("PATH=bin:$PATH tool", None),
        ("$TOOL check", None),
        ("missing || git status", None),
        ("git log --grep 'a && b'", None),
    ],
)
def test_a_checks_program_is_looked_for(repo, check, lack):
    ready(repo, [check])
    assert lack in errors(repo) if lack else not errors(repo)


def test_no_checks_block_unless_allowed(repo):
    ready(repo, [])
    assert "allow_no_checks = true" in errors(repo)
    ready(repo, [], "allow_no_checks = true")
    assert not errors(repo)


def test_a_server_that_cannot_work_blocks(repo):
    ready(repo)
    os.environ["EPCV_HOME"] = str(repo.root / "epcv.toml" / "home")
    assert "EPCV_HOME" in errors(repo)
    os.environ["PREFECT_API_URL"] = "no address"
    assert "PREFECT_API_URL" in errors(repo)
