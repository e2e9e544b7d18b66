"""Which checks `init` takes from CI and from task runners, and what it says of the rest."""

import json
import subprocess
import tomllib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from epcv.cli.commands.init import init
from epcv.project.detection import detect
from epcv.project.proposal import propose
from epcv.project.survey import Folder
from epcv.workspace.git.commands import Git

WORKFLOW = ".github/workflows/ci.yml"
TESTS = {"tests/test_a.py": "", "src/a.py": "", "docs/conf.py": ""}
GO = {"go.mod": ""}
GO_USUAL = ["go test ./...", "go vet ./..."]


def workflow(*steps, on="pull_request", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {WORKFLOW: json.dumps({"on": on, "jobs": {"ci": {"steps": steps, **job}}})}


def package(scripts, *dependencies):
    return {"package.json": json.dumps({"scripts": scripts, "devDependencies": dict.fromkeys(dependencies, "1")})}


def needs(*packages):
    return TESTS | {"requirements.txt": "\n".join(packages)}


def venv(*programs):
    return {".gitignore": ".venv"} | {f".venv/bin/{name}": "" for name in ("python", *programs)}


def proposal(repo, files):
    repo.write(files)
    return propose(Git.require(repo.root))


def checks(repo, files):
    return tomllib.loads(proposal(repo, files).toml())["checks"]


TOX = """
[tox]
envlist = py{311,312}, typing
[testenv]
commands = pytest --cov a --cov-report=xml -n auto --basetemp={envtmpdir} -m "not slow" {posargs}
[testenv:typing]
commands =
    mypy --python-version=3.12 src
    mypy --python-version=3.11 src
[testenv:docs]
commands = sphinx-build -W docs docs/_build
"""
NOX = """
@nox.session
def typing(session):
    session.install("mypy")
    session.run("mypy", *(session.posargs or ["src"]))
"""
GITLAB = """
.base:
  before_script: [cd api]
  script: [go test -race ./...]
unit:
  extends: .base
format:
  script:
    - !reference [.base, before_script]
    - test -z "$(gofmt -l cmd)"
nightly:
  only: [schedules]
  script: cargo test
"""
PRE_COMMIT = "repos:\n- hooks:\n  - {id: ruff, args: [--fix]}\n  - {id: black, files: ^src}\n  - id: ruff-format"
CASES = {
    "tox, with its tools at hand": (
        needs("mypy", "sphinx") | {"tox.ini": TOX} | workflow("pip install tox", "tox"),
        ['pytest -m "not slow"', "mypy src", "sphinx-build -W docs docs/_build"],
    ),
    "tox, for the tools that only it has": (
        TESTS | {"tox.ini": TOX} | venv("tox", "mypy"),
        ['.venv/bin/python -m pytest -m "not slow"', ".venv/bin/mypy src", ".venv/bin/tox -e docs"],
    ),
    "tox in TOML, and uv's groups": (
        {
            "uv.lock": "",
            "pyproject.toml": "[dependency-groups]\nt = ['pyright']\n[tool.tox.env.typing]\ncommands = [['pyright']]",
        },
        ["uv run --group t pyright"],
    ),
    "nox, with its tools at hand": ({"noxfile.py": NOX, "src/a.py": "", "requirements.txt": "mypy"}, ["mypy src"]),
    "nox, for the tools that only it has": ({"noxfile.py": NOX, "src/a.py": ""}, ["nox -s typing"]),
    "hatch": (
        {"pyproject.toml": "[tool.hatch.envs.default.scripts]\ntest = 'pytest {args:tests}'"},
        ["hatch run test"],
    ),
    "pre-commit": (
        {".pre-commit-config.yaml": PRE_COMMIT, "ruff.toml": "fix = true", "requirements.txt": "black"},
        ["ruff check . --no-fix", "ruff format --check ."],
    ),
    "a target finds the tools of the virtual environment": (
        venv("flake8") | {"Makefile": "LINT ?= flake8\nlint:\n\t@$(LINT) src"},
        ['PATH="$PWD/.venv/bin:$PATH" make lint'],
    ),
    "a target that installs": (
        needs("ruff") | {"Makefile": "test: deps\n\truff check .\n\tpytest tests\ndeps:\n\tpip install -e ."},
        ["pytest tests", "ruff check ."],
    ),
    "documentation that is built for a release": (
        {"requirements-docs.txt": "mkdocs"} | workflow("mkdocs build", "mkdocs gh-deploy", "cargo test", on="release"),
        ["mkdocs build"],
    ),
    "Sphinx's Makefile": (
        {"docs/Makefile": "%: Makefile\n\tsphinx-build -M $@ . _build", "requirements.txt": "sphinx"}
        | workflow("make -C docs html"),
        ["make -C docs html"],
    ),
    "a test script that lints": (
        package({"test": "pnpm lint && vitest run", "lint": "eslint .", "build": "unbuild"})
        | {"pnpm-lock.yaml": ""}
        | workflow("pnpm install", "pnpm lint", "pnpm build", "pnpm vitest --coverage"),
        ["pnpm run build", "pnpm run test"],
    ),
    "pretest and run-s": (
        package({"pretest": "run-s lint:*", "test": "jest", "lint": "npm run lint:js", "lint:js": "xo"}),
        ["npm run test"],
    ),
    "a script of which a part is new": (
        package({"test": "jest", "all": "npm test && tsc"}, "typescript") | workflow("npm run all"),
        ["npm run test", "npx --no-install tsc"],
    ),
    "tasks from a matrix": (
        package({"a": "tsc", "b": "biome format"})
        | workflow("npm run ${{ matrix.task }}", strategy={"matrix": {"task": ["a"], "include": [{"task": "b"}]}}),
        ["npm run b", "npm run a"],
    ),
    "one tool on different files": (
        package({"a": "tsc", "b": "tsc -p tsconfig.json", "c": "tsc -p other.json"})
        | {"tsconfig.json": "", "other.json": ""}
        | workflow("npm run a && npm run b && npm run c"),
        ["npm run a", "npm run c"],
    ),
    "a check that covers an earlier one": (
        {"Cargo.toml": ""} | workflow("cargo build", "cargo test \\\n  --all-features", "cargo fmt --check"),
        ["cargo test --all-features", "cargo fmt --check"],
    ),
    "only the variables that a check needs": (
        workflow("cargo doc", env={"RUSTDOCFLAGS": "-D warnings", "DATABASE_URL": "postgres://ci"}),
        ["RUSTDOCFLAGS='-D warnings' cargo doc"],
    ),
    "a value that only CI has": (GO | workflow("go test -tags ${{ matrix.tags }} ./..."), GO_USUAL),
    "the project's script": (
        {"bin/check": '#!/bin/sh\ncargo clippy "$@"\n./bin/own'} | workflow("bin/check"),
        ["bin/check"],
    ),
    "a folder": (
        {"a/b/go.mod": ""} | workflow({"run": "cd b && go test ./...", "working-directory": "a"}, "cd /tmp; go vet"),
        [{"run": "go test ./...", "cwd": "a/b"}],
    ),
    "GitLab": (
        {".gitlab-ci.yml": GITLAB, "api/go.mod": ""},
        [{"run": run, "cwd": "api"} for run in ("go test -race ./...", "go vet ./...", 'test -z "$(gofmt -l .)"')],
    ),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_each_check_is_proposed_once_in_its_local_form(repo, files, expected):
    assert checks(repo, files) == expected


@pytest.mark.parametrize(
    ("files", "comment"),
    [
        (workflow("npm publish"), "`npm publish` (.github/workflows/ci.yml): it publishes or deploys"),
        (package({"build": "npm run up", "up": "wrangler pages x"}), "it publishes or deploys (`wrangler pages x`)"),
        (package({"build": "./make.js", "postbuild": "git -C site push"}), "it publishes or deploys"),
        (workflow("mvn verify deploy"), "it publishes or deploys"),
        ({"Makefile": "test:\n\t./bin/go", "bin/go": "#!/bin/sh\ntwine upload x"}, "it publishes or deploys"),
        (package({"t": "jest"}) | workflow("npm run t -- --watch"), "it watches"),
        ({"justfile": "doc:\n  cargo doc --open"}, "waits for a person"),
        (package({"format": "prettier --write ."}), "`npm run format` (package.json): it rewrites files"),
        (package({"test": "jest || true"}), "it is allowed to fail"),
        (package({"test": "npm test"}), "it calls itself"),
        (package({"test": "jest"}) | workflow("npm test", env={"K": "${{ secrets.KEY }}"}), "secrets (KEY)"),
        (TESTS | workflow("K=${{ secrets.KEY }} pytest"), "secrets (KEY)"),
        ({"Makefile": "test:\n\t./t"} | workflow("make test", env={"K": "${{ secrets.KEY }}"}), "secrets (KEY)"),
        (workflow({"run": "cargo clippy", "continue-on-error": True}), "it is allowed to fail"),
        (workflow("cargo test", on={"push": {"tags": ["v*"]}}), "CI does not run it for an ordinary change"),
        (workflow("cargo test", environment="production"), "it is part of a deployment"),
        (workflow("cargo +nightly test"), "another platform or toolchain"),
        (workflow({"uses": "golangci/golangci-lint-action@v6"}), "golangci-lint is not installed"),
        (workflow("python tools/verify.py"), "it is not a known check"),
        ({WORKFLOW: "jobs: [\n"}, "`.github/workflows/ci.yml`: it is not valid YAML"),
        ({"Jenkinsfile": ""}, "epcv does not read this kind of file"),
    ],
)
def test_what_cannot_be_a_check_is_left_out_with_its_reason(repo, files, comment):
    text = proposal(repo, files).toml()
    assert tomllib.loads(text)["checks"] == []
    assert comment in text


def test_a_script_that_another_runs_is_listed(repo):
    files = package({"test": "npm run lint && jest", "lint": "eslint ."})
    assert "`npm run lint` (package.json): `npm run test` runs it" in proposal(repo, files).toml()


def test_a_linter_needs_no_secrets_and_missing_tests_are_a_warning(repo, capsys):
    repo.write(GO | workflow("go vet ./... && go test ./...", env={"K": "${{ secrets.KEY }}"}))
    init()
    assert tomllib.loads((repo.root / "epcv.toml").read_text())["checks"] == ["go vet ./..."]
    assert "No test command" in capsys.readouterr().err


def test_tests_that_need_services_are_proposed_with_a_note(repo):
    text = proposal(repo, GO | workflow("go test ./...", services={"db": {}})).toml()
    assert '# CI starts services for it.\n    "go test ./...",\n    "go vet ./...",' in text


def test_a_new_checkout_installs_the_tools_of_the_checks(repo):
    files = needs("pytest-cov") | venv("pytest", "mypy", "mkdocs") | {"requirements-docs.txt": "mkdocs-material"}
    assert proposal(repo, files | workflow("pytest", "mypy src", "mkdocs build")).setup[1:] == [
        ".venv/bin/pip install -r requirements.txt",
        ".venv/bin/pip install mypy",
        ".venv/bin/pip install -r requirements-docs.txt",
    ]


@pytest.mark.parametrize("odd", ["\nallow_no_checks = true\n", "\r", "\x1b[2J", "\x7f", "\0", "\u2028", "\ud800"])
def test_a_workflows_text_stays_text(repo, odd):
    text = proposal(repo, GO | workflow(f"go test -run '{odd}' ./...", f"./deploy '{odd}'")).toml()
    assert tomllib.loads(text).keys() == {"checks", "protect", "agent", "budget"}
    assert text.replace("\n", "").isprintable()
    assert "./deploy" in text


def test_quotes_reach_the_program_as_they_did_in_ci(repo):
    repo.program("cargo", 'printf "%s\\n" "$@"')
    [command] = checks(repo, workflow("""cargo test 'a "b" \\ #é' > log 2>&1"""))
    assert subprocess.check_output(command, shell=True, text=True) == 'test\na "b" \\ #é\n'


def test_nothing_of_the_project_is_run(repo):
    for program in ("make", "tox", "nox", "npm", "python3", "uv"):
        repo.program(program, f": > '{repo.root}/ran'")
    files = {"noxfile.py": "open('ran', 'w')" + NOX, "Makefile": "X := $(shell touch ran)\ntest:\n\tgo test"}
    assert "make test" in checks(repo, files | workflow("echo $(touch ran)", "nox"))
    assert not (repo.root / "ran").exists()


KEYS = "on jobs ci steps run uses with env strategy matrix include script extends rules repos hooks scripts test"
WORDS = "make npm run tox -e nox just uv python -m bash -c cd env A=1 '' \" $( ${{ }} && || .. / test pytest --filter"
SHELL = st.lists(st.sampled_from(WORDS.split()), max_size=5).map(" ".join)
ANYTHING = st.recursive(
    SHELL | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=ANYTHING, line=SHELL)
def test_odd_files_do_not_hide_the_usual_checks(repo, data, line):
    files = GO | workflow(line, data, strategy=data, env=data) | package({"lint": line, "build": data})
    files |= {
        name: json.dumps(data) for name in (".gitlab-ci.yml", ".gitea/workflows/a.yml", ".pre-commit-config.yaml")
    }
    files |= {"Makefile": f"docs: {line}\n\t{line}", "tox.ini": f"[testenv]\ncommands = {line}", "justfile": line}
    repo.write(files)
    found = detect(Folder(repo.root, frozenset(files)))
    assert "go test ./..." in [check.line for check in found.checks]
