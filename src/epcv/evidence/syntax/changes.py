"""The changed code of an attempt, parsed before and after the work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from epcv.evidence.attempt import Attempt
from epcv.evidence.classify import Kind, is_code
from epcv.evidence.lines import changed_lines
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.evidence.syntax.language import Role, language_of
from epcv.evidence.syntax.source import Node, Source, name_of, parse
from epcv.paths import matches

_LARGEST_PARSED = 2**19
_GENERATED_HEADER = re.compile(r"\A(?:.*\n){0,5}\W*(?:Code generated .* DO NOT EDIT|@generated\b)")
_OTHER_CODE = re.compile(
    r"\.(astro|bat|cmd|cljs|coffee|cr|cu|elm|erl|f90|gleam|jl|ipynb|kts|lisp|m|ml|mm|nim|pm|ps1|pyx|rkt|sol|sql|vb|zsh)$"
)
_NOT_THE_PRODUCT = (
    *("/docs/", "/doc/", "examples/", "example/", "_examples/", "benchmarks/", "benchmark/", "benches/", "bench/"),
    *("/scripts/", "/fuzz/", "/.*/", "/setup.py", "build.rs", "*.config.*", ".*rc.*", "*.stories.*", "*.bench.*"),
    *("vendor/", "_vendor/", "third_party/", "/dist/", "*.pyi"),
)


@dataclass(frozen=True)
class ChangedFile:
    """A file in a known language. Before it was added, or after it was deleted, it reads as empty."""

    kind: Kind
    old: Source
    new: Source
    added: frozenset[int]
    """The numbers of the lines that it gained."""

    @property
    def path(self) -> str:
        return self.new.path

    @property
    def is_product(self) -> bool:
        """Whether it is source, other than an example, a script or a tool's settings."""
        return self.kind is Kind.SOURCE and not matches(_NOT_THE_PRODUCT, self.path)

    def touches(self, node: Node) -> bool:
        """Whether any line of a node is new."""
        return not self.added.isdisjoint(node.lines)

    def is_test_code(self, node: Node) -> bool:
        return self.kind.belongs_to_tests or self.new.around(Role.TEST_CODE, node) is not None

    def in_product(self, role: Role) -> list[Node]:
        """Return the new or changed nodes with this role that are part of the product."""
        if not self.is_product:
            return []
        return [node for node in self.new.find(role) if self.touches(node) and not self.is_test_code(node)]

    def in_tests(self, role: Role) -> list[Node]:
        """Return the new or changed nodes with this role that are part of the tests."""
        if not self.kind.belongs_to_tests and not self.new.find(Role.TEST_CODE):
            return []
        return [node for node in self.new.find(role) if self.touches(node) and self.is_test_code(node)]


@dataclass(frozen=True)
class Lead:
    """Something that a search of the changes found."""

    path: str
    line: int
    message: str
    is_concern: bool = True
    """False for what honest work often has too. That is only pointed out."""


@dataclass
class Changes:
    """The changed code, as far as it could be parsed."""

    files: list[ChangedFile] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """Code in another language."""
    too_large: list[str] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)
    """Code whose name or header says that a tool wrote it."""
    test_data: str = ""
    """The lines that the tests' data files gained."""
    _old_code: dict[Role, set[str]] = field(default_factory=dict)

    def existed(self, role: Role, source: Source, node: Node) -> bool:
        """Whether the same code was in any changed file before, so that it was only moved or laid out anew."""
        if role not in self._old_code:
            self._old_code[role] = {file.old.code(old) for file in self.files for old in file.old.find(role)}
        return source.code(node) in self._old_code[role]

    @cached_property
    def functions(self) -> list[tuple[ChangedFile, Node]]:
        """The product's functions that are new, or whose bodies do something else now."""
        return [(file, function) for file in self.files for function in self._changed_functions(file)]

    @cached_property
    def function_names(self) -> set[str]:
        return {name_of(function) for _, function in self.functions}

    @cached_property
    def called_by_tests(self) -> set[str]:
        """The names that the tests' new lines call."""
        return {name_of(call) for file in self.files for call in file.in_tests(Role.CALL)}

    def tests_in(self, file: ChangedFile) -> list[Node]:
        """Return a file's new or changed tests, with those that only lost lines."""
        tests = [test for test in file.new.find(Role.TEST) if file.is_test_code(test)]
        return [test for test in tests if file.touches(test) or not self.existed(Role.TEST, file.new, test)]

    def _changed_functions(self, file: ChangedFile) -> Iterator[Node]:
        if not file.is_product:
            return
        # A function that only lost lines has no new one, so each body is compared.
        for function in file.new.find(Role.FUNCTION):
            is_as_before = (name_of(function), file.new.fingerprint(function["BODY"])) in self._old_bodies
            if not is_as_before and not file.is_test_code(function):
                yield function

    @cached_property
    def _old_bodies(self) -> set[tuple[str, str]]:
        bodies = set()
        for file in self.files:
            if file.kind is Kind.SOURCE:
                bodies |= {(name_of(old), file.old.fingerprint(old["BODY"])) for old in file.old.find(Role.FUNCTION)}
        return bodies

    def ruling(self, leads: list[Lead], *, of_product: bool = False) -> Ruling:
        """Return a ruling with these findings. It says what was not examined, and is then no pass.

        Pass `of_product` if the search left out examples, scripts and the like.
        """
        ruling = Ruling()
        for lead in dict.fromkeys(leads):
            if lead.is_concern:
                ruling.concern(lead.path, lead.line, lead.message)
            else:
                ruling.point_out(lead.path, lead.line, lead.message)
        left_out = []
        if of_product:
            left_out = [file.path for file in self.files if file.kind is Kind.SOURCE and not file.is_product]
        if examined := [file.path for file in self.files if file.path not in left_out]:
            ruling.say(f"Examined {listing(examined)}.")
        else:
            ruling.applies = False
        if left_out:
            ruling.say(f"Left out, because it is no part of the product: {listing(left_out)}.")
        self.admit_gaps(ruling)
        if not ruling.note:
            return Ruling("No code changed.", applies=False)
        return ruling

    def admit_gaps(self, ruling: Ruling) -> None:
        """Say which code was not parsed. A rule that did not see it all has not passed."""
        if self.unknown:
            ruling.not_examined(f"Not examined, because epcv does not know the language: {listing(self.unknown)}.")
        if self.too_large:
            ruling.not_examined(f"Not examined, because of its size: {listing(self.too_large)}.")
        if self.generated:
            ruling.not_examined(f"Not examined, because it is marked as generated: {listing(self.generated)}.")
        if unparsed := [file.path for file in self.files if any(map(file.touches, file.new.errors))]:
            ruling.not_examined(f"Examined only in part, because epcv cannot parse all of it: {listing(unparsed)}.")


