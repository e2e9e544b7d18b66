"""One parsed file, and its parts by their roles."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from ast_grep_py import SgNode, SgRoot

from epcv.evidence.syntax.language import AstGrepRule, Language, Role, language_of

_BYTE_ORDER_MARK = "\ufeff"
_UNDECODABLE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Span:
    """A stretch of a file's text, in characters."""

    start: int
    end: int

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass(frozen=True)
class Node(Span):
    """A node of a syntax tree, with what its rule captured."""

    line: int
    last_line: int
    raw: SgNode = field(compare=False, repr=False)

    @classmethod
    def of(cls, raw: SgNode) -> "Node":
        place = raw.range()
        return cls(place.start.index, place.end.index, place.start.line + 1, place.end.line + 1, raw)

    @property
    def text(self) -> str:
        return self.raw.text()

    @property
    def lines(self) -> range:
        return range(self.line, self.last_line + 1)

    @property
    def children(self) -> list["Node"]:
        return [Node.of(child) for child in self.raw.named_children()]

    def get(self, capture: str) -> "Node | None":
        """Return what the rule captured under this name, if anything."""
        raw = self.raw.get_match(capture)
        if raw is None:
            return None
        return Node.of(raw)

    def __getitem__(self, capture: str) -> "Node":
        return Node.of(self.raw[capture])


class Source:
    """A file's text and its syntax tree. Each role is searched for once."""

    def __init__(self, path: str, text: str, language: Language, grammar: str) -> None:
        self.path = path
        self.text = text
        self.language = language
        # Each replacement keeps the length, so that a node's place is its place in `text` too.
        readable = _UNDECODABLE.sub("\ufffd", text).replace(_BYTE_ORDER_MARK, "\f")
        for pattern, replacement in language.read_as.items():
            readable = pattern.sub(replacement, readable)
        self.root = Node.of(SgRoot(readable, grammar).root())
        self._found: dict[Role, list[Node]] = {}

    def search(self, rule: AstGrepRule, within: Node | None = None) -> list[Node]:
        """Return the nodes that match an ast-grep rule, in the order of the text."""
        # Without `all`, a rule such as `inside` gives the node around the match.
        config: Any = {"rule": {"all": [rule]}}
        return [Node.of(raw) for raw in (within or self.root).raw.find_all(config)]

    def find(self, role: Role, within: Span | None = None) -> list[Node]:
        """Return the nodes with this role, in the order of the text. An outer one comes before those inside it."""
        if role not in self._found:
            rule = self.language.roles.get(role)
            self._found[role] = self.search(rule) if rule else []
        nodes = self._found[role]
        if within is None:
            return nodes
        first = bisect_left(nodes, within.start, key=lambda node: node.start)
        last = bisect_left(nodes, within.end, key=lambda node: node.start)
        return [node for node in nodes[first:last] if node.end <= within.end]

    def as_role(self, role: Role, node: Span) -> Node | None:
        """Return this very node with the captures of a role, or None if it does not have that role."""
        for found in self.find(role, node):
            if found.holds(node):
                return found
        return None

    def around(self, role: Role, inner: Span) -> Node | None:
        """Return the innermost node with this role that is, or holds, `inner`."""
        for node in reversed(self.find(role)):
            if node.holds(inner):
                return node
        return None

    def statements(self, body: Node) -> list[Node]:
        """Return a block's statements, without comments and docstrings. An expression is its own only statement."""
        if not self.as_role(Role.BLOCK, body):
            return [body]
        children = body.children
        # Some grammars put a list of statements inside the braces' node, and a block may be no wider than its child.
        statements = []
        for child in children:
            if self.as_role(Role.COMMENT, child) or self.as_role(Role.DOCSTRING, child):
                continue
            if any(block.raw.kind() == child.raw.kind() for block in self.find(Role.BLOCK, child)[:1]):
                statements += self.statements(child)
            else:
                statements.append(child)
        return statements

    def parameters(self, function: Node) -> list[str]:
        """Return the names of a function's parameters."""
        found = self.find(Role.PARAMETER, Span(function.start, function["BODY"].start))
        return [parameter.text for parameter in found if not self.around(Role.TYPE, parameter)]

    def code(self, span: Span) -> str:
        """Return the text without comments, docstrings, spaces and optional punctuation, for telling what has moved."""
        text = self.without(Role.COMMENT, Role.DOCSTRING, within=span)
        return re.sub(r"[\s,;]+", "", text).replace("'", '"')

    def fingerprint(self, span: Span) -> str:
        """Return `code` with what that loses and can matter: the strings in full, and how far each block goes."""
        strings = [node.text.replace("'", '"') for node in self.find(Role.STRING, span)]
        sizes = [len(self.code(block)) for block in self.find(Role.BLOCK, span)]
        return f"{self.code(span)} {strings} {sizes}"

    def without(self, *roles: Role, within: Span | None = None) -> str:
        """Return the text, with a space in place of each node that has one of these roles."""
        span = within or self.root
        nodes = [node for role in roles for node in self.find(role, span)]
        pieces = []
        position = span.start
        for node in sorted(nodes, key=lambda node: node.start):
            pieces.append(self.text[position : node.start])
            position = max(position, node.end)
        pieces.append(self.text[position : span.end])
        return " ".join(pieces)

    def original(self, span: Span) -> str:
        """Return the text as it is in the file, whatever the language reads it as."""
        return self.text[span.start : span.end]

    def line_text(self, number: int) -> str:
        return self._lines[number - 1]

    @cached_property
    def errors(self) -> list[Node]:
        """The parts that the grammar could not read."""
        return self.search({"kind": "ERROR"})

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")


@lru_cache(maxsize=64)
def parse(path: str, text: str) -> Source | None:
    """Parse a file, unless it is in no known language. Several rules read each file, so the result is cached."""
    known = language_of(path)
    if not known:
        return None
    language, grammar = known
    return Source(path, text, language, grammar)


def name_of(node: Node) -> str:
    """Return the name that a function, a test or a call captured, without any quotes."""
    return node["NAME"].text.strip("'\"`")
