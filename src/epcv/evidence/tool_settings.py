"""Reading the settings of linters, type checkers and coverage tools."""

import configparser
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import yaml
from ast_grep_py import SgNode, SgRoot

from epcv.paths import matches

_OWN_FILES = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "pylint": ("pylintrc", ".pylintrc", "pylintrc.toml"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "coverage": (".coveragerc", ".nycrc*", ".c8rc*", "codecov.y*ml", ".codecov.y*ml", ".testcoverage.y*ml"),
    "tarpaulin": ("tarpaulin.toml", ".tarpaulin.toml"),
    "typescript": ("tsconfig*.json", "jsconfig.json"),
    "eslint": (".eslintrc*", "eslint.config.*", ".eslintignore"),
    "biome": ("biome.json", "biome.jsonc"),
    "oxlint": (".oxlintrc.json",),
    "golangci": (".golangci.*",),
    "staticcheck": ("staticcheck.conf",),
    "clippy": ("clippy.toml", ".clippy.toml"),
}
_SHARED_FILES = (
    *("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml"),
    *("jest.config.*", "vitest.config.*", "vite.config.*"),
)
# In a file that many tools share, a key that begins so opens one tool's settings.
_SECTION = re.compile(
    r"ruff|flake8|pycodestyle|pydocstyle|pylint|bandit|mypy|(?:based)?pyright|pyrefly|ty$|eslint|xo$|lints$"
    r"|(?:collect_)?coverage|nyc$|c8$"
)
_OTHER_SECTIONS = re.compile(r"dependenc|scripts|^format$|^isort$|^testenv|^envs?$|^env_")
_INI_SUFFIXES = (".ini", ".cfg", "")


class Setting(NamedTuple):
    """One value of a key. A list gives a setting for each of its items."""

    tool: str
    key: tuple[str, ...]
    """In lower case, with underscores between words."""
    value: str

    @property
    def words(self) -> str:
        return "".join(f"{part}." for part in self.key)


def holds_settings(path: str) -> bool:
    return bool(_own_tool(path)) or matches(_SHARED_FILES, path)


def read_settings(path: str, text: str) -> set[Setting]:
    """Return the tools' settings in a file. Raise ValueError if it cannot be read."""
    tool = _own_tool(path)
    settings = set()
    for raw_key, value in _entries(path, text):
        key = tuple(re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", part).lower() for part in raw_key)
        start = next((index for index, part in enumerate(key) if _SECTION.match(part)), None)
        if any(_OTHER_SECTIONS.search(part) for part in key):
            continue
        if tool:
            settings.add(Setting(tool, key, value.lower()))
        elif start is not None:
            section = _SECTION.match(key[start])
            assert section
            settings.add(Setting(section[0], key[start:], value.lower()))
    return settings


def _own_tool(path: str) -> str:
    return next((tool for tool, names in _OWN_FILES.items() if matches(names, path)), "")


def _entries(path: str, text: str) -> Iterator[tuple[tuple[str, ...], str]]:
    file = PurePosixPath(path)
    text = text.encode(errors="replace").decode("utf-8-sig")
    if file.name.endswith("ignore"):
        yield from ((("ignore",), line) for line in text.split() if not line.startswith("#"))
    elif file.suffix in (".toml", ".conf"):
        yield from _flattened(tomllib.loads(text))
    elif file.suffix in (".yml", ".yaml"):
        try:
            yield from _flattened(yaml.safe_load(text))
        except yaml.YAMLError as error:
            raise ValueError(str(error)) from error
    elif text.lstrip().startswith(("{", "//", "/*")) and file.suffix in (".json", ".jsonc", ""):
        yield from _literals(SgRoot(f"({text}\n)", "tsx").root())
    elif file.suffix in _INI_SUFFIXES:
        yield from _ini_entries(text)
    else:
        yield from _literals(SgRoot(text, "typescript").root())


def _flattened(data: Any, key: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(data, dict):
        for name, value in data.items():
            yield from _flattened(value, (*key, str(name)))
    elif isinstance(data, list):
        for item in data:
            yield from _flattened(item, (*key, *_scope_of(item)))
    elif key and data is not None:
        yield key, str(data)


def _scope_of(item: Any) -> list[str]:
    """Return the modules that one of mypy's overrides is for, so that the same key for another module is new."""
    if isinstance(item, dict) and "module" in item:
        return [str(item["module"])]
    return []


def _ini_entries(text: str) -> Iterator[tuple[tuple[str, ...], str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(str(error)) from error
    for section in parser.sections():
        for name, value in parser[section].items():
            for item in re.split(r"[,\n]", value):
                if item.strip():
                    yield (*section.split(":"), name), item.strip()


def _literals(node: SgNode, key: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the literals of JSON or of a JavaScript file, each under the keys of the objects around it."""
    kind = node.kind()
    if kind in ("string", "number", "true", "false"):
        if key:
            yield key, node.text().strip("'\"")
        return
    children = node.named_children()
    if kind == "pair":
        key = (*key, children.pop(0).text().strip("'\""))
    elif kind == "call_expression" and "ignore" in children[0].text().lower():
        key = (*key, "ignores")
    for child in children:
        yield from _literals(child, key)
