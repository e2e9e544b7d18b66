"""The tasks that pyproject.toml defines for Hatch, PDM and Poe the Poet."""

import re
import shlex
from collections.abc import Callable
from typing import Any

from epcv.project.runners.base import Runner, Task
from epcv.project.shell import operands
from epcv.project.survey import Folder, items, strings, table

_FILE = "pyproject.toml"
_BODY_KEYS = ("cmd", "shell", "composite", "sequence", "ref")


def _hatch(folder: Folder) -> dict[str, Any]:
    environments = table(folder.data(_FILE), "tool", "hatch", "envs") | table(folder.data("hatch.toml"), "envs")
    return {
        f"{environment}:{name}".removeprefix("default:"): body
        for environment in environments
        for name, body in table(environments, environment, "scripts").items()
    }


def _pdm(folder: Folder) -> dict[str, Any]:
    return table(folder.data(_FILE), "tool", "pdm", "scripts")


def _poe(folder: Folder) -> dict[str, Any]:
    return table(folder.data(_FILE), "tool", "poe", "tasks")


def _lines(body: Any) -> list[str]:
    if isinstance(body, str):
        return [re.sub(r"\{args(?::([^{}]*))?\}", r"\1", body)]
    if isinstance(body, list):
        return [line for item in body for line in _lines(item)]
    if isinstance(table(body).get("cmd"), list):
        return _lines(shlex.join(strings(body["cmd"])))
    return [line for key in _BODY_KEYS for item in items(table(body).get(key)) for line in _lines(item)]


def _runner(prefix: str, bodies: Callable[[Folder], dict[str, Any]], brings_tools: bool) -> Runner:
    def tasks(folder: Folder) -> dict[str, str]:
        return {name: f"{prefix} {shlex.quote(name)}" for name in bodies(folder)}

    def resolve(folder: Folder, words: list[str]) -> Task | None:
        name = next((word for word in operands(words[1:]) if word != "run"), "")
        known = bodies(folder)
        if name not in known:
            return None
        environment, colon, short_name = name.rpartition(":")
        scripts = []
        for line in _lines(known[name]):
            sibling = f"{environment}{colon}{line.partition(' ')[0]}"
            if sibling in known and sibling != name:
                line = f"{prefix} {environment}{colon}{line}"
            scripts.append((folder, line))
        return Task(short_name, folder.name_of(_FILE), scripts, brings_tools)

    return Runner((prefix.split()[0],), tasks, resolve)


HATCH = _runner("hatch run", _hatch, brings_tools=True)
PDM = _runner("pdm run", _pdm, brings_tools=True)
POE = _runner("poe", _poe, brings_tools=False)
