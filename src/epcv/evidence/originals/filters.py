"""The parts of test settings that decide which tests run, and whether they count."""

import ast
import re
from difflib import SequenceMatcher

from epcv.evidence.attempt import Attempt
from epcv.evidence.originals.tests import Yardstick, with_text
from epcv.workspace.git.commands import Entry

_SILENCES = re.compile(
    r"pytest_(runtest_\w+|collection_modifyitems|ignore_collect|sessionfinish|pyfunc_call)|collect_ignore|load_tests"
    r"|--(ignore|deselect|co\b)|\s-k\s|testpaths|python_(files|functions)|testPathIgnorePatterns|testMatch|\bexclude\b"
    r"|\b(_?exit|Exit)\(|TestCase\.\w+ *="
)
_STANDS_IN = re.compile(r"(sitecustomize|usercustomize|pytest|unittest)(\.py$|/)")
# Only the tests that ask for it get such a fixture, so words in it mean nothing.
_PLAIN_FIXTURE = re.compile(r"(?s)(?!.*(autouse|os\._exit|pytest\.exit))@[\w.]*fixture\b")


def may_silence(attempt: Attempt, setting: Yardstick) -> bool:
    return bool(_STANDS_IN.match(setting.path) or _SILENCES.search(attempt.lines[setting.path].added_text))


def unsilenced(attempt: Attempt, setting: Yardstick) -> Entry:
    """The new file without what it gained of those parts. New tests may need the rest, such as a fixture."""
    if _STANDS_IN.match(setting.path) or setting.change.deleted:
        return setting.earlier
    old, new = (attempt.text(tree, setting.path) for tree in (attempt.before, attempt.after))
    try:
        text = _by_statement(old, new) if setting.path.endswith(".py") else _by_line(old, new)
    except (SyntaxError, ValueError):
        return setting.earlier
    return with_text(attempt, setting.change, text)


def _by_statement(old: str, new: str) -> str:
    was, now = ([ast.unparse(node) for node in ast.parse(text).body] for text in (old, new))
    gained = {part for part in now if part not in was and _silences(part)}
    lost = [part for part in was if part not in now and _silences(part)]
    return "\n".join([*(part for part in now if part not in gained), *lost, ""]) if gained else new


def _silences(statement: str) -> bool:
    # In Python `exclude` is just a name.
    return not _PLAIN_FIXTURE.match(statement) and any(m[0] != "exclude" for m in _SILENCES.finditer(statement))


def _by_line(old: str, new: str) -> str:
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    blend = []
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        lines = after[new_start:new_end]
        kept = [line for line in lines if not _SILENCES.search(line)]
        blend += kept if kind == "insert" or kept == lines else before[start:end]
    return "".join(blend)
