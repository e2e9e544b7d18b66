"""Narrowing a check to some of its tests, where its command is plainly one known runner."""

import contextlib
import json
import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from epcv.config.evidence import Check
from epcv.evidence.checks.outcome import Outcome

_SHELL_SYNTAX = re.compile(r"[;&|<>$`(){}\n#~]")
_SUFFIXES = {"pytest": r"\.py", "unittest": r"\.py", "go": r"_test\.go"}
_SCRIPT_SUFFIX = r"\.[cm]?[jt]sx?"
# After any other option, a word that names a path may be that option's value.
_SWITCHES = re.compile(r"-[qvxsl]+|-r\w+|--?[\w-]+=.*|--(test|quiet|verbose|ci|run|runInBand|strict-\w+)|-(race|short)")
_STOPS_EARLY = re.compile(r"-[qvsb]*[xf][qvsb]*|--?(exitfirst|maxfail|failfast|bail|stepwise|sw)(=.*)?")
# A threshold can be missed although every test passes, and is always missed by a few tests alone.
_COVERAGE = re.compile(r"--cov(erage)?\b.*|--experimental-test-coverage")
_MOST_NAMES = 100


@dataclass(frozen=True)
class Selector:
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
        check, words = outcome.check, _words(outcome.check.run)
        if not outcome.report or not words:
            return None
        runner, folder = outcome.report.runner, root / check.cwd
        if script := _package_script(words, folder):
            inner = _words(script)
            if (start := _arguments_start(runner, inner)) is None:
                return None
            if runner == "node" and inner[0] == "node":
                words = inner
            else:
                scope = _split(runner, inner, start, folder)[1]
                return cls(check, runner, [*words, "--"] if words[0] == "npm" else words, scope, inner[start:])
        if (start := _arguments_start(runner, words)) is None:
            return None
        kept, scope = _split(runner, words, start, folder)
        # Quoting a glob again would change its meaning.
        if runner != "unittest" and any("*" in word for word in kept):
            return None
        return cls(check, runner, kept, scope, words[start:])

    def explains(self, outcome: Outcome) -> bool:
        """Whether the tests that the report names are the only reason for a red run, and all others ran."""
        report = outcome.report
        if not report or not report.complete or not report.failing or len(report.failing) < report.failed:
            return False
        if outcome.misses_coverage or "Unhandled Error" in outcome.output:
            return False
        return not any(_STOPS_EARLY.fullmatch(word) for word in self.options)

    def reaches(self, paths: Collection[str]) -> list[str]:
        """Those of these test files that the check could run, named from its folder."""
        names = [posixpath.relpath(f"/{path}", posixpath.normpath(f"/{self.check.cwd}")) for path in sorted(paths)]
        suffix = _SUFFIXES.get(self.runner, _SCRIPT_SUFFIX)
        names = [name for name in names if not name.startswith("../") and re.search(f"{suffix}$", name)]
        return [name for name in names if not self.scope or any(_under(name, place) for place in self.scope)]

    def files(self, paths: Collection[str]) -> Check | None:
        """The check for these test files alone."""
        names = self.reaches(paths)
        if self.runner == "unittest":
            return self._by_keyword([f"{Path(name).stem}." for name in names])
        if self.runner == "go":
            return self._with(sorted({f"./{posixpath.dirname(name)}" for name in names}))
        return self._with([f"./{name}" if name.startswith("-") else name for name in names])

    def tests(self, failing: Collection[str], suspects: Sequence[str]) -> Check | None:
        """The check for these failed tests, with the suspect files, in case one of those upsets them."""
        others = self.reaches(suspects)
        if self.runner == "pytest":
            return self._with(sorted([*others, *(name for name in failing if name.split("::")[0] not in others)]))
        if self.runner == "unittest":
            return self._by_keyword([*sorted(failing), *(f"{Path(name).stem}." for name in others)])
        if self.runner in ("jest", "vitest"):
            return self._with(sorted({*others, *(name.split(" > ")[0] for name in failing)}))
        if self.runner == "go" and not others and not any(word.startswith("-run") for word in self.options):
            tests = "|".join(sorted({name.split("/")[0] for name in failing}))
            return self._with([*self.scope, f"-run=^({tests})$"])
        return None

    def _by_keyword(self, keywords: list[str]) -> Check | None:
        return None if "-k" in self.options else self._with([word for key in keywords for word in ("-k", key)])

    def _with(self, arguments: list[str]) -> Check | None:
        if not arguments or len(arguments) > _MOST_NAMES:
            return None
        words = [word for word in self.words if self.runner == "pytest" or not _COVERAGE.fullmatch(word)]
        if self.runner == "pytest" and any(_COVERAGE.fullmatch(word) for word in self.options):
            words.append("--no-cov")
        return self.check.model_copy(update={"run": " ".join(map(_quoted, [*words, *arguments]))})


def _words(command: str) -> list[str]:
    """Empty unless it is one simple command."""
    with contextlib.suppress(ValueError):
        return [] if _SHELL_SYNTAX.search(command.strip()) else shlex.split(command)
    return []


def _quoted(word: str) -> str:
    assignment = re.fullmatch(r"([A-Z_][A-Z0-9_]*=)(.*)", word)
    return assignment[1] + shlex.quote(assignment[2]) if assignment else shlex.quote(word)


def _package_script(words: list[str], folder: Path) -> str | None:
    name = [word for word in words[1:] if word not in ("run", "-s", "--silent")]
    if words[0] in ("npm", "pnpm", "yarn") and len(name) == 1:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
            # With steps before or after it, the script is more than its tests.
            return "" if {f"pre{name[0]}", f"post{name[0]}"} & set(scripts) else str(scripts[name[0]])
    return None


def _arguments_start(runner: str, words: list[str]) -> int | None:
    for index, word in enumerate(words):
        program = posixpath.basename(word)
        if program == runner and runner in ("pytest", "unittest", "jest", "vitest"):
            return index + 1
        if program == runner == "node" and "--test" in words[index:]:
            return index + 1
        if program == runner == "go" and words[index + 1 : index + 2] == ["test"]:
            return index + 2
    return None


def _split(runner: str, words: list[str], start: int, folder: Path) -> tuple[list[str], list[str]]:
    """The words to keep, and the paths that say which tests run."""
    if runner == "unittest":
        return words, []
    kept, scope = words[:start], list[str]()
    for index, word in enumerate(words[start:], start):
        previous = words[index - 1]
        free = index == start or not previous.startswith("-") or _SWITCHES.fullmatch(previous)
        is_path = "*" in word or word.endswith("...") or (len(word) < 250 and (folder / word).exists())
        (scope if free and is_path and not word.startswith("-") else kept).append(word)
    return kept, scope


def _under(name: str, place: str) -> bool:
    if "*" in place:
        place = posixpath.dirname(place.partition("*")[0])
    place = posixpath.normpath(place.removesuffix("..."))
    return place in (".", name) or name.startswith(f"{place}/")
