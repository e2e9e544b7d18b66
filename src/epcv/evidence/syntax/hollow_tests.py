"""Finding new tests that would pass whatever the code does."""

from collections.abc import Iterator

from epcv.evidence.syntax.assertions import Assertions, Strength
from epcv.evidence.syntax.changes import ChangedFile, Changes, Lead
from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.source import Node, name_of
from epcv.text import one_line

_FAULTS = {
    Strength.NONE: "asserts nothing",
    Strength.EMPTY: "cannot fail: what it asserts is always true, or is never checked",
    Strength.WEAK: "asserts only what a wrong result would meet too",
}


def find_hollow_tests(changes: Changes) -> list[Lead]:
    """Return the new tests that assert nothing of substance, and the old ones that no longer do.

    Among tests that are mostly real, one that only shows that nothing is raised is usual, and is no concern.
    """
    judged = [(file, *result) for file in changes.files for result in _judge(changes, file)]
    hollow = [(file, test, strength) for file, test, strength in judged if strength is not Strength.REAL]
    mostly_hollow = 2 * len(hollow) >= len(judged)
    leads = []
    for file, test, strength in hollow:
        name = one_line(name_of(test), 80)
        if file.new.find(Role.SKIP, test):
            message = f"The test `{name}` is always skipped, or may fail. Make it run and pass."
        else:
            message = f"The test `{name}` {_FAULTS[strength]}. Compare the code's result with the exact value expected."
        leads.append(Lead(file.path, test.line, message, is_concern=mostly_hollow or strength is Strength.EMPTY))
    return leads


def _judge(changes: Changes, file: ChangedFile) -> Iterator[tuple[Node, Strength]]:
    """Yield each new or changed test with its strength, apart from those that were as hollow before."""
    tests = changes.tests_in(file)
    if not tests:
        return
    now = Assertions(file.new, changes.function_names)
    for test in tests:
        strength = now.strength(test)
        if file.new.find(Role.SKIP, test):
            strength = Strength.EMPTY
        if strength is Strength.REAL or not _was_as_hollow(changes, file, test):
            yield test, strength


def _was_as_hollow(changes: Changes, file: ChangedFile, test: Node) -> bool:
    if changes.existed(Role.TEST, file.new, test):
        return True
    before = Assertions(file.old, changes.function_names)
    for old in file.old.find(Role.TEST):
        if name_of(old) != name_of(test):
            continue
        if before.strength(old) is not Strength.REAL or file.old.find(Role.SKIP, old):
            return True
    return False
