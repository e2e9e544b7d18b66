"""tox's environments, from tox.ini, setup.cfg, tox.toml or pyproject.toml."""

import configparser
import re
import shlex
from dataclasses import dataclass
from typing import Any

from epcv.project.runners.base import Runner, Task, group
from epcv.project.shell import option
from epcv.project.survey import Folder, items, string, strings, table

_COMMAND_KEYS = ("commands_pre", "commands", "commands_post")
_INTERPRETER = re.compile(r"(py|pypy)[\d.]*t?(-.*)?|\d[\d.]*t?")
_CONDITION = re.compile(r"([\w!.,{}-]+): +(.*)")
_SUBSTITUTIONS = {
    r"\{posargs(?::([^{}]*))?\}": r"\1",
    r"\{env:\w+:([^{}]*)\}": r"\1",
    r"\{(toxinidir|tox_root)\}": ".",
    r"\{env_?python\}": "python",
    r"\{env_?bin_?dir\}/": "",
    r"\{/\}": "/",
    r"\{(env_?tmp_?dir|env_?dir|toxworkdir|work_dir)\}": ".tox/tmp",
}
_MAX_NAMES = 200


@dataclass
class _Settings:
    file: str
    defaults: list[str]
    environments: dict[str, dict[str, Any]]
    """Each one's keys, with commands as lines. The base of them all has the name ""."""

    def get(self, name: str, key: str) -> Any:
        return table(self.environments, name).get(key, table(self.environments, "").get(key))

    def names(self, given: list[str]) -> list[str]:
        """Return these environments, with one `py` for all that only name an interpreter."""
        plain = ["py" if _INTERPRETER.fullmatch(name) and name not in self.environments else name for name in given]
        return list(dict.fromkeys(filter(None, plain)))


def _settings(folder: Folder) -> _Settings | None:
    in_pyproject = table(folder.data("pyproject.toml"), "tool", "tox")
    if folder.has("tox.ini"):
        return _from_ini("tox.ini", folder.text("tox.ini"))
    if "[tox:tox]" in folder.text("setup.cfg"):
        return _from_ini("setup.cfg", folder.text("setup.cfg"))
    if legacy := string(in_pyproject, "legacy_tox_ini"):
        return _from_ini("pyproject.toml", legacy)
    if in_pyproject:
        return _from_toml("pyproject.toml", in_pyproject)
    if folder.has("tox.toml"):
        return _from_toml("tox.toml", table(folder.data("tox.toml")))
    return None


def _from_ini(file: str, text: str) -> _Settings | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text)
    except configparser.Error:
        return None

    def referenced(reference: re.Match[str]) -> str:
        return parser.get(reference[1], reference[2], fallback="")

    settings = _Settings(file, [], {})
    for section in parser.sections():
        keys: dict[str, Any] = dict(parser[section])
        kind, _, names = section.partition(":")
        if kind == "tox":
            settings.defaults = _expand(keys.get("envlist") or keys.get("env_list", ""))
        if kind != "testenv":
            continue
        for key in keys.keys() & _COMMAND_KEYS:
            keys[key] = re.sub(r"\{\[(.+?)\](\w+)\}", referenced, keys[key]).replace("\\\n", " ").split("\n")
        for name in _expand(names) or [""]:
            settings.environments[name] = keys
    return settings


def _from_toml(file: str, data: dict[str, Any]) -> _Settings:
    settings = _Settings(file, strings(data.get("env_list")), {})
    for name, value in ({"": data.get("env_run_base")} | table(data, "env")).items():
        keys = dict(table(value))
        for key in keys.keys() & _COMMAND_KEYS:
            keys[key] = [_toml_command(command) for command in items(keys[key])]
        settings.environments[name] = keys
    return settings


def _toml_command(command: Any) -> str:
    words = []
    for word in items(command):
        words += strings(word) or strings(table(word).get("default"))
    return " ".join(word if word.startswith("{posargs") else shlex.quote(word) for word in words)


def _expand(text: str) -> list[str]:
    """Return the names of a list such as `lint, py{311,312}`."""
    pending = re.findall(r"(?:[^\s,{}]|\{[^{}]*\})+", text)
    names: list[str] = []
    while pending and len(names) < _MAX_NAMES:
        name = pending.pop(0)
        if choice := re.search(r"\{(.*?)\}", name, re.DOTALL):
            pending[:0] = [name.replace(choice[0], part.strip(), 1) for part in choice[1].split(",")]
        else:
            names.append(name)
    return names


def _applies(condition: str, name: str) -> bool:
    """Return whether a condition such as `lint,py-!cov` holds for an environment."""
    factors = name.split("-")
    return any(
        all((factor.lstrip("!") in factors) != factor.startswith("!") for factor in alternative.split("-"))
        for alternative in _expand(condition)
    )


def _line(line: str, name: str) -> str:
    if conditional := _CONDITION.match(line):
        line = conditional[2] if _applies(conditional[1], name) else ""
    for pattern, replacement in _SUBSTITUTIONS.items():
        line = re.sub(pattern, replacement, line)
    if line.startswith("-"):
        return f"{line.lstrip('- ')} || true"
    return line


def _tasks(folder: Folder) -> dict[str, str]:
    settings = _settings(folder)
    if not settings:
        return {}
    return {"test": "tox"} | {name: f"tox -e {shlex.quote(name)}" for name in settings.environments if name}


def _resolve(folder: Folder, words: list[str]) -> Task | None:
    settings = _settings(folder)
    if not settings:
        return None
    asked = ",".join(option(words, "-e") + [word[2:] for word in words if word.startswith("-e")])
    names = _expand(asked)
    if "$" in asked:
        names = []
    if len(names) != 1:
        commands = [f"tox -e {shlex.quote(name)}" for name in settings.names(names or settings.defaults or ["py"])]
        return group(folder, settings.file, commands)
    name = names[0]
    directory = strings(settings.get(name, "changedir") or settings.get(name, "change_dir"))
    start = folder.at(_line("".join(directory), name) or ".") or folder
    lines = [_line(line, name) for key in _COMMAND_KEYS for line in strings(settings.get(name, key))]
    return Task(name, folder.name_of(settings.file), [(start, line) for line in lines], brings_tools=True)


TOX = Runner(("tox",), _tasks, _resolve)
