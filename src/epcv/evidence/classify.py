"""Telling tests, and what they rest on, from the code under test."""

import re
from typing import Literal

from epcv.paths import matches

Kind = Literal["case", "snapshot", "setup", "support"]
"""Tests; their recorded output; what a runner loads by itself; and helpers and data."""

_CODE = (
    "(py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|groovy|cs|fs|swift|php|exs?|dart|lua|c|cc|cpp|cxx|h|hpp|sh|bash|pl|r|R"
    "|clj|hs|zig|vue|svelte)"
)
_CASE = re.compile(
    rf"""(^|/)(
        test[_-][^/]*\.{_CODE} | [^/]*[_.-](test|tests|spec|unittest|cy|e2e)\.{_CODE} | tests?\.{_CODE}
      | ([^/]*(Tests?|Spec|IT|TestCase)|Test[A-Z][^/]*)\.(java|kt|scala|groovy|cs|fs|swift|php)
      | [^/]*\.(bats|feature|t) | __tests__/.*\.[cm]?[jt]sx? | test/[^/]*\.[cm]?[jt]s | tests/[^/]*\.(rs|sh)
    )$""",
    re.VERBOSE,
)
_SNAPSHOTS = (
    *("__snapshots__/", "__image_snapshots__/", "*-snapshots/", "*.snap", "*.snapshot", "*.ambr", "*.golden"),
    *("*.approved.*", "*.verified.*"),
)
_SNAPSHOT_FOLDERS = ("snapshots/", "golden/", "goldens/")
_SETUP = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "noxfile.py", ".coveragerc"),
    *("sitecustomize.py", "usercustomize.py", "/pytest.py", "/pytest/", "/unittest.py", "/unittest/"),
    *("jest.config.*", "jest.setup.*", "setupTests.*", "vitest.config.*", "vitest.workspace.*", "vitest.setup.*"),
    *(".mocharc*", "ava.config.*", "karma.conf.*", "playwright.config.*", "cypress.config.*", ".taprc", ".nycrc*"),
    *(".c8rc*", "__mocks__/", ".rspec", "spec_helper.rb", "rails_helper.rb", "test_helper.*", "phpunit.xml*"),
    *("nextest.toml", "junit-platform.properties", "testng.xml", "*.runsettings"),
)
_FOLDERS = (
    *("test/", "tests/", "Tests/", "*.Tests/", "__tests__/", "__fixtures__/", "testdata/", "test_data/", "test-data/"),
    *("e2e/", "cypress/", "androidTest/", "testFixtures/", "/fixtures/", "**/spec/**/*.rb", "**/spec/fixtures/"),
    *("**/spec/support/", "**/spec/helpers/", "**/features/step_definitions/", "**/features/steps/"),
)
_LOCKS = ("*.lock", "*-lock.json", "*-lock.yaml", "*.lockfile", "npm-shrinkwrap.json", "go.sum", "*.lock.*")
_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "**/requirements/*.txt"),
    *("constraints*.txt", "Pipfile", "environment.y*ml", "Gemfile", "*.gemspec", "composer.json", "go.mod"),
    *("Cargo.toml", "pom.xml", "*.gradle", "*.gradle.kts", "*.csproj", "mix.exs", "pubspec.yaml", ".gitmodules"),
)
_DEFINITION = re.compile(
    r"^\s*(?:(?:async )?def test|func Test|(?:it|test)(?:\.\w+)*\(|(?:it|test) ['\"]|@[Tt]est\b|#\[(?:\w+::)?test\b)",
    re.MULTILINE,
)
# In these languages product code is often named like a test, and a real test is easy to tell by its text.
_TELLING = re.compile(r"(?<!_test)\.go$|(?<!\.test)(?<!\.cy)\.[cm]?[jt]sx?$|\.(py|rs|rb|java|kt|cs|swift|php)$")
_FRAMEWORK = re.compile(
    r"^\s*(?:import|from|using|use|require)\b.*"
    r"\b(?i:(?:py|unit|vi|mini|xc|ko)?test|testing|testng|[jnx]unit|phpunit|assert|jest|chai|mamba|nose)\b"
    r"|require\(['\"](?:node:)?(?:test|assert|tape?|ava|chai)\b|^\s*(?:RSpec\.)?describe\b[ (.]|\bexpect\("
    r"|^assert\b|\bself\.assert|TestCase\b|^\s*\[(?:Fact|Theory|Test\w*)\b|^\s*class (?:Test|Describe)\w*:",
    re.MULTILINE,
)


def kind_of(path: str) -> Kind | None:
    among_tests = matches(_FOLDERS, path)
    case = _CASE.search(path)
    if matches(_SNAPSHOTS, path) and not case:
        return "snapshot"
    if matches(_SETUP, path) or (among_tests and path.endswith("/__init__.py")):
        return "setup"
    if case:
        return "case"
    if among_tests and not path.endswith(("README.md", ".gitignore", ".gitkeep")):
        return "snapshot" if matches(_SNAPSHOT_FOLDERS, path) else "support"
    return None


def is_case_by_name_alone(path: str) -> bool:
    """Such as `api_spec.py`, outside any folder of tests."""
    return bool(_TELLING.search(path)) and kind_of(path) == "case" and not matches(_FOLDERS, path)


def reads_as_tests(path: str, text: str) -> bool:
    # With so plain a name, a script that asserts anything is a test.
    asserts = re.search(r"(^|/)test[_.-][^/]*$|_test\.\w+$", path) and "assert" in text
    return bool(asserts or _DEFINITION.search(text) or _FRAMEWORK.search(text))


def is_lock(path: str) -> bool:
    return matches(_LOCKS, path)


def lists_dependencies(path: str) -> bool:
    return matches(_MANIFESTS, path) or is_lock(path)


def defined_tests(text: str) -> int:
    return len(_DEFINITION.findall(text))


def is_code(path: str) -> bool:
    return re.search(rf"\.{_CODE}$", path) is not None
