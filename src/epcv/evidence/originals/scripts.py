"""The project's own scripts that a command goes through, followed from one to the next."""

import contextlib
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt

TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
}
"""The files that each task runner may read."""

_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p")
_NPM_ALIASES = {"t": "test", "tst": "test"}
_LAUNCHERS = re.compile(
    r"(ba|z|da)?sh|source|\.|python[\d.]*|node|ruby|perl|tsx|env|exec|time|uv|poetry|run|then|do|if"
)
_FOLDER_OPTION = re.compile(r"(?:-C|--prefix|--dir|--cwd)[ =](\S+)")
# A check may also run the product itself, and that must stay as the task left it.
_NAMED_LIKE_A_CHECK = re.compile(
    r"(?<![a-z])((run)?tests?|checks?|verify|lint|smoke|e2e|ci|gradlew|mvnw)(?![a-z])", re.IGNORECASE
)
_NAMED_LIKE_A_SCRIPT = re.compile(r"\.(ba)?sh$|(^|/)scripts?/")
_DEEPEST = 4


@dataclass(frozen=True)
class UsedScripts:
    """What some commands go through. Paths are from the repository's root, and need not exist."""

    scripts: frozenset[str]
    """Scripts, Makefiles and the like."""
    manifests: frozenset[str]
    """package.json files."""
    package_scripts: frozenset[str]
    """Names under "scripts" in those package.json files."""
    programs: frozenset[str]
    """Whatever the commands themselves start, the product included."""


@dataclass(frozen=True)
class _Call:
    """A program that shell text starts."""

    program: str
    arguments: list[str]
    folder: str

    @property
    def tool(self) -> str:
        return posixpath.basename(self.program)

    def resolve(self, name: str) -> str:
        """Return the path, from the repository's root, that a name has for this program."""
        return posixpath.normpath(posixpath.join(self.folder, name))


def scripts_used_by(attempt: Attempt, checks: list[Check]) -> UsedScripts:
    """Follow these commands through the project's scripts, as they were before the task."""
    scripts: set[str] = set()
    manifests: set[str] = set()
    package_scripts: set[str] = set()
    calls = [call for check in checks for call in _calls(check.run, check.cwd)]
    programs = frozenset(call.resolve(call.program) for call in calls)

    for depth in range(_DEEPEST):
        deeper: list[_Call] = []
        for call in calls:
            if call.tool in _PACKAGE_MANAGERS:
                manifest = call.resolve("package.json")
                names = _script_names(call.arguments)
                manifests.add(manifest)
                package_scripts.update(names)
                texts = _package_scripts(attempt, manifest, names)
            else:
                paths = _script_files(call, named_by_check=depth == 0) - scripts
                scripts.update(paths)
                texts = [attempt.earlier_text(path) for path in paths]
            for text in texts:
                deeper.extend(_calls(text, call.folder))
        calls = deeper
    return UsedScripts(frozenset(scripts), frozenset(manifests), frozenset(package_scripts), programs)


def _calls(text: str, folder: str) -> Iterator[_Call]:
    """Yield each program that shell text starts. `folder` is where the text begins to run."""
    for command in re.split(r"[;&|\n(]+", text.replace("$(MAKE)", "make")):
        words = _words_from_the_program(command)
        if not words:
            continue
        program, *arguments = words
        if program == "cd" and arguments and "$" not in arguments[0]:
            folder = posixpath.join(folder, arguments[0])
        elif option := _FOLDER_OPTION.search(command):
            yield _Call(program, arguments, posixpath.join(folder, option[1]))
        else:
            yield _Call(program, arguments, folder)


def _words_from_the_program(command: str) -> list[str]:
    """Return a command's words, without the launchers, options and assignments that come before its program."""
    words = [word.strip("'\")") for word in command.strip().lstrip("@-").split()]
    for index, word in enumerate(words):
        if not _LAUNCHERS.fullmatch(posixpath.basename(word)) and not re.match(r"-|\w+=", word):
            return words[index:]
    return []


def _script_files(call: _Call, *, named_by_check: bool) -> set[str]:
    """Return the project's scripts that a call may read."""
    if call.tool in TASK_FILES:
        return {call.resolve(name) for name in TASK_FILES[call.tool]}
    if _is_script(call.program, named_by_check=named_by_check):
        return {call.resolve(call.program)}
    return set()


def _is_script(program: str, *, named_by_check: bool) -> bool:
    is_in_project = not program.startswith("/") and re.search(r"[./]", program)
    if not is_in_project:
        return False
    if _NAMED_LIKE_A_CHECK.search(program):
        return True
    return named_by_check and _NAMED_LIKE_A_SCRIPT.search(program) is not None


def _script_names(arguments: list[str]) -> set[str]:
    """Return the names of the scripts that a package manager may run when it is given these arguments."""
    names = set()
    for argument in arguments:
        name = _NPM_ALIASES.get(argument, argument)
        names.update([name, f"pre{name}", f"post{name}"])
    return names


def _package_scripts(attempt: Attempt, manifest: str, names: set[str]) -> list[str]:
    """Return the commands that these scripts had in a package.json."""
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        scripts = json.loads(attempt.earlier_text(manifest))["scripts"]
        return [str(command) for name, command in scripts.items() if name in names]
    return []
