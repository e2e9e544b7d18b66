"""Checks for a Python project."""

import re
import shlex
import shutil
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from epcv.project.survey import Folder, Found, table

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "tox.ini", "pytest.ini")
_TOOL_EXTRAS = ("dev", "test", "tests", "testing", "lint")


def detect(folder: Folder) -> Found | None:
    tests = sorted(file for file in folder.files if _is_test(file))
    nearby = [file for file in tests if "/" not in file or file.startswith(("tests/", "test/"))]
    if not nearby and not folder.has(*_MANIFESTS):
        return None
    project = folder.data("pyproject.toml")
    python, tool, setup = _environment(folder, project)
    found, tools = Found(setup=setup), table(project, "tool")
    if tests and folder.has("manage.py") and not _names_pytest(folder):
        found.checks["test"] = f"{python} manage.py test"
    elif nearby and not _names_pytest(folder) and all("TestCase" in folder.text(file) for file in nearby[:50]):
        found.checks["test"] = f"{python} -m unittest discover{_discovery(folder, nearby)}"
    elif tests:
        alone = python == "python3" and shutil.which("pytest") and not folder.has("conftest.py", "tests/__init__.py")
        found.checks["test"] = "pytest -q" if alone else f"{python} -m pytest -q"
    if "ruff" in tools or folder.has("ruff.toml", ".ruff.toml"):
        found.checks["lint"] = f"{tool}ruff check ."
    ini = "".join(folder.text(name) for name in ("mypy.ini", ".mypy.ini", "setup.cfg"))
    if "mypy" in tools or "[mypy]" in ini:
        targets = ("files", "packages", "modules")
        chosen = set(targets) & set(table(tools, "mypy")) or re.search(r"(?ms)^\[mypy\][^\[]*^files *=", ini)
        found.checks["types"] = f"{tool}mypy" + ("" if chosen else " src" if folder.below("src").files else " .")
    return found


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


def _discovery(folder: Folder, tests: list[str]) -> str:
    start = tests[0].partition("/")[0] if "/" in tests[0] else None
    where = "" if not start else f" -s {start} -t ." if folder.has(f"{start}/__init__.py") else f" -s {start}"
    return where + ("" if any(PurePosixPath(file).name.startswith("test") for file in tests) else " -p '*_test.py'")


def _environment(folder: Folder, project: Any) -> tuple[str, str, list[str]]:
    """The project's Python, what goes before a tool's name, and the commands that make the environment."""
    extras = [name for name in _TOOL_EXTRAS if name in table(project, "project", "optional-dependencies")]
    if folder.has("uv.lock"):
        flags = "".join(f" --extra {name}" for name in extras)
        return f"uv run{flags} python", f"uv run{flags} ", [f"uv sync{flags}"]
    if folder.has("poetry.lock") or "poetry" in table(project, "tool"):
        return "poetry run python", "poetry run ", ["poetry install" + "".join(f" -E {name}" for name in extras)]
    if folder.has("pdm.lock"):
        return "pdm run python", "pdm run ", ["pdm install"]
    if folder.has("Pipfile"):
        return "pipenv run python", "pipenv run ", ["pipenv install --dev"]
    for venv in (".venv", "venv"):
        if (folder.path / venv / "bin" / "python").exists():
            wanted = [f"-r {name}" for name in _requirement_files(folder)]
            if table(project, "project") or folder.has("setup.py"):
                wanted.append("-e " + shlex.quote(f".[{','.join(extras)}]" if extras else "."))
            install = [f"{venv}/bin/pip install {' '.join(wanted)}"] if wanted else []
            return f"{venv}/bin/python", f"{venv}/bin/", [f"python3 -m venv {venv}", *install]
    return "python3", "", []
