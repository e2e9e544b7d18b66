"""Checks for a Python project."""

import re
import shlex
import shutil
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from epcv.project.survey import Folder, Found, table

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "tox.ini", "pytest.ini")
_TOOL_EXTRAS = ("dev", "test", "tests", "testing", "lint")


class _Environment(NamedTuple):
    """How the project's Python and tools are run and installed."""

    python: str
    tool_prefix: str
    """What goes before a tool's name, such as `uv run ` or `.venv/bin/`."""
    setup: list[str]


def detect(folder: Folder) -> Found | None:
    """Return the checks and setup of a Python project, or None if the folder is not one."""
    tests = sorted(file for file in folder.files if _is_test(file))
    if not _top_level(tests) and not folder.has(*_MANIFESTS):
        return None
    project = folder.data("pyproject.toml")
    tools = table(project, "tool")
    environment = _environment(folder, project)

    found = Found(setup=environment.setup)
    if tests:
        found.checks["test"] = _test_command(folder, tests, environment.python)
    if "ruff" in tools or folder.has("ruff.toml", ".ruff.toml"):
        found.checks["lint"] = f"{environment.tool_prefix}ruff check ."
    if mypy := _mypy_command(folder, tools):
        found.checks["types"] = environment.tool_prefix + mypy
    return found


def _top_level(tests: list[str]) -> list[str]:
    """Return the tests that are in the folder itself, or in its `tests` or `test` folder."""
    return [file for file in tests if "/" not in file or file.startswith(("tests/", "test/"))]


def _test_command(folder: Folder, tests: list[str], python: str) -> str:
    if not _names_pytest(folder):
        if folder.has("manage.py"):
            return f"{python} manage.py test"
        top_level = _top_level(tests)
        if top_level and all("TestCase" in folder.text(file) for file in top_level[:50]):
            return _unittest_command(folder, top_level, python)
    if python == "python3" and shutil.which("pytest") and not folder.has("conftest.py", "tests/__init__.py"):
        return "pytest -q"
    return f"{python} -m pytest -q"


def _unittest_command(folder: Folder, tests: list[str], python: str) -> str:
    command = f"{python} -m unittest discover"
    start, slash, _ = tests[0].partition("/")
    if slash:
        command += f" -s {start}"
        if folder.has(f"{start}/__init__.py"):
            command += " -t ."
    if not any(PurePosixPath(file).name.startswith("test") for file in tests):
        command += " -p '*_test.py'"
    return command


def _mypy_command(folder: Folder, tools: dict[str, Any]) -> str | None:
    """Return the mypy command, with a target unless its settings name one. None if the project has no settings."""
    ini = "".join(folder.text(name) for name in ("mypy.ini", ".mypy.ini", "setup.cfg"))
    if "mypy" not in tools and "[mypy]" not in ini:
        return None
    target_in_toml = any(key in table(tools, "mypy") for key in ("files", "packages", "modules"))
    if target_in_toml or re.search(r"(?ms)^\[mypy\][^\[]*^files *=", ini):
        return "mypy"
    if folder.below("src").files:
        return "mypy src"
    return "mypy ."


def _is_test(file: str) -> bool:
    name = PurePosixPath(file).name
    return name == "tests.py" or fnmatchcase(name, "test_*.py") or fnmatchcase(name, "*_test.py")


def _requirement_files(folder: Folder) -> list[str]:
    return sorted(
        file for file in folder.files if re.fullmatch(r"(\w+[-_])?requirements([-_](dev|tests?))?\.txt", file)
    )


def _names_pytest(folder: Folder) -> bool:
    named = any("pytest" in folder.text(name) for name in (*_MANIFESTS, *_requirement_files(folder)))
    return named or folder.has("pytest.ini", "conftest.py", "tests/conftest.py")


def _environment(folder: Folder, project: Any) -> _Environment:
    """Return the environment of the project's package manager, or else its virtual environment, or else none."""
    extras = [name for name in _TOOL_EXTRAS if name in table(project, "project", "optional-dependencies")]
    if folder.has("uv.lock"):
        flags = "".join(f" --extra {name}" for name in extras)
        return _managed(f"uv run{flags}", f"uv sync{flags}")
    if folder.has("poetry.lock") or "poetry" in table(project, "tool"):
        flags = "".join(f" -E {name}" for name in extras)
        return _managed("poetry run", f"poetry install{flags}")
    if folder.has("pdm.lock"):
        return _managed("pdm run", "pdm install")
    if folder.has("Pipfile"):
        return _managed("pipenv run", "pipenv install --dev")
    for venv in (".venv", "venv"):
        if (folder.path / venv / "bin" / "python").exists():
            return _virtual_environment(venv, _pip_arguments(folder, project, extras))
    return _Environment("python3", "", [])


def _managed(run: str, install: str) -> _Environment:
    return _Environment(f"{run} python", f"{run} ", [install])


def _virtual_environment(venv: str, pip_arguments: list[str]) -> _Environment:
    setup = [f"python3 -m venv {venv}"]
    if pip_arguments:
        setup.append(f"{venv}/bin/pip install {' '.join(pip_arguments)}")
    return _Environment(f"{venv}/bin/python", f"{venv}/bin/", setup)


def _pip_arguments(folder: Folder, project: Any, extras: list[str]) -> list[str]:
    arguments = [f"-r {name}" for name in _requirement_files(folder)]
    if table(project, "project") or folder.has("setup.py"):
        package = f".[{','.join(extras)}]" if extras else "."
        arguments.append(f"-e {shlex.quote(package)}")
    return arguments
