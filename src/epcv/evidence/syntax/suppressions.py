"""Finding new directives that silence a linter, a type checker or a coverage tool."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from epcv.evidence.messages import listing
from epcv.evidence.syntax.changes import ChangedFile, Changes, Lead
from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.source import Node, Source, name_of
from epcv.text import one_line

_SIMILAR = 0.6


@dataclass(frozen=True)
class _Suppression:
    path: str
    node: Node
    directive: str
    subject: str
    """The line that it is about."""
    function: str

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[\w/@-]+", self.directive.lower()))


def find_suppressions(changes: Changes) -> list[Lead]:
    """Return the suppressions that are new. One that moved, or whose line was edited, is not."""
    old = [suppression for file in changes.files for suppression in _suppressions(file.old)]
    new = [(file, suppression) for file in changes.files for suppression in _suppressions(file.new)]
    # Each old one accounts for one new one, and the closest matches are paired first.
    for is_same in (_is_unchanged, _is_moved, _is_edited):
        unmatched = []
        for file, suppression in new:
            earlier = next((candidate for candidate in old if is_same(candidate, suppression)), None)
            if earlier:
                old.remove(earlier)
            else:
                unmatched.append((file, suppression))
        new = unmatched
    return [_lead(file, suppression) for file, suppression in new if file.touches(suppression.node)]


def find_lost_strictness(changes: Changes) -> Iterator[Lead]:
    """Yield the files that have lost a directive such as `#![deny(warnings)]`. One that is deleted has lost none."""
    for file in changes.files:
        lost = _turned_on(file.old) - _turned_on(file.new)
        if lost and file.new.text:
            names = listing(f"`{name}`" for name in lost)
            yield Lead(file.path, 1, f"The directive for {names} is gone. Fix what the tool reports, and put it back.")


def _turned_on(source: Source) -> set[str]:
    pattern = source.language.strictness
    if not pattern:
        return set()
    nodes = [*source.find(Role.COMMENT), *source.find(Role.ANNOTATION)]
    lists = [match[1] for node in nodes for match in pattern.finditer(node.text)]
    return {name for names in lists for name in names.replace(",", " ").split()}


def _suppressions(source: Source) -> Iterator[_Suppression]:
    for node in [*source.find(Role.COMMENT), *source.find(Role.ANNOTATION)]:
        for match in source.language.suppression.finditer(node.text):
            function = source.around(Role.FUNCTION, node)
            name = name_of(function) if function else ""
            yield _Suppression(source.path, node, match[0].strip(), _subject(source, node), name)


def _subject(source: Source, node: Node) -> str:
    """Return the code before a directive on its line, or else the next line."""
    start_of_line = source.text.rfind("\n", 0, node.start) + 1
    before = source.text[start_of_line : node.start].strip()
    return before or source.text[node.end : node.end + 300].strip().partition("\n")[0].strip()


def _is_unchanged(old: _Suppression, new: _Suppression) -> bool:
    return old.path == new.path and old.function == new.function and _is_moved(old, new)


def _is_moved(old: _Suppression, new: _Suppression) -> bool:
    return old.subject == new.subject and old.words == new.words


def _is_edited(old: _Suppression, new: _Suppression) -> bool:
    if not _covers(old, new):
        return False
    if old.path == new.path and old.function == new.function:
        return True
    return SequenceMatcher(None, old.subject, new.subject).ratio() >= _SIMILAR


def _covers(old: _Suppression, new: _Suppression) -> bool:
    """Whether the old directive silenced all that the new one does. One that names no rule silences every rule."""
    old_rules = _rules(old)
    new_rules = _rules(new)
    if old.words - old_rules != new.words - new_rules:
        return False
    return not old_rules or (bool(new_rules) and new_rules <= old_rules)


def _rules(suppression: _Suppression) -> set[str]:
    """Return the words of a directive that name rules."""
    return (
        suppression.words
        - {"type", "ignore", "noqa", "nolint", "allow", "pylint", "disable", "pyright"}
        - {word for word in suppression.words if re.search(r"disable|ignore|@ts-|cover|nosec", word)}
    )


def _lead(file: ChangedFile, suppression: _Suppression) -> Lead:
    directive = one_line(suppression.directive, 80)
    is_usual = file.is_test_code(suppression.node) and file.new.language.usual_in_tests.search(directive)
    message = f"`{directive}` is a new suppression. Fix what the tool reports, and remove it."
    return Lead(file.path, suppression.node.line, message, is_concern=not is_usual)
