"""Finding the file and line that a failed command points at."""

import posixpath
import re
from typing import NamedTuple

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.outcome import Outcome
from epcv.evidence.classify import Kind, classify

# As compilers and linters print a place, with TypeScript's `path(line,column)` and Python's tracebacks.
_PLACE = re.compile(r"""((?:[\w@+./-]+/)?[\w@+.-]+\.\w+)(?::|\(|", line )(\d+)""")


class Place(NamedTuple):
    """A file from the repository's root, and a line from 1. The path is empty if nothing is known."""

    path: str = ""
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


def place_of_failure(attempt: Attempt, outcome: Outcome) -> Place:
    """Return where the first failed test is defined, or else the first place in the work that the output names."""
    for place in places_of_failed_tests(attempt, outcome, attempt.after):
        return place
    files = attempt.git.files(attempt.after)
    for name, line in _PLACE.findall(outcome.output):
        path = _from_root(attempt, outcome, name)
        if path in files:
            return Place(path, max(1, int(line)))
    return Place()


def places_of_failed_tests(attempt: Attempt, outcome: Outcome, tree: str) -> list[Place]:
    """Return one place for each file of `tree` that has a failed test. Its line is in the file as the work left it."""
    if not outcome.failing:
        return []
    files = set(attempt.git.files(tree))
    places: dict[str, Place] = {}
    for test in sorted(outcome.failing):
        path = _file_of(attempt, outcome, test, files)
        if path and path not in places:
            line = _line_of(test, attempt.text(attempt.after, path))
            places[path] = Place(path, line or attempt.first_changed_line(path))
    return list(places.values())


def _file_of(attempt: Attempt, outcome: Outcome, test: str, files: set[str]) -> str:
    """Return the file that a test's name begins with, as a path or as a Python module."""
    start = re.split(r"::| > ", test)[0]
    path = _from_root(attempt, outcome, start)
    if path in files:
        return path

    # A runner may name it from another folder: pytest's root, or that of one package among several.
    endings = [f"/{start}"]
    modules = start.split(".")
    endings += [f"/{'/'.join(modules[:length])}.py" for length in range(len(modules), 0, -1)]
    for ending in endings:
        found = [file for file in files if f"/{file}".endswith(ending) and classify(file) is Kind.TEST]
        if len(found) == 1:
            return found[0]
    return ""


def _line_of(test: str, text: str) -> int | None:
    """Return the line that defines a test, going by the last part of its name."""
    if " > " in test:
        definition = rf"""['"`]{re.escape(test.rpartition(" > ")[2])}['"`]"""
    else:
        name = re.split(r"::|\.", test.partition("[")[0])[-1]
        definition = rf"\bdef {re.escape(name)}\("
    found = re.search(definition, text)
    if not found:
        return None
    return text.count("\n", 0, found.start()) + 1


def _from_root(attempt: Attempt, outcome: Outcome, name: str) -> str:
    """Return a path that a check printed, from the repository's root."""
    if posixpath.isabs(name):
        # `epcv check` shows the paths of the checkout, whose folder has the same name as its copy.
        return name.rpartition(f"/{attempt.workspace.root.name}/")[2]
    return posixpath.normpath(posixpath.join(outcome.check.cwd, name))
