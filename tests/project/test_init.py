import json
import os
from unittest import mock

import pytest

from epcv.cli.commands.init import init
from epcv.cli.setup import offer_init
from epcv.config.load import load_config
from epcv.errors import ConfigError, Refused
from epcv.project.proposal import proposed_settings
from epcv.workspace.git.commands import Git

PYTEST = {"tests/test_a.py": "def test_a(): pass"}
UNITTEST = {"tests/test_a.py": "class A(unittest.TestCase): pass"}


def package(manager=None, **scripts):
    return {"package.json": json.dumps({"scripts": scripts, "devDependencies": {"x": "1"}, "packageManager": manager})}


def proposed(repo, files, **options):
    repo.write(files)
    init(**options)
    return load_config(repo.root)


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        (PYTEST, ["python3 -m pytest -q"]),
        (UNITTEST, ["python3 -m unittest discover -s tests"]),
        (UNITTEST | {"tests/__init__.py": ""}, ["python3 -m unittest discover -s tests -t ."]),
        (UNITTEST | {"requirements-dev.txt": "pytest"}, ["python3 -m pytest -q"]),
        ({"manage.py": "", "requirements.txt": "", "shop/tests.py": ""}, ["python3 manage.py test"]),
        ({"pyproject.toml": "[tool.ruff.lint]\n[tool.mypy]", "src/a.py": ""}, ["ruff check .", "mypy src"]),
        ({"setup.cfg": "[mypy]\nfiles = a"}, ["mypy"]),
        (PYTEST | {"pyproject.toml": "[tool.poetry]"}, ["poetry run python -m pytest -q"]),
        (
            PYTEST | {"uv.lock": "", "pyproject.toml": "[project.optional-dependencies]\ndev = []"},
            ["uv run --extra dev python -m pytest -q"],
        ),
        ({"setup.py": "", ".gitignore": "env/", "env/lib/test_other.py": ""}, []),
        (package(test="jest", lint="eslint .", typecheck="tsc"), ["npm run test", "npm run lint", "npm run typecheck"]),
        (package(test='echo "Error: no test specified" && exit 1'), []),
        (package(test="echo testing && node --test"), ["npm run test"]),
        (package(test="jest --watch", lint="eslint --fix .", typecheck="tsc -w"), []),
        (package(test="npm run unit", unit="jest --watchAll", **{"test:ci": "jest"}), ["npm run test:ci"]),
        (package(test="jest --watchAll=false"), ["npm run test"]),
        (package(test="vitest") | {"pnpm-lock.yaml": ""}, ["CI=true pnpm run test"]),
        (package("yarn@4.1.0", test="vitest run"), ["yarn run test"]),
        (package(test="ng test"), []),
        ({"package.json": "[1,"}, []),
        ({"go.mod": ""}, ["go test ./...", "go vet ./..."]),
        ({"Cargo.toml": "[workspace]", "a/Cargo.toml": ""}, ["cargo test --workspace"]),
        ({"Cargo.toml": "[lints.clippy]"}, ["cargo test", "cargo clippy --all-targets"]),
        ({"go.mod": "", "Makefile": ".PHONY: lint\nlint := 1\nall test: a\n\tgo test"}, ["make test", "go vet ./..."]),
        ({"Makefile": "check:\n\t./t\nlint:\n\truff check --fix"}, ["make check"]),
        ({"justfile": "test *args:\n  cargo test\nlint file:\n  x\ntypes := 'a'"}, ["just test"]),
    ],
)
def test_checks_follow_from_what_is_there(repo, files, checks):
    assert [check.run for check in proposed(repo, files).checks] == checks


def test_a_project_in_a_folder_is_checked_and_set_up_there(repo):
    web = {f"web app/{name}": text for name, text in (package(test="jest") | {"package-lock.json": ""}).items()}
    config = proposed(repo, {"go.mod": "", "docs/Cargo.toml": ""} | web)
    assert [(check.run, check.cwd) for check in config.checks] == [
        ("npm run test", "web app"),
        ("go test ./...", "."),
        ("go vet ./...", "."),
    ]
    assert config.setup == ["cd './web app' && npm ci"]


def test_the_proposed_settings_are_those_that_init_writes(repo):
    repo.write(PYTEST | {"api/go.mod": ""})
    settings = proposed_settings(Git.require(repo.root))
    assert [check.cwd for check in settings.checks] == [".", "api", "api"]
    assert settings.checks == proposed(repo, {}).checks


def test_a_worktree_gets_its_own_environment_and_the_ignored_settings(repo):
    files = {".gitignore": ".venv\n.env", ".venv/bin/python": "", ".env": "A=1", ".env.test": ""}
    config = proposed(repo, PYTEST | files | {"pyproject.toml": "[project.optional-dependencies]\ntest = []"})
    assert config.checks[0].run == ".venv/bin/python -m pytest -q"
    assert config.setup == ["python3 -m venv .venv", ".venv/bin/pip install -e '.[test]'"]
    assert config.copy_files == [".env"]


def test_an_agent_is_found_without_being_run(repo):
    repo.program("codex", f": > '{repo.root}/ran'")
    os.environ["OPENAI_API_KEY"] = "dummy-key"
    config = proposed(repo, {})
    assert (config.agent.kind, config.agent.model) == ("codex", None)
    assert config.budget.tokens and config.budget.dollars
    assert not (repo.root / "ran").exists()


def test_a_key_alone_gives_the_built_in_agent_and_is_not_written(repo):
    os.environ["ANTHROPIC_API_KEY"] = "dummy-key"
    config = proposed(repo, {})
    assert config.agent.kind == "api" and config.agent.model.startswith("anthropic/")
    assert "dummy-key" not in (repo.root / "epcv.toml").read_text()


@pytest.mark.parametrize("kind", ["gemini", "api", "command"])
def test_the_agent_can_be_named(repo, kind):
    repo.program("claude")
    assert proposed(repo, {}, agent=kind).agent.kind == kind


def test_with_no_checks_it_says_so_and_does_not_allow_it(repo, capsys):
    assert not proposed(repo, {}).allow_no_checks
    said = capsys.readouterr().err
    assert "nothing will be tested" in said and "allow_no_checks = true" in said and "No agent" in said


def test_it_writes_at_the_root_and_never_overwrites(repo, monkeypatch):
    repo.write({"deep/file": ""})
    monkeypatch.chdir(repo.root / "deep")
    init()
    (repo.root / "epcv.toml").write_text(mine := (repo.root / "epcv.toml").read_text() + "# mine")
    init(yes=True)
    with pytest.raises(Refused, match="never overwritten"):
        init(agent="codex")
    assert (repo.root / "epcv.toml").read_text() == mine


def test_without_a_terminal_the_offer_is_an_error_that_shows_the_proposal(repo):
    repo.write({"go.mod": ""})
    with pytest.raises(ConfigError, match=r"(?s)go test.*epcv init --yes"):
        offer_init(repo.root)
    assert not (repo.root / "epcv.toml").exists()


def test_in_a_terminal_the_offer_asks(repo):
    repo.write({"go.mod": ""})
    repo.program("opencode")
    with mock.patch("epcv.cli.setup.is_terminal", lambda: True), mock.patch("typer.confirm", side_effect=[False, True]):
        with pytest.raises(Refused, match="Nothing was written"):
            offer_init(repo.root)
        assert not (repo.root / "epcv.toml").exists()
        offer_init(repo.root)
    assert load_config(repo.root).agent.kind == "opencode"
