"""Checks for a Python project."""

import re
import shutil
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from epcv.project.python_environment import environment, requirement_files
from epcv.project.survey import Folder, Found, table

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "tox.ini", "pytest.ini")


def detect(folder: Folder) -> Found | None:
    """Return the checks and setup of a Python project, or None if the folder is not one."""
    tests = sorted(file for file in folder.files if _is_test(file))
    if not _top_level(tests) and not folder.has(*_MANIFESTS):
        return None
    tools = table(folder.data("pyproject.toml"), "tool")
    own = environment(folder)

    found = Found()
    if own.folder == folder:
        found.setup = own.setup
    if tests:
        found.checks["test"] = _test_command(folder, tests, own.python())
    if "ruff" in tools or folder.has("ruff.toml", ".ruff.toml"):
        found.checks["lint"] = f"{own.prefix()}ruff check ."
    if mypy := _mypy_command(folder, tools):
        found.checks["types"] = own.prefix() + mypy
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
    """Return the mypy command, or None if mypy is not configured. It gets a target unless its settings have one."""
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


def _names_pytest(folder: Folder) -> bool:
    named = any("pytest" in folder.text(name) for name in (*_MANIFESTS, *requirement_files(folder)))
    return named or folder.has("pytest.ini", "conftest.py", "tests/conftest.py")
