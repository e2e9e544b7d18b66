"""Narrowing a check to some of its tests, where its command is plainly one known runner."""

import contextlib
import json
import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from epcv.config.evidence import Check
from epcv.evidence.checks.outcome import Outcome

_SHELL_SYNTAX = re.compile(r"[;&|<>$`(){}\n#~]")
_TEST_FILE_SUFFIXES = {"pytest": r"\.py", "unittest": r"\.py", "go": r"_test\.go"}
_SCRIPT_SUFFIX = r"\.[cm]?[jt]sx?"
# After any other option, a word that names a path may be that option's value.
_TAKES_NO_VALUE = re.compile(
    r"-[qvxsl]+|-r\w+|--?[\w-]+=.*|--(test|quiet|verbose|ci|run|runInBand|strict-\w+)|-(race|short)"
)
_STOPS_EARLY = re.compile(r"-[qvsb]*[xf][qvsb]*|--?(exitfirst|maxfail|failfast|bail|stepwise|sw)(=.*)?")
# A threshold can be missed although every test passes, and is always missed by a few tests alone.
_COVERAGE = re.compile(r"--cov(erage)?\b.*|--experimental-test-coverage")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*=)(.*)")
_MOST_ARGUMENTS = 100
_LONGEST_PATH = 250


@dataclass(frozen=True)
class Selector:
    """A check's command taken apart, so that it can be put together again for chosen tests."""

    check: Check
    runner: str
    words: list[str]
    """The command, without the paths that it was given."""
    scope: list[str]
    """Those paths."""
    options: list[str]
    """All that the runner is told, by a package script too."""

    @classmethod
    def of(cls, outcome: Outcome, root: Path) -> "Selector | None":
        """Return a selector for the check that had this outcome, or None if its tests cannot be chosen."""
        check = outcome.check
        words = _simple_command(check.run)
        if not outcome.report or not words:
            return None
        runner = outcome.report.runner
        folder = root / check.cwd

        assignments = list(takewhile(_ASSIGNMENT.fullmatch, words))
        program = words[len(assignments) :]
        script = _package_script(program, folder)
        if not script:
            return cls._of_command(check, runner, words, folder)
        script_words = _simple_command(script)
        if runner == "node" and script_words[:1] == ["node"]:
            # Node would run the script's own paths as well as the chosen ones, so it is started directly.
            return cls._of_command(check, runner, [*assignments, *script_words], folder)

        start = _arguments_start(runner, script_words)
        if start is None:
            return None
        _, scope = _split_off_paths(runner, script_words, start, folder)
        if program[0] == "npm":
            words.append("--")
        return cls(check, runner, words, scope, script_words[start:])

    @classmethod
    def _of_command(cls, check: Check, runner: str, words: list[str], folder: Path) -> "Selector | None":
        """Return a selector for words that start the runner itself."""
        start = _arguments_start(runner, words)
        if start is None:
            return None
        kept, scope = _split_off_paths(runner, words, start, folder)
        # Quoting a glob again would change its meaning.
        if runner != "unittest" and any("*" in word for word in kept):
            return None
        return cls(check, runner, kept, scope, words[start:])

    def explains(self, outcome: Outcome) -> bool:
        """Whether the tests that the report names are the only reason for a red run, and all others ran."""
        report = outcome.report
        if not report or not report.complete:
            return False
        if not report.failing or len(report.failing) < report.failed:
            return False
        if outcome.misses_coverage or "Unhandled Error" in outcome.output:
            return False
        return not any(_STOPS_EARLY.fullmatch(word) for word in self.options)

    def reaches(self, paths: Collection[str]) -> list[str]:
        """Return those of these test files that the check could run, named from its folder."""
        folder = posixpath.normpath(f"/{self.check.cwd}")
        suffix = _TEST_FILE_SUFFIXES.get(self.runner, _SCRIPT_SUFFIX)
        names = []
        for path in sorted(paths):
            name = posixpath.relpath(f"/{path}", folder)
            if re.search(f"{suffix}$", name) and self._is_in_scope(name):
                names.append(name)
        return names

    def files(self, paths: Collection[str]) -> Check | None:
        """Return the check for these test files alone, or None if there is no such check."""
        names = self.reaches(paths)
        if self.runner == "unittest":
            return self._with_keywords(_module_keywords(names))
        if self.runner == "go":
            packages = {f"./{posixpath.dirname(name)}" for name in names}
            return self._with_arguments(sorted(packages))
        # A name that starts with a dash would be read as an option.
        return self._with_arguments([f"./{name}" if name.startswith("-") else name for name in names])

    def until_first_failure(self) -> Check:
        """Return the whole check, told to stop at the first failed test if its runner can be."""
        # Quoting a glob again would change its meaning.
        if self.runner != "pytest" or any("*" in place for place in self.scope):
            return self.check
        return self._with_arguments(["-x", *self.scope]) or self.check

    def tests(self, failing: Collection[str], suspects: Sequence[str]) -> Check | None:
        """Return the check for these failed tests, with the suspect files, in case one of those upsets them."""
        files = self.reaches(suspects)
        if self.runner == "pytest":
            in_other_files = [name for name in failing if name.split("::")[0] not in files]
            return self._with_arguments(sorted([*files, *in_other_files]))
        if self.runner == "unittest":
            return self._with_keywords([*sorted(failing), *_module_keywords(files)])
        if self.runner in ("jest", "vitest"):
            failing_files = {name.split(" > ")[0] for name in failing}
            return self._with_arguments(sorted(failing_files.union(files)))
        if self.runner == "go" and not files:
            return self._with_go_tests(failing)
        return None

    def _is_in_scope(self, name: str) -> bool:
        if name.startswith("../"):
            return False
        return not self.scope or any(_is_under(name, place) for place in self.scope)

    def _with_go_tests(self, names: Collection[str]) -> Check | None:
        if any(word.startswith("-run") for word in self.options):
            return None
        top_level = sorted({name.split("/")[0] for name in names})
        return self._with_arguments([*self.scope, f"-run=^({'|'.join(top_level)})$"])

    def _with_keywords(self, keywords: list[str]) -> Check | None:
        if "-k" in self.options:
            return None
        arguments = []
        for keyword in keywords:
            arguments += ["-k", keyword]
        return self._with_arguments(arguments)

    def _with_arguments(self, arguments: list[str]) -> Check | None:
        if not arguments or len(arguments) > _MOST_ARGUMENTS:
            return None
        command = " ".join(_quote(word) for word in [*self._words_without_coverage(), *arguments])
        return self.check.model_copy(update={"run": command})

    def _words_without_coverage(self) -> list[str]:
        if self.runner != "pytest":
            return [word for word in self.words if not _COVERAGE.fullmatch(word)]
        if any(_COVERAGE.fullmatch(word) for word in self.options):
            return [*self.words, "--no-cov"]
        return self.words


