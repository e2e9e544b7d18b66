"""Atlassian Document Format, to and from Markdown."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from markdown_it.tree import SyntaxTreeNode
from pydantic import Field, ValidationError

from epcv.blocks.outgoing import parser
from epcv.blocks.service import Shape
from epcv.formats.markup.markdown import code_span
from epcv.text import fenced

_SIGNS = {"strong": "**", "em": "*", "strike": "~~"}
_MARKS = {"strong": "strong", "em": "em", "s": "strike"}
_INLINE = {"text", "hardBreak", "mention", "emoji", "date", "status", "inlineCard", "mediaInline", "placeholder"}
_LISTS = {"bulletList", "orderedList", "taskList", "decisionList"}


class Node(Shape):
    """A node or a mark."""

    type: str
    version: int | None = None
    text: str = ""
    attrs: dict[str, Any] = Field(default={})
    marks: list["Node"] = Field(default=[])
    content: list["Node"] = Field(default=[])

    def attr(self, *names: str) -> str:
        return next((str(self.attrs[name]) for name in names if self.attrs.get(name)), "")

    def number(self, name: str) -> int:
        return int(value) if (value := self.attr(name)).isdecimal() else 1

    def mark(self, kind: str) -> "Node | None":
        return next((mark for mark in self.marks if mark.type == kind), None)


def parse(value: object) -> Node | None:
    """None for a field that is not a document."""
    try:
        return Node.model_validate(value)
    except ValidationError:
        return None


def to_markdown(node: Node) -> str:
    """Text is kept as it was typed, since a model reads it. A node of an unknown type gives its content."""
    match node.type:
        case "heading":
            return f"{'#' * min(node.number('level'), 6)} {_content(node)}"
        case "codeBlock":
            return fenced("".join(child.text for child in node.content), re.sub(r"[^\w+#-]", "", node.attr("language")))
        case "rule":
            return "---"
        case "blockquote" | "panel":
            label = f"**{kind.capitalize()}**\n\n" if (kind := node.attr("panelType")) else ""
            return quoted(label + _content(node))
        case "expand" | "nestedExpand" if title := node.attr("title"):
            return f"**{title}**\n\n{_content(node)}"
        case "table":
            return table([list(_cells(row)) for row in node.content])
        case "media" | "mediaInline":
            return f"[attachment: {node.attr('alt', 'url') or 'unnamed'}]"
        case "inlineCard" | "blockCard" | "embedCard":
            data = node.attrs.get("data")
            return node.attr("url") or (str(data.get("url", "")) if isinstance(data, dict) else "")
        case "text":
            return code_span(node.text) if node.mark("code") else node.text
        case "hardBreak":
            return "  \n"
        case "mention":
            return "@" + (node.attr("text").removeprefix("@") or "someone")
        case "date":
            return _date(node.attr("timestamp"))
        case "placeholder":
            return ""
        case kind if kind in _LISTS:
            return "\n".join(_items(node))
    return _content(node) or node.attr("text", "shortName")


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))


def table(rows: list[list[str]]) -> str:
    """The first row is the header, since Markdown has no table without one."""
    if not (width := max(map(len, rows), default=0)):
        return ""
    cells = [[re.sub(r" *\n\s*", "<br>", cell.strip()).replace("|", r"\|") for cell in row] for row in rows]
    cells.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(row + [''] * (width - len(row)))} |" for row in cells)


def _cells(row: Node) -> Iterator[str]:
    for cell in row.content:
        yield _content(cell)
        yield from [""] * (min(cell.number("colspan"), 50) - 1)


def _content(node: Node, gap: str = "\n\n") -> str:
    if node.type in ("paragraph", "heading") or any(child.type in _INLINE for child in node.content):
        return _inline(node.content, ("link", *_SIGNS))
    return gap.join(text for child in node.content if (text := to_markdown(child)).strip())


def _inline(nodes: list[Node], kinds: tuple[str, ...]) -> str:
    """Neighbours that share a mark are wrapped together, and spaces stay outside it."""
    if not kinds:
        return "".join(map(to_markdown, nodes))
    pieces = []
    for mark, run in groupby(nodes, lambda node: node.mark(kinds[0])):
        text = _inline(list(run), kinds[1:])
        if mark and (core := text.strip()):
            href, sign = mark.attr("href"), _SIGNS.get(mark.type, "")
            text = text.replace(core, f"[{core}]({href})" if href and href != core else f"{sign}{core}{sign}", 1)
        pieces.append(text)
    return "".join(pieces)


def _items(node: Node) -> Iterator[str]:
    for number, item in enumerate(node.content, node.number("order")):
        bullet = f"{number}. " if node.type == "orderedList" else "- "
        if item.type in _LISTS:
            bullet, text = "  ", to_markdown(item)
        else:
            tight = sum(child.type == "paragraph" for child in item.content) < 2
            text = {"TODO": "[ ] ", "DONE": "[x] "}.get(item.attr("state"), "") + _content(
                item, "\n" if tight else "\n\n"
            )
        yield bullet + re.sub(r"\n(?=.)", "\n" + " " * len(bullet), text)


def _date(timestamp: str) -> str:
    try:
        # The editor writes milliseconds; the format's own example is in seconds.
        return f"{datetime.fromtimestamp(int(timestamp) / (1000 if len(timestamp) > 10 else 1), UTC):%Y-%m-%d}"
    except (ValueError, OverflowError, OSError):
        return timestamp


def from_markdown(markdown: str, footer: str) -> Node:
    """A document that ends in a rule and `footer`, as plain text."""
    blocks = _blocks(SyntaxTreeNode(parser().parse(markdown)))
    last = Node(type="paragraph", content=_text(footer, []))
    return Node(type="doc", version=1, content=[*blocks, Node(type="rule"), last])


def _blocks(parent: SyntaxTreeNode, nested: bool = False) -> list[Node]:
    """A list item or a quotation (`nested`) may hold only paragraphs, lists and code."""
    return [block for child in parent.children for block in _block(child, nested)]


def _block(source: SyntaxTreeNode, nested: bool) -> list[Node]:
    match source.type:
        case "heading" if not nested:
            return [Node(type="heading", attrs={"level": int(source.tag[1])}, content=_spans(source, []))]
        case "paragraph" | "heading" | "th" | "td":
            return [Node(type="paragraph", content=_spans(source, []))]
        case "fence" | "code_block":
            attrs = {"language": source.info.split()[0]} if source.info.strip() else {}
            return [Node(type="codeBlock", attrs=attrs, content=_text(source.content.rstrip("\n"), []))]
        case "bullet_list":
            return [Node(type="bulletList", content=[_holder("listItem", item) for item in source.children])]
        case "ordered_list":
            items = [_holder("listItem", item) for item in source.children]
            return [Node(type="orderedList", attrs={"order": source.attrs.get("start", 1)}, content=items)]
        case "blockquote" if not nested:
            return [_holder("blockquote", source)]
        case "hr" if not nested:
            return [Node(type="rule")]
        case "table" if not nested:
            return [Node(type="table", content=[_row(row) for section in source.children for row in section.children])]
    return _blocks(source, nested)


def _holder(kind: str, source: SyntaxTreeNode) -> Node:
    content = _blocks(source, nested=True)
    opening = [] if content and content[0].type not in _LISTS else [Node(type="paragraph")]
    return Node(type=kind, content=opening + content)


def _row(source: SyntaxTreeNode) -> Node:
    kinds = {"th": "tableHeader", "td": "tableCell"}
    return Node(type="tableRow", content=[Node(type=kinds[c.type], content=_block(c, True)) for c in source.children])


def _spans(parent: SyntaxTreeNode, marks: list[Node]) -> list[Node]:
    spans = []
    for source in parent.children:
        if source.type == "code_inline":
            # Code combines with no mark but a link.
            spans += _text(source.content, [Node(type="code"), *(mark for mark in marks if mark.type == "link")])
        elif source.type in ("softbreak", "hardbreak"):
            spans += _text(" ", marks) if source.type == "softbreak" else [Node(type="hardBreak")]
        elif source.children:
            href = source.attrs.get("href") or source.attrs.get("src")
            kind = "link" if href else _MARKS.get(source.type)
            new = kind and all(mark.type != kind for mark in marks)
            added = [Node(type=kind, attrs={"href": href} if href else {})] if kind and new else []
            spans += _spans(source, marks + added)
        elif source.token:
            spans += _text(source.content, marks)
    return spans


def _text(text: str, marks: list[Node]) -> list[Node]:
    """An empty text node makes the whole document invalid."""
    return [Node(type="text", text=text, marks=marks)] if text else []
