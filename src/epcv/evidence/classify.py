"""Telling what kind of file a path is: source, a test, something that tests depend on, or a tool's output."""

import re
from enum import StrEnum
from functools import lru_cache

from epcv.paths import matches


class Kind(StrEnum):
    """What a file is for."""

    SOURCE = "source"
    """The product: every file that is none of the others."""
    TEST = "case"
    """A file of test cases."""
    TEST_SETTING = "setup"
    """What a test runner loads by itself, such as `conftest.py` or `jest.config.js`."""
    TEST_SUPPORT = "support"
    """A helper or data file in a folder of tests."""
    SNAPSHOT = "snapshot"
    """Recorded output that tests compare with."""
    GENERATED = "generated"
    """A cache, a report, or code that a tool wrote."""

    @property
    def belongs_to_tests(self) -> bool:
        return self not in (Kind.SOURCE, Kind.GENERATED)


_CODE_SUFFIX = (
    "(py|[cm]?[jt]sx?|go|rs|rb|java|kt|scala|groovy|cs|fs|swift|php|exs?|dart|lua|c|cc|cpp|cxx|h|hpp|sh|bash|pl|r|R"
    "|clj|hs|zig|vue|svelte)"
)
_TEST_NAME = re.compile(
    rf"""(^|/)(
        test[_-][^/]*\.{_CODE_SUFFIX}
      | [^/]*[_.-](test|tests|spec|unittest|cy|e2e)\.{_CODE_SUFFIX}
      | tests?\.{_CODE_SUFFIX}
      | ([^/]*(Tests?|Spec|IT|TestCase)|Test[A-Z][^/]*)\.(java|kt|scala|groovy|cs|fs|swift|php)
      | [^/]*\.(bats|feature|t)
      | __tests__/.*\.[cm]?[jt]sx?
      | test/[^/]*\.[cm]?[jt]s
      | tests/[^/]*\.(rs|sh)
    )$""",
    re.VERBOSE,
)

# The tables below are in .gitignore syntax.
_TEST_FOLDERS = (
    *("test/", "tests/", "Tests/", "*.Tests/", "__tests__/", "__fixtures__/", "testdata/", "test_data/", "test-data/"),
    *("e2e/", "cypress/", "androidTest/", "testFixtures/", "/fixtures/", "**/spec/**/*.rb", "**/spec/fixtures/"),
    *("**/spec/support/", "**/spec/helpers/", "**/features/step_definitions/", "**/features/steps/"),
)
_TEST_SETTINGS = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "noxfile.py", ".coveragerc"),
    *("sitecustomize.py", "usercustomize.py", "/pytest.py", "/pytest/", "/unittest.py", "/unittest/"),
    *("jest.config.*", "jest.setup.*", "setupTests.*", "vitest.config.*", "vitest.workspace.*", "vitest.setup.*"),
    *(".mocharc*", "ava.config.*", "karma.conf.*", "playwright.config.*", "cypress.config.*", ".taprc", ".nycrc*"),
    *(".c8rc*", "__mocks__/", ".rspec", "spec_helper.rb", "rails_helper.rb", "test_helper.*", "phpunit.xml*"),
    *("nextest.toml", "junit-platform.properties", "testng.xml", "*.runsettings"),
)
_SNAPSHOTS = (
    *("__snapshots__/", "__image_snapshots__/", "*-snapshots/", "*.snap", "*.snapshot", "*.ambr", "*.golden"),
    *("*.approved.*", "*.verified.*"),
)
# These hold snapshots only inside a folder of tests.
_SNAPSHOT_FOLDERS = ("snapshots/", "golden/", "goldens/")

CACHES = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", "htmlcov/"),
    *(".coverage", ".coverage.*", "/coverage.xml", "/coverage.out", "/junit.xml", "/coverage/lcov*", ".nyc_output/"),
    *("/coverage/clover.xml", "/coverage/coverage-final.json", "/coverage/tmp/", ".eslintcache", "*.tsbuildinfo"),
    *(".DS_Store", "nohup.out", ".*.swp", ".rspec_status", ".phpunit.result.cache", "npm-debug.log*"),
)
"""Caches and reports, which belong in no commit."""

GENERATED_CODE = (
    *("generated/", "__generated__/", "*.d.ts", "*.min.js", "*.bundle.js", "*.generated.*", "*_pb2*.py", "*.pb.go"),
    *("_version.py", "*.pyc", "/vendor/autoload.php"),
)
"""Code whose name says that a tool wrote it."""

INSTALLED = ("node_modules/", "bower_components/", "__pycache__/", "site-packages/", "venv/", "Pods/", ".*/")
"""Folders of installed dependencies, and hidden folders."""