def _simple_command(command: str) -> list[str]:
    """Return a command's words, or none unless it is one simple command."""
    if _SHELL_SYNTAX.search(command.strip()):
        return []
    try:
        return shlex.split(command)
    except ValueError:
        return []


def _quote(word: str) -> str:
    """Quote a word for the shell. In `NAME=value` only the value is quoted, so that it stays an assignment."""
    if assignment := _ASSIGNMENT.fullmatch(word):
        return assignment[1] + shlex.quote(assignment[2])
    return shlex.quote(word)


def _module_keywords(files: list[str]) -> list[str]:
    """Return the values of unittest's `-k` that choose the tests in these files."""
    return [f"{Path(file).stem}." for file in files]


def _package_script(words: list[str], folder: Path) -> str | None:
    """Return the script in package.json that a command such as `npm test` runs, if that is all that it runs."""
    names = [word for word in words[1:] if word not in ("run", "-s", "--silent")]
    if len(names) != 1 or words[0] not in ("npm", "pnpm", "yarn"):
        return None
    name = names[0]
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
        # With steps before or after it, the script is more than its tests.
        if f"pre{name}" not in scripts and f"post{name}" not in scripts:
            return str(scripts[name])
    return None


def _arguments_start(runner: str, words: list[str]) -> int | None:
    """Return the index of the runner's first argument, or None if these words do not start the runner."""
    for index, word in enumerate(words):
        if posixpath.basename(word) != runner:
            continue
        rest = words[index + 1 :]
        if runner in ("pytest", "unittest", "jest", "vitest"):
            return index + 1
        if runner == "node" and "--test" in rest:
            return index + 1
        if runner == "go" and rest[:1] == ["test"]:
            return index + 2
    return None


def _split_off_paths(runner: str, words: list[str], start: int, folder: Path) -> tuple[list[str], list[str]]:
    """Return the words to keep, and the paths that say which tests run."""
    if runner == "unittest":
        return words, []
    kept = words[:start]
    scope = []
    may_be_a_value = False
    for word in words[start:]:
        if not may_be_a_value and _is_path(word, folder):
            scope.append(word)
        else:
            kept.append(word)
        may_be_a_value = word.startswith("-") and not _TAKES_NO_VALUE.fullmatch(word)
    return kept, scope


def _is_path(word: str, folder: Path) -> bool:
    """Whether a word is a glob, a pattern of Go packages such as `./...`, or a path that exists."""
    if word.startswith("-"):
        return False
    if "*" in word or word.endswith("..."):
        return True
    return len(word) < _LONGEST_PATH and (folder / word).exists()


def _is_under(name: str, place: str) -> bool:
    """Whether a file is at or under a path. A glob stands for the folder before its first star."""
    if "*" in place:
        place = posixpath.dirname(place.partition("*")[0])
    place = posixpath.normpath(place.removesuffix("..."))
    return place in (".", name) or name.startswith(f"{place}/")
