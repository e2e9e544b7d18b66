"""justfiles."""

import re

from epcv.project.runners.base import Runner, Task
from epcv.project.shell import operands, unquoted
from epcv.project.survey import Folder

_FILES = ("justfile", "Justfile", ".justfile")
_VALUE = r""""[^"\n]*"|'[^'\n]*'|\w+"""
_PARAMETER = re.compile(rf" +([+*]?)\$?([\w-]+)(?: *= *({_VALUE}))?")
_RECIPE = re.compile(
    rf"(?m)^@?(?P<name>[\w-]+)(?P<parameters>(?:{_PARAMETER.pattern})*) *:(?!=)(?P<needs>[^\n#]*).*"
    r"(?P<body>(?:\n+[ \t].*)*)"
)
_VARIABLE = re.compile(rf"(?m)^(?:export +)?([\w-]+) *:= *({_VALUE}) *$")


def _recipes(folder: Folder) -> dict[str, re.Match[str]]:
    return {recipe["name"]: recipe for recipe in _RECIPE.finditer(folder.text(folder.first(*_FILES)))}


def _tasks(folder: Folder) -> dict[str, str]:
    """Return the recipes whose parameters can all be left out."""
    return {
        name: f"just {name}"
        for name, recipe in _recipes(folder).items()
        if all(sign == "*" or default for sign, _, default in _PARAMETER.findall(recipe["parameters"]))
    }


def _resolve(folder: Folder, words: list[str]) -> Task | None:
    recipes = _recipes(folder)
    name, *given = operands(words[1:]) or [next(iter(recipes), "")]
    if name not in recipes:
        return None
    file = folder.first(*_FILES)
    recipe = recipes[name]
    values = {variable: unquoted(value) for variable, value in _VARIABLE.findall(folder.text(file))}
    for _, parameter, default in _PARAMETER.findall(recipe["parameters"]):
        values[parameter] = given.pop(0) if given else unquoted(default)
    body = re.sub(r"\{\{ *([\w-]+) *\}\}", lambda use: values.get(use[1], use[0]), recipe["body"])

    needed = re.findall(r"\(([\w-]+)[^)]*\)|([\w-]+)", recipe["needs"])
    others = [with_arguments or alone for with_arguments, alone in needed]
    lines = [f"just {other}" for other in (*others, *given) if other in recipes]
    if body.lstrip().startswith("#!"):
        lines.append(body)
    else:
        lines += [line.lstrip(" \t@-") for line in body.replace("\\\n", " ").split("\n")]
    return Task(name, folder.name_of(file), [(folder, line) for line in lines])


JUST = Runner(("just",), _tasks, _resolve)