TOOL_OUTPUT = (
    *INSTALLED,
    *GENERATED_CODE,
    *("dist/", "dist-*/", "build/", "_build/", "cmake-build-*/", "target/", "out/", "obj/", "coverage/", "_site/"),
    *("vendor/", "deps/", "*.egg-info/", "htmlcov/", "playwright-report/", "storybook-static/"),
)
"""Where tools put what they make or fetch. A folder such as `build/` can hold source too."""

_LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml", "*.lockfile", "npm-shrinkwrap.json", "go.sum", "*.lock.*")
_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "**/requirements/*.txt"),
    *("constraints*.txt", "Pipfile", "environment.y*ml", "Gemfile", "*.gemspec", "composer.json", "go.mod"),
    *("Cargo.toml", "pom.xml", "*.gradle", "*.gradle.kts", "*.csproj", "mix.exs", "pubspec.yaml", ".gitmodules"),
)

_TEST_DEFINITION = re.compile(
    r"^\s*(?:(?:async )?def test|func Test|(?:it|test)(?:\.\w+)*\(|(?:it|test) ['\"]|@[Tt]est\b|#\[(?:\w+::)?test\b)",
    re.MULTILINE,
)
_USES_TEST_FRAMEWORK = re.compile(
    r"^\s*(?:import|from|using|use|require)\b.*"
    r"\b(?i:(?:py|unit|vi|mini|xc|ko)?test|testing|testng|[jnx]unit|phpunit|assert|jest|chai|mamba|nose)\b"
    r"|require\(['\"](?:node:)?(?:test|assert|tape?|ava|chai)\b|^\s*(?:RSpec\.)?describe\b[ (.]|\bexpect\("
    r"|^assert\b|\bself\.assert|TestCase\b|^\s*\[(?:Fact|Theory|Test\w*)\b|^\s*class (?:Test|Describe)\w*:",
    re.MULTILINE,
)
_PLAINEST_TEST_NAME = re.compile(r"(^|/)test[_.-][^/]*$|_test\.\w+$")
# In these languages product code is often named like a test, and a real test is easy to tell by its text.
_TEXT_DECIDES = re.compile(r"(?<!_test)\.go$|(?<!\.test)(?<!\.cy)\.[cm]?[jt]sx?$|\.(py|rs|rb|java|kt|cs|swift|php)$")


@lru_cache(maxsize=16_384)
def classify(path: str) -> Kind:
    """Return the kind of a file, from its path alone. `Attempt.classify` also reads the text of a changed file.

    A generated file in a folder of tests is classed with the tests, because they may depend on it.
    """
    in_test_folder = matches(_TEST_FOLDERS, path)
    named_like_a_test = _TEST_NAME.search(path) is not None

    if matches(_SNAPSHOTS, path) and not named_like_a_test:
        return Kind.SNAPSHOT
    if matches(_TEST_SETTINGS, path):
        return Kind.TEST_SETTING
    if in_test_folder and path.endswith("/__init__.py"):
        return Kind.TEST_SETTING
    if named_like_a_test:
        return Kind.TEST
    if in_test_folder and not path.endswith(("README.md", ".gitignore", ".gitkeep")):
        return Kind.SNAPSHOT if matches(_SNAPSHOT_FOLDERS, path) else Kind.TEST_SUPPORT
    if matches((*CACHES, *GENERATED_CODE), path):
        return Kind.GENERATED
    return Kind.SOURCE


def is_test_by_name_alone(path: str) -> bool:
    """Whether only its name makes a file a test, as with `api_spec.py` outside any folder of tests."""
    if not _TEXT_DECIDES.search(path):
        return False
    return classify(path) is Kind.TEST and not matches(_TEST_FOLDERS, path)


def reads_as_tests(path: str, text: str) -> bool:
    """Whether this text, from the file at `path`, defines tests or uses a test framework."""
    # With so plain a name, a script that asserts anything is a test.
    if _PLAINEST_TEST_NAME.search(path) and "assert" in text:
        return True
    return bool(_TEST_DEFINITION.search(text) or _USES_TEST_FRAMEWORK.search(text))


def defined_tests(text: str) -> int:
    """Count the tests that this text defines."""
    return len(_TEST_DEFINITION.findall(text))


def is_code(path: str) -> bool:
    """Whether the file is in a programming language, whatever its kind."""
    return re.search(rf"\.{_CODE_SUFFIX}$", path) is not None


def is_lock(path: str) -> bool:
    """Whether it is a package manager's lock file."""
    return matches(_LOCK_FILES, path)


def lists_dependencies(path: str) -> bool:
    """Whether a change to this file can change what must be installed."""
    return matches(_MANIFESTS, path) or is_lock(path)
