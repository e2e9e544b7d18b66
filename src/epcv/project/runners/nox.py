"""nox's sessions. The noxfile is parsed, and never imported."""

import ast
import shlex
import warnings

from epcv.project.runners.base import Runner, Task, group
from epcv.project.shell import operands
from epcv.project.survey import Folder

_FILE = "noxfile.py"
_SELECTORS = ("-s", "-e", "--session", "--sessions")
_UNKNOWN = "{value}"
"""Stands for an argument that only running the file would give."""


def _parse(folder: Folder) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(folder.text(_FILE)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _sessions(module: list[ast.stmt]) -> dict[str, ast.FunctionDef]:
    sessions = {}
    for function in module:
        if isinstance(function, ast.FunctionDef) and (keywords := _session_keywords(function)) is not None:
            sessions[str(keywords.get("name", function.name))] = function
    return sessions


def _session_keywords(function: ast.FunctionDef) -> dict[str | None, object] | None:
    """Return the literal arguments of a function's `session` decorator, or None if it has no such decorator."""
    for decorator in function.decorator_list:
        if ast.unparse(decorator).partition("(")[0].rpartition(".")[2] == "session":
            keywords = decorator.keywords if isinstance(decorator, ast.Call) else []
            return {each.arg: each.value.value for each in keywords if isinstance(each.value, ast.Constant)}
    return None


def _assigned(statements: list[ast.stmt]) -> dict[str, ast.expr]:
    return {ast.unparse(each.targets[0]): each.value for each in statements if isinstance(each, ast.Assign)}


def _words(node: ast.expr, variables: dict[str, ast.expr]) -> list[str]:
    if isinstance(node, ast.Constant):
        return [str(node.value)]
    if isinstance(node, ast.Starred):
        return _words(node.value, variables)
    if isinstance(node, ast.List | ast.Tuple):
        return [word for element in node.elts for word in _words(element, variables)]
    if isinstance(node, ast.BoolOp):
        return _words(node.values[-1], variables)
    name = ast.unparse(node)
    if name in variables:
        return _words(variables[name], {other: value for other, value in variables.items() if other != name})
    return [] if name.endswith("posargs") else [_UNKNOWN]


def _tasks(folder: Folder) -> dict[str, str]:
    return {name: f"nox -s {shlex.quote(name)}" for name in _sessions(_parse(folder))}


def _defaults(module: list[ast.stmt]) -> list[str]:
    if listed := _assigned(module).get("nox.options.sessions"):
        return _words(listed, {})
    return [name for name, each in _sessions(module).items() if (_session_keywords(each) or {}).get("default", True)]


def _resolve(folder: Folder, words: list[str]) -> Task | None:
    module = _parse(folder)
    sessions = _sessions(module)
    names = _defaults(module)
    if any(word in _SELECTORS for word in words):
        # A session's name may be followed by an interpreter or by parameters, as in `tests-3.12` and `tests(a=1)`.
        names = [word.partition("(")[0].partition("-3")[0] for word in operands(words[1:])]
    names = [name for name in names if name in sessions]
    if not names or "--install-only" in words:
        return None
    if len(names) > 1 or len(words) == 1:
        return group(folder, _FILE, [f"nox -s {shlex.quote(name)}" for name in names])
    function = sessions[names[0]]
    variables = _assigned(module) | _assigned(function.body)
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    runs = [call for call in calls if ast.unparse(call.func) == "session.run"]
    runs.sort(key=lambda call: call.lineno)
    lines = [shlex.join(word for argument in call.args for word in _words(argument, variables)) for call in runs]
    return Task(names[0], folder.name_of(_FILE), [(folder, line) for line in lines], brings_tools=True)


NOX = Runner(("nox",), _tasks, _resolve)
