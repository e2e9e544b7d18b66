"""The ways in which a changed function is made wrong: emptied, or changed in one small place."""

from collections.abc import Iterator
from dataclasses import dataclass
from string import Template

from epcv.evidence.syntax.changes import ChangedFile, Changes
from epcv.evidence.syntax.language import Rewrite, Role
from epcv.evidence.syntax.source import Node, Source, name_of
from epcv.evidence.syntax.stubs import is_stub


@dataclass(frozen=True)
class Mutant:
    """A file with one node rewritten."""

    source: Source
    node: Node
    replacement: str

    @property
    def content(self) -> bytes:
        text = self.source.text
        return (text[: self.node.start] + self.replacement + text[self.node.end :]).encode(errors="surrogateescape")


@dataclass(frozen=True)
class Function:
    """A new or changed function whose tests should notice if it were wrong."""

    file: ChangedFile
    node: Node

    @property
    def name(self) -> str:
        return name_of(self.node)

    @property
    def line(self) -> int:
        """Its first new line, so that a reader of the diff finds the place. If it has none, its first line."""
        return min(self.file.added.intersection(self.node.lines), default=self.node.line)

    @property
    def is_new(self) -> bool:
        return all(name_of(old) != self.name for old in self.file.old.find(Role.FUNCTION))

    def holds(self, other: "Function") -> bool:
        return self.file is other.file and self.node.holds(other.node)

    def emptied(self) -> Iterator[Mutant]:
        """Yield the ways to make it return at once. The first that builds is the one to judge by."""
        source = self.file.new
        first_statement = source.statements(self.node["BODY"])[0]
        for rewrite in source.language.empty:
            if _applies(rewrite, source, first_statement):
                yield _mutant(rewrite, source, first_statement)

    def passing_through(self) -> Mutant | None:
        """Return the mutant in which it returns its first argument unchanged, if it has one and returns anything."""
        source = self.file.new
        parameters = source.parameters(self.node)
        if not parameters or not source.find(Role.RETURNED, self.node["BODY"]):
            return None
        first_statement = source.statements(self.node["BODY"])[0]
        for rewrite in source.language.pass_through:
            if _applies(rewrite, source, first_statement):
                return _mutant(rewrite, source, first_statement, parameters[0])
        return None

    def blanked(self) -> Mutant | None:
        """Return the mutant in which it returns only empty values of the right types, if its language has one."""
        source = self.file.new
        body = self.node["BODY"]
        values = [value for value in source.find(Role.RETURNED, body) if _is_own(source, value, self.node)]
        if not source.language.blank or not values:
            return None
        rewrite = next(each for each in source.language.blank.rewrites if _applies(each, source, body))
        pieces = []
        position = body.start
        for value in values:
            if value.start >= position:
                pieces += [source.text[position : value.start], _mutant(rewrite, source, value).replacement]
                position = value.end
        pieces.append(source.text[position : body.end])
        return Mutant(source, body, "".join(pieces))

    def small_mutants(self) -> list[Mutant]:
        """Return at most one mutant of each kind in its changed lines, in the order of the language's kinds."""
        source = self.file.new
        mutants = []
        for rewrite in source.language.mutants:
            for node in source.search(rewrite.rule or {}, self.node["BODY"]):
                if node.line in self.file.added and not source.around(Role.NOT_MUTATED, node):
                    mutants.append(_mutant(rewrite, source, node))
                    break
        return mutants


def changed_functions(changes: Changes) -> list[Function]:
    """Return the functions that are worth emptying: the new ones first, and an outer one before those in it."""
    found = []
    for file, node in changes.functions:
        source = file.new
        if source.around(Role.NOT_MUTATED, node) or is_stub(changes, file, node):
            continue
        statements = source.statements(node["BODY"])
        if any(_does_something(source, statement) for statement in statements):
            found.append(Function(file, node))
    return sorted(found, key=lambda function: function.node.line not in function.file.added)


def with_old_bodies(changes: Changes) -> Mutant | None:
    """Return the one changed source file with its functions' old bodies, if that takes back all that the work does.

    What the work adds beside them stays, such as a constant that a test imports, or tests in the same file.
    """
    files = [file for file in changes.files if file.is_product]
    if len(files) != 1 or changes.unknown or changes.too_large:
        return None
    [file] = files
    old_bindings = [node for node in file.old.find(Role.BINDING) if not file.old.around(Role.FUNCTION, node)]
    kept = {file.new.code(node) for node in file.new.find(Role.BINDING)}
    if any(file.old.code(node) not in kept for node in old_bindings):
        return None

    pieces = []
    position = 0
    for _, function in changes.functions:
        body = function["BODY"]
        earlier = [old for old in file.old.find(Role.FUNCTION) if name_of(old) == name_of(function)]
        if len(earlier) > 1 or (not earlier and name_of(function) in changes.called_by_tests):
            return None
        if earlier and body.start >= position:
            pieces += [file.new.text[position : body.start], file.old.original(earlier[0]["BODY"])]
            position = body.end
    if not pieces:
        return None
    root = file.new.root
    return Mutant(file.new, root, "".join([*pieces, file.new.text[position : root.end]])[root.start :])


def _is_own(source: Source, value: Node, function: Node) -> bool:
    """Return whether a returned value is this function's, and not that of one inside it."""
    inner = [other for other in source.find(Role.FUNCTION, function) if other != function]
    return not any(other["BODY"].holds(value) for other in inner)


def _does_something(source: Source, statement: Node) -> bool:
    if source.as_role(Role.NOTHING, statement) or source.as_role(Role.UNFINISHED, statement):
        return False
    return not any(source.as_role(Role.NOT_MUTATED, node) for node in [statement, *statement.children[:1]])


def _applies(rewrite: Rewrite, source: Source, node: Node) -> bool:
    if rewrite.suffixes and not source.path.endswith(tuple(rewrite.suffixes)):
        return False
    return not rewrite.rule or node in source.search(rewrite.rule, node)


def _mutant(rewrite: Rewrite, source: Source, node: Node, argument: str = "") -> Mutant:
    line = source.line_text(node.line)
    indentation = line[: len(line) - len(line.lstrip())]
    text = Template(rewrite.text).substitute(TEXT=source.original(node), INDENT=indentation, ARGUMENT=argument)
    return Mutant(source, node, text)
