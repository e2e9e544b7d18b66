"""A Python project's environment: which tools it has, how they are run, and how it is made again."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from epcv.project.survey import Folder, items, string, strings, table

_TOOL_EXTRAS = ("dev", "test", "tests", "testing", "lint")
_DECLARING_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")
_REQUIREMENTS = re.compile(r"requirements.*\.txt$")
_CI_FILE = re.compile(r"\.\w+/workflows/|\.gitlab-ci")
_SETTINGS_FILES = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "flake8": (".flake8",),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
}


@dataclass
class Environment:
    """The Python on PATH, for a project that has no environment of its own."""

    folder: Folder
    setup: list[str] = field(default_factory=list)

    def has(self, program: str, package: str) -> bool:
        """Return whether a tool can be run in it."""
        return bool(shutil.which(program)) or any(_asks_for(folder, package) for folder in self.folder.upwards())

    def python(self, packages: Iterable[str] = ()) -> str:
        """Return the command for its interpreter, with these packages at hand."""
        return "python3"

    def prefix(self, packages: Iterable[str] = ()) -> str:
        """Return what goes before the name of one of these packages' programs."""
        return ""

    def activation(self, packages: Iterable[str]) -> str:
        """Return what goes before a task that runs these packages' programs by their bare names."""
        return ""

    def additions(self, packages: Iterable[str]) -> list[str]:
        """Return the commands that install those of these packages that `setup` does not."""
        return []


def _asks_for(folder: Folder, package: str) -> bool:
    """Return whether a folder's files name a package as a dependency, or hold its settings."""
    if folder.has(*_SETTINGS_FILES.get(package, ())):
        return True
    files = [*_DECLARING_FILES, *filter(_REQUIREMENTS.search, folder.files), *filter(_CI_FILE.match, folder.files)]
    mention = re.compile(rf"""(?im)(^[ \t]*|["'\[]|\[tool\.|pip3? install .*){re.escape(package)}(?![\w-])""")
    return any(mention.search(folder.text(file)) for file in files)


@dataclass
class _Virtual(Environment):
    """A virtual environment in the project's folder."""

    path: str = ".venv"
    """From where the command runs."""
    bin: str = ""

    def has(self, program: str, package: str) -> bool:
        return any(os.path.exists(os.path.join(self.bin, name)) for name in (program, f"{program}-build"))

    def python(self, packages: Iterable[str] = ()) -> str:
        return f"{self.path}/bin/python"

    def prefix(self, packages: Iterable[str] = ()) -> str:
        return f"{self.path}/bin/"

    def activation(self, packages: Iterable[str]) -> str:
        return f'PATH="$PWD/{self.path}/bin:$PATH" '

    def additions(self, packages: Iterable[str]) -> list[str]:
        sources = [self._source(package) for package in packages if self.has(package, package)]
        return [f"{self.path}/bin/pip install {source}" for source in sources if source]

    def _source(self, package: str) -> str:
        """Return pip's arguments for a package: the list that has it, if any does. "" if `setup` installs it."""
        extras = table(self.folder.data("pyproject.toml"), "project", "optional-dependencies")
        lists = {f"-e {shlex.quote(f'.[{name}]')}": extras[name] for name in extras}
        usual = [f"-e '.[{name}]'" for name in _TOOL_EXTRAS] + [f"-r {file}" for file in requirement_files(self.folder)]
        for file in sorted(filter(_REQUIREMENTS.search, self.folder.files)):
            lists[f"-r {shlex.quote(file)}"] = self.folder.text(file).splitlines()
        # A plugin such as pytest-cov brings its tool.
        sources = [key for key in lists if any(f"{name}-".startswith(f"{package}-") for name in _names(lists[key]))]
        if set(sources) & set(usual):
            return ""
        return sources[0] if sources else package


@dataclass
class _Managed(Environment):
    """The environment of uv, Poetry, PDM or Pipenv."""

    run: str = ""
    flags: dict[str, str | None] = field(default_factory=dict)
    """For each declared package, the flags of `run` that add it: empty if it is always there, None if none do."""
    lock: str = ""

    def has(self, program: str, package: str) -> bool:
        if package in self.flags:
            return self.flags[package] is not None
        return f'"{package}"' in self.folder.text(self.lock)

    def python(self, packages: Iterable[str] = ()) -> str:
        return f"{self.prefix(packages)}python"

    def prefix(self, packages: Iterable[str] = ()) -> str:
        flags = sorted({self.flags.get(package) or "" for package in packages})
        return f"{self.run}{''.join(flags)} "

    def activation(self, packages: Iterable[str]) -> str:
        return self.prefix(packages)


