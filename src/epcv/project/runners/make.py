"""Makefiles."""

import re
import shlex
from dataclasses import dataclass, field

from epcv.project.runners.base import Runner, Task, group
from epcv.project.shell import operands, option
from epcv.project.survey import Folder

_FILES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"(?:export +|override +)?([\w.-]+)\s*([:?+]*)=\s*(.*)")
_RULE = re.compile(r"([\w%][\w ./-]*)::?(?![:=])([^;#]*)(?:;(.*))?")
_REFERENCE = re.compile(r"\$\$|\$[({]([\w.-]+)[)}]")
_MESSAGE = re.compile(r"\$\((info|warning) .*")
_MAX_NESTING = 5
_MAX_LINE = 10_000


@dataclass
class _Makefile:
    variables: dict[str, str] = field(default_factory=lambda: {"MAKE": "make", "CURDIR": ".", "RM": "rm -f"})
    prerequisites: dict[str, list[str]] = field(default_factory=dict)
    recipes: dict[str, list[str]] = field(default_factory=dict)

    def read(self, folder: Folder, file: str, included: bool = False) -> None:
        targets: list[str] = []
        for line in re.sub(r"\\\n\s*", " ", folder.text(file)).split("\n"):
            if line.startswith("\t") or (targets and line.startswith("  ")):
                for target in targets:
                    self.recipes[target].append(line.strip())
            elif assignment := _ASSIGNMENT.match(line.strip()):
                self._assign(*assignment.groups())
            elif rule := _RULE.match(line):
                targets = rule[1].split()
                for target in targets:
                    self.prerequisites.setdefault(target, []).append(rule[2])
                    self.recipes.setdefault(target, []).append(rule[3] or "")
            elif re.match(r"-?include ", line) and not included:
                for name in filter(folder.has, line.split()[1:]):
                    self.read(folder, name, included=True)

    def _assign(self, name: str, operator: str, value: str) -> None:
        value = value.partition("#")[0].strip()
        if operator == "+":
            self.variables[name] = f"{self.variables.get(name, '')} {value}"
        elif operator != "?" or name not in self.variables:
            self.variables[name] = value

    def expand(self, text: str, depth: int = 0) -> str:
        """Put in the variables' values. As in make, one that is not set is empty."""

        def value(reference: re.Match[str]) -> str:
            if not reference[1]:
                return "$"
            return self.expand(self.variables.get(reference[1], ""), depth + 1)

        if depth > _MAX_NESTING:
            return text
        return _REFERENCE.sub(value, text)[:_MAX_LINE].replace("$(shell ", "$(")


def _tasks(folder: Folder) -> dict[str, str]:
    makefile = _Makefile()
    makefile.read(folder, folder.first(*_FILES))
    return {name: f"make {name}" for name in makefile.recipes}


def _resolve(start: Folder, words: list[str]) -> Task | None:
    folder = start.at("/".join(option(words, "-C", "--directory")) or ".")
    if not folder:
        return None
    file = folder.first(*(option(words, "-f", "--file") or _FILES))
    makefile = _Makefile()
    makefile.read(folder, file)
    given = operands(words[1:])
    makefile.variables |= dict(word.split("=", 1) for word in given if "=" in word)
    targets = [word for word in given if "=" not in word and not word.isdigit()]
    if len(targets) > 1:
        return group(folder, file, [f"make {shlex.quote(target)}" for target in targets])
    default = makefile.variables.get(".DEFAULT_GOAL") or next(iter(makefile.recipes), "")
    name = targets[0] if targets else default
    # Sphinx's Makefile has one rule for every target.
    rule = name if name in makefile.recipes else "%"
    if rule not in makefile.recipes:
        return None
    needed = makefile.expand(" ".join(makefile.prerequisites[rule])).split()
    lines = [f"make {target}" for target in needed if target in makefile.recipes]
    lines += [_shell_line(makefile.expand(line.replace("$@", name))) for line in makefile.recipes[rule]]
    return Task(name, folder.name_of(file), [(folder, line) for line in lines])


def _shell_line(line: str) -> str:
    """Return a recipe's line without make's prefixes."""
    command = line.lstrip("@-+ ")
    if _MESSAGE.match(command):
        return ""
    if "-" in line.removesuffix(command):
        return f"{command} || true"
    return command


MAKE = Runner(("make", "gmake"), _tasks, _resolve)
