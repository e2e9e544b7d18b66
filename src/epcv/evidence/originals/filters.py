"""Test filters: the parts of test settings that decide which tests run, and whether their results count."""

import ast
import re

from epcv.evidence.attempt import Attempt
from epcv.evidence.originals.restore import Original, aligned_blocks, with_text
from epcv.workspace.git.commands import Entry

_FILTER = re.compile(
    r"pytest_(runtest_\w+|collection_modifyitems|ignore_collect|sessionfinish|pyfunc_call)|collect_ignore|load_tests"
    r"|--(ignore|deselect|co\b)|\s-k\s|testpaths|python_(files|functions)|testPathIgnorePatterns|testMatch|\bexclude\b"
    r"|\b(_?exit|Exit)\(|TestCase\.\w+ *="
)
# Python loads these before the runner, or in its place.
_REPLACES_THE_RUNNER = re.compile(r"(sitecustomize|usercustomize|pytest|unittest)(\.py$|/)")
# Only the tests that ask for it get such a fixture, so words in it mean nothing.
_PLAIN_FIXTURE = re.compile(r"(?s)(?!.*(autouse|os\._exit|pytest\.exit))@[\w.]*fixture\b")
_AFFECTS_OTHER_TESTS = re.compile(
    r"^(?!\s)[\w.]+\.\w+ *= |^setattr\(|^\S*patch.*\.start\(\)|sys\.modules\[|\b(os\._exit|process\.exit|os\.Exit)\("
    r"|\b(TestMain|load_tests|pytest_plugins)\b|\.only\(|\batexit\b",
    re.MULTILINE,
)


def may_affect_other_tests(attempt: Attempt, test: Original) -> bool:
    """Whether a test file gained something that can change what other tests see, such as a patch at import."""
    return _AFFECTS_OTHER_TESTS.search(attempt.lines[test.path].added_text) is not None


def may_filter_tests(attempt: Attempt, setting: Original) -> bool:
    """Whether a changed file may have gained a test filter."""
    if _REPLACES_THE_RUNNER.match(setting.path):
        return True
    return _FILTER.search(attempt.lines[setting.path].added_text) is not None


def without_new_filters(attempt: Attempt, setting: Original) -> Entry:
    """Return the new file without the filters that it gained. New tests may need the rest, such as a fixture."""
    if _REPLACES_THE_RUNNER.match(setting.path) or setting.change.deleted:
        return setting.earlier
    old = attempt.text(attempt.before, setting.path)
    new = attempt.text(attempt.after, setting.path)
    remove_filters = _remove_statements if setting.path.endswith(".py") else _remove_lines
    try:
        text = remove_filters(old, new)
    except (SyntaxError, ValueError):
        return setting.earlier
    return with_text(attempt, setting.change, text)


def _remove_statements(old: str, new: str) -> str:
    """Return the new Python without the top-level filters that it gained, and with those that it lost."""
    old_statements = _statements(old)
    new_statements = _statements(new)
    gained = _filters_missing_from(old_statements, new_statements)
    if not gained:
        return new
    lost = _filters_missing_from(new_statements, old_statements)
    kept = [statement for statement in new_statements if statement not in gained]
    return "\n".join([*kept, *lost, ""])


def _statements(text: str) -> list[str]:
    return [ast.unparse(node) for node in ast.parse(text).body]


def _filters_missing_from(others: list[str], statements: list[str]) -> list[str]:
    return [statement for statement in statements if statement not in others and _is_filter(statement)]


def _is_filter(statement: str) -> bool:
    if _PLAIN_FIXTURE.match(statement):
        return False
    # In Python `exclude` is just a name.
    return any(match[0] != "exclude" for match in _FILTER.finditer(statement))


def _remove_lines(old: str, new: str) -> str:
    """Return the new text without inserted lines that filter. A block that was edited into a filter is as it was."""
    lines = []
    for old_lines, new_lines in aligned_blocks(old, new):
        harmless = [line for line in new_lines if not _FILTER.search(line)]
        if not old_lines or harmless == new_lines:
            lines += harmless
        else:
            lines += old_lines
    return "".join(lines)