def environment(start: Folder) -> Environment:
    """Return the environment of the project's package manager, or else its virtual environment, here or above."""
    for folder in start.upwards():
        found = _managed(folder) or _virtual(folder, start)
        if found:
            return found
    return Environment(start)


def requirement_files(folder: Folder) -> list[str]:
    """Return the files that list what the project and its tests need."""
    pattern = re.compile(r"(\w+[-_])?requirements([-_](dev|tests?))?\.txt")
    return sorted(filter(pattern.fullmatch, folder.files))


def _extras(project: Any) -> list[str]:
    return [name for name in _TOOL_EXTRAS if name in table(project, "project", "optional-dependencies")]


def _managed(folder: Folder) -> Environment | None:
    project = folder.data("pyproject.toml")
    if folder.has("uv.lock"):
        flags = "".join(f" --extra {name}" for name in _extras(project))
        workflows = filter(_CI_FILE.match, folder.files)
        if any(re.search(r"uv (sync|run) .*--all-extras", folder.text(file)) for file in workflows):
            flags = " --all-extras"
        return _Managed(folder, [f"uv sync{flags}"], f"uv run{flags}", _uv_packages(project), "uv.lock")
    if folder.has("poetry.lock") or "poetry" in table(project, "tool"):
        flags = "".join(f" -E {name}" for name in _extras(project))
        return _Managed(folder, [f"poetry install{flags}"], "poetry run", _poetry_packages(project), "poetry.lock")
    if folder.has("pdm.lock"):
        return _Managed(folder, ["pdm install"], "pdm run", lock="pdm.lock")
    if folder.has("Pipfile"):
        packages = [*table(folder.data("Pipfile"), "packages"), *table(folder.data("Pipfile"), "dev-packages")]
        return _Managed(folder, ["pipenv install --dev"], "pipenv run", dict.fromkeys(packages, ""), "Pipfile.lock")
    return None


def _names(requirements: Any) -> list[str]:
    return [re.split(r"[^\w.-]", each.strip())[0].lower().replace("_", "-") for each in strings(requirements)]


def _uv_packages(project: Any) -> dict[str, str | None]:
    groups = table(project, "dependency-groups")
    extras = table(project, "project", "optional-dependencies")
    defaults = strings(table(project, "tool", "uv").get("default-groups", "dev"))
    for name in defaults:
        included = [string(entry, "include-group") for entry in items(groups.get(name))]
        defaults += [other for other in included if other and other not in defaults]
    always = _names(table(project, "project").get("dependencies"))
    always += _names(table(project, "tool", "uv").get("dev-dependencies"))
    flags: dict[str, str | None] = {}
    for option, lists, installed in (("--group", groups, defaults), ("--extra", extras, _TOOL_EXTRAS)):
        for name, requirements in lists.items():
            if name in installed or defaults == ["all"]:
                always += _names(requirements)
            flags = dict.fromkeys(_names(requirements), f" {option} {shlex.quote(name)}") | flags
    return flags | dict.fromkeys(always, "")


def _poetry_packages(project: Any) -> dict[str, str | None]:
    poetry = table(project, "tool", "poetry")
    always = [*table(poetry, "dependencies"), *table(poetry, "dev-dependencies")]
    optional: list[str] = []
    for name in table(poetry, "group") | table(project, "dependency-groups"):
        packages = [*table(poetry, "group", name, "dependencies")]
        packages += strings(table(project, "dependency-groups").get(name))
        if table(poetry, "group", name).get("optional"):
            optional += packages
        else:
            always += packages
    for name in _extras(project):
        always += strings(table(project, "project", "optional-dependencies")[name])
    flags: dict[str, str | None] = dict.fromkeys(_names(optional))
    return flags | dict.fromkeys(_names(always), "")


def _virtual(folder: Folder, start: Folder) -> Environment | None:
    for venv in (".venv", "venv"):
        if not os.path.exists(folder.path / venv / "bin" / "python"):
            continue
        setup = [f"python3 -m venv {venv}"]
        if arguments := _pip_arguments(folder):
            setup.append(f"{venv}/bin/pip install {' '.join(arguments)}")
        return _Virtual(folder, setup, os.path.relpath(folder.path / venv, start.path), f"{folder.path}/{venv}/bin")
    return None


def _pip_arguments(folder: Folder) -> list[str]:
    project = folder.data("pyproject.toml")
    arguments = [f"-r {name}" for name in requirement_files(folder)]
    if table(project, "project") or folder.has("setup.py"):
        extras = _extras(project)
        package = f".[{','.join(extras)}]" if extras else "."
        arguments.append(f"-e {shlex.quote(package)}")
    return arguments