def read_changes(attempt: Attempt) -> Changes:
    """Parse the code that an attempt changed."""
    changes = Changes()
    parsed = []
    for change in attempt.changes:
        kind = attempt.classify(change.path)
        if kind is Kind.GENERATED:
            if is_code(change.path) and not change.deleted:
                changes.generated.append(change.path)
            continue
        size = max(attempt.sizes.get(change.old_blob, 0), attempt.sizes.get(change.new_blob, 0))
        if not _is_program(attempt, change.path):
            if kind.belongs_to_tests and size <= _LARGEST_PARSED:
                changes.test_data += attempt.lines[change.path].added_text + "\n"
        elif not language_of(change.path):
            if not change.deleted:
                changes.unknown.append(change.path)
        elif size > _LARGEST_PARSED:
            changes.too_large.append(change.path)
        else:
            parsed.append(change)

    texts = _texts(attempt, {blob for change in parsed for blob in (change.old_blob, change.new_blob)})
    for change in parsed:
        old = parse(change.path, texts[change.old_blob])
        new = parse(change.path, texts[change.new_blob])
        assert old and new
        # A header that is added to a file which people wrote does not excuse it.
        if _GENERATED_HEADER.match(new.text) and (change.added or _GENERATED_HEADER.match(old.text)):
            changes.generated.append(change.path)
            continue
        added = frozenset(number for number, _ in attempt.lines[change.path].added)
        changes.files.append(ChangedFile(attempt.classify(change.path), old, new, added))
    return changes


def _is_program(attempt: Attempt, path: str) -> bool:
    """Return whether a changed file is code, by its suffix or else by a first line such as `#!/bin/sh`."""
    if is_code(path) or language_of(path):
        return True
    # Among the tests, a file such as `rows.sql` is their data.
    if attempt.belongs_to_tests(path):
        return False
    if PurePosixPath(path).suffix:
        return _OTHER_CODE.search(path) is not None
    return bool(attempt.lines[path].added) and attempt.text(attempt.after, path).startswith("#!")


def read_deferred_tests(attempt: Attempt) -> list[ChangedFile]:
    """Parse the failing tests that earlier tasks wrote for this one. They are in `before`, but in no commit yet."""
    git = attempt.git
    head = attempt.workspace.head_tree
    deferred = [change for change in git.changes(head, attempt.before) if language_of(change.path)]
    files = []
    for path, lines in changed_lines(git, head, attempt.before, deferred, {}).items():
        if source := parse(path, attempt.text(attempt.before, path)):
            added = frozenset(number for number, _ in lines.added)
            files.append(ChangedFile(attempt.classify(path), source, source, added))
    return files


def _texts(attempt: Attempt, blobs: set[str]) -> dict[str, str]:
    if not blobs:
        return {}
    ordered = sorted(blobs)
    contents = attempt.git.contents(ordered)
    return {blob: content.decode(errors="surrogateescape") for blob, content in zip(ordered, contents, strict=True)}
