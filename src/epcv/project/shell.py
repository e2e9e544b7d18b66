"""Splits a shell script into its commands, without running it."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

CI_EXPRESSION = re.compile(r"\$\{\{.*?\}\}", re.DOTALL)
MAY_FAIL = "it is allowed to fail"
CHECK_VARIABLE = re.compile(r"PYTHON(PATH|WARNINGS)|DJANGO_SETTINGS_MODULE|NODE_(ENV|OPTIONS)|RUSTDOCFLAGS|TZ")
"""The variables that a command keeps when it is taken out of its script. Others may name CI's hosts or passwords."""
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")
_ALL_ARGUMENTS = re.compile(r'"?\$(\{[@*]\}|[@*])"?')
_BRANCHES = {"if_statement", "case_statement", "for_statement", "while_statement", "function_definition"}
_NOT_WORDS = {"variable_assignment", "file_redirect", "herestring_redirect", "comment"}


@dataclass(frozen=True)
class Command:
    """One simple command of a script."""

    words: tuple[str, ...]
    """As they were typed, with their quotes."""
    assignments: tuple[str, ...] = ()
    """The variables that are set for it, as `NAME=value`."""
    cwd: str = "."
    """Where it runs, from where the script began."""
    caveat: str = ""
    """Why it cannot be taken out of the script."""


class _Position(NamedTuple):
    cwd: str
    exported: tuple[str, ...]


def commands(script: str, variables: Mapping[str, str] | None = None) -> list[Command]:
    """Return the commands of a script in order, with the values of known variables put in."""
    reader = _Reader(variables or {})
    try:
        return list(reader.read(script))
    except RecursionError:
        return [Command((script,), caveat="it is too long to follow")]


def unquoted(word: str) -> str:
    """Return a word as the program would get it."""
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def option(words: list[str], *names: str) -> list[str]:
    """Remove an option from `words`, in the forms `-x value` and `-x=value`, and return its values."""
    values = []
    rest = iter(words.copy())
    words.clear()
    for word in rest:
        name, equals, value = word.lstrip("'\"").partition("=")
        if name not in names:
            words.append(word)
        elif equals:
            values.append(value)
        else:
            values.append(next(rest, ""))
    return values


def operands(words: list[str]) -> list[str]:
    """Return the words before any `--` that are not options."""
    if "--" in words:
        words = words[: words.index("--")]
    return [word for word in words if not word.startswith("-")]


class _Reader:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = dict(variables)
        self.position = _Position(".", ())
        self.expressions: list[str] = []

    def read(self, script: str) -> Iterator[Command]:
        # CI's expressions are not shell syntax, so each is parsed as one plain word.
        script = CI_EXPRESSION.sub(self._hide, script.encode(errors="replace").decode())
        root = SgRoot(script, "bash").root()
        yield from self._walk(root, "its shell syntax is not understood" if root.find(kind="ERROR") else "")

    def _hide(self, expression: re.Match[str]) -> str:
        self.expressions.append(expression[0])
        return f"%%{len(self.expressions)}%%"

    def _text(self, node: SgNode) -> str:
        text = node.text()
        if node.kind() != "raw_string":
            text = _VARIABLE.sub(lambda use: self.variables.get(use[1] or use[2], use[0]), text)
        for number, expression in enumerate(self.expressions, 1):
            text = text.replace(f"%%{number}%%", expression)
        return text

    def _walk(self, node: SgNode, caveat: str) -> Iterator[Command]:
        kind = node.kind()
        if kind == "command":
            yield from self._command(node, caveat)
            return
        if kind == "variable_assignment":
            self._assign(node, caveat)
            return
        if kind == "test_command":
            yield Command((self._text(node),), cwd=self.position.cwd, caveat=caveat)
            return
        if kind in _BRANCHES or kind == "negated_command":
            caveat = caveat or "it runs only under a condition"
        if kind == "list" and re.search(r"\|\|\s*(true|:|exit 0|echo [^;&|]*)$", node.text()):
            caveat = MAY_FAIL
        before = self.position
        for child in node.children():
            yield from self._walk(child, caveat)
        if kind == "subshell":
            self.position = before

    def _assign(self, node: SgNode, caveat: str) -> None:
        assignment = self._text(node)
        name, _, value = assignment.partition("=")
        # Of the values that the branches give a variable, the empty one is taken for its default.
        if caveat and unquoted(value):
            return
        self.variables[name] = unquoted(value)
        parent = node.parent()
        if parent and parent.text().startswith("export ") and CHECK_VARIABLE.fullmatch(name):
            self.position = self.position._replace(exported=(*self.position.exported, assignment))

    def _command(self, node: SgNode, caveat: str) -> Iterator[Command]:
        children = node.children()
        assignments = [self._text(child) for child in children if child.kind() == "variable_assignment"]
        words = [word for child in children if child.kind() not in _NOT_WORDS for word in self._words(child)]
        if not words:
            return
        if words[0] in ("cd", "pushd"):
            cwd = posixpath.normpath(posixpath.join(self.position.cwd, unquoted(words[-1])))
            self.position = self.position._replace(cwd=cwd)
        elif words[0] == "popd":
            self.position = self.position._replace(cwd=".")
        else:
            yield Command(tuple(words), (*self.position.exported, *assignments), self.position.cwd, caveat)

    def _words(self, node: SgNode) -> list[str]:
        """Return a word, or the several that an unquoted variable stands for."""
        text = self._text(node)
        if _VARIABLE.fullmatch(node.text()) and not CI_EXPRESSION.search(text):
            return text.split()
        return [text] if text and not _ALL_ARGUMENTS.fullmatch(text) else []
