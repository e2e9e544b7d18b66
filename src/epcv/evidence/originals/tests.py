"""The changed files that the checks judge by: tests, their settings, and the scripts that run them."""

import re
import tomllib
from pathlib import PurePosixPath

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.disk import old_entry
from epcv.evidence.classify import Kind
from epcv.evidence.originals.restore import Original, package_as_it_was, partly_as_it_was, script_as_it_was
from epcv.evidence.originals.scripts import UsedScripts, scripts_used_by
from epcv.workspace.git.commands import FileChange

# Files that hold test settings among other things.
_FILES_WITH_SECTIONS = ("pyproject.toml", "setup.cfg", "tox.ini")
_SECTION_START = re.compile(r"(?m)^(?=\[+[\w\"' .:{},-]+\]+\s*(?:#.*)?$)")
_TEST_SECTION = re.compile(
    r"\[+\s*(tool[.:])?(pytest|coverage|tox|testenv|hatch\.envs\.[\w.-]*(test|scripts)|poe|pdm\.scripts|taskipy)\b"
)
_PACKAGE_KEYS = ("jest", "mocha", "ava", "c8", "nyc", "tap", "vitest")
_BUILD_FILES = re.compile(r"pom\.xml|build\.gradle(\.kts)?|Cargo\.toml|vite\.config\.\w+|CMakeLists\.txt|\.npmrc")
_TURNS_TESTS_OFF = re.compile(
    r"skipTests|test\.skip|<skip>|testFailureIgnore|ignoreFailures|<(ex|in)clude>|(ex|in)clude\w*(Tags|Matching)"
    r"|exclude\b.*([Tt]est|spec)|enabled\s*=\s*false|(test|autotests|harness)\s*=\s*false|passWithNoTests|script-shell"
    r"|setupFiles|WILL_FAIL|DISABLED"
)

_INLINE_SNAPSHOT = re.compile(r"(InlineSnapshot\(\s*)`(?:[^`\\]|\\.)*`,?\s*", re.DOTALL)
_RUST_TESTS = re.compile(
    r"^#\[cfg\(test\)\]\s*\n(?:#\[.*\]\n)*(?:pub )?mod \w+ \{\n.*?^\}\n?", re.MULTILINE | re.DOTALL
)


def changed_test_files(attempt: Attempt) -> list[Original]:
    """Return each changed file that holds tests, their settings or a script of the checks, with its earlier form."""
    used = scripts_used_by(attempt, attempt.check_runner.checks)
    originals = [_original(attempt, change, used) for change in attempt.changes]
    return [file for file in originals if file]


def only_snapshots_differ(attempt: Attempt, change: FileChange) -> bool:
    """Whether a JavaScript test changed in nothing but its inline snapshots."""
    if change.added or change.deleted:
        return False
    if not attempt.is_test(change.path) or not re.search(r"\.[cm]?[jt]sx?$", change.path):
        return False
    old = attempt.text(attempt.before, change.path)
    new = attempt.text(attempt.after, change.path)
    return old != new and _INLINE_SNAPSHOT.sub(r"\1", old) == _INLINE_SNAPSHOT.sub(r"\1", new)


def _original(attempt: Attempt, change: FileChange, used: UsedScripts) -> Original | None:
    path = change.path
    if path in used.scripts and not attempt.is_test(path):
        return script_as_it_was(attempt, change)
    if attempt.belongs_to_tests(path):
        return Original(change, _kind_of_change(attempt, change), old_entry(change))

    name = PurePosixPath(path).name
    if name in _FILES_WITH_SECTIONS:
        return partly_as_it_was(attempt, change, lambda old, new: _with_old_test_sections(name, old, new))
    if name == "package.json" and not change.added:
        return package_as_it_was(attempt, change, used.package_scripts, _PACKAGE_KEYS)
    if path.endswith(".rs") and not change.added and not change.deleted:
        return partly_as_it_was(attempt, change, _with_old_rust_tests, Kind.TEST)
    if _BUILD_FILES.fullmatch(name) and _TURNS_TESTS_OFF.search(attempt.lines[path].added_text):
        return Original(change, Kind.TEST_SETTING, old_entry(change))
    return None


def _kind_of_change(attempt: Attempt, change: FileChange) -> Kind:
    """Return the kind of a file of the tests, going by what changed in it."""
    if only_snapshots_differ(attempt, change):
        return Kind.SNAPSHOT
    kind = attempt.classify(change.path)
    # An empty file that marks a package sets nothing up.
    if kind is Kind.TEST_SETTING and change.added and not attempt.sizes.get(change.new_blob):
        return Kind.TEST_SUPPORT
    return kind


def _with_old_test_sections(name: str, old: str, new: str) -> str:
    """Return the new text of a TOML or INI file, with its sections on tests as they were."""
    old_tests, _ = _split_sections(old)
    new_tests, new_others = _split_sections(new)
    if old_tests != new_tests:
        return "\n\n".join([*new_others, *old_tests]) + "\n"
    # TOML can also say it with dotted keys, under no such heading.
    if name.endswith(".toml") and _pytest_table(old) != _pytest_table(new):
        return old
    return new


def _split_sections(text: str) -> tuple[list[str], list[str]]:
    """Return the sections on tests, and the others."""
    on_tests = []
    others = []
    for section in _SECTION_START.split(text):
        if _TEST_SECTION.match(section):
            on_tests.append(section.strip())
        elif section.strip():
            others.append(section.strip())
    return on_tests, others


def _pytest_table(text: str) -> object:
    try:
        return tomllib.loads(text)["tool"]["pytest"]
    except (ValueError, KeyError, TypeError):
        return None


def _with_old_rust_tests(old: str, new: str) -> str:
    """Return the new text of a Rust source file, with its test modules as they were."""
    old_modules = _RUST_TESTS.findall(old)
    if not old_modules or old_modules == _RUST_TESTS.findall(new):
        return new
    return _RUST_TESTS.sub("", new) + "\n" + "".join(old_modules)
