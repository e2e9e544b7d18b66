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

_MARKDOWN_OF_MARK = {"strong": "**", "em": "*", "strike": "~~"}
_MARK_OF_MARKDOWN = {"strong": "strong", "em": "em", "s": "strike"}
_INLINE = {"text", "hardBreak", "mention", "emoji", "date", "status", "inlineCard", "mediaInline", "placeholder"}
_LISTS = {"bulletList", "orderedList", "taskList", "decisionList"}
_CHECKBOXES = {"TODO": "[ ] ", "DONE": "[x] "}


class Node(Shape):
    """A node or a mark."""

    type: str
    version: int | None = None
    text: str = ""
    attrs: dict[str, Any] = Field(default={})
    marks: list["Node"] = Field(default=[])
    content: list["Node"] = Field(default=[])

    def attr(self, *names: str) -> str:
        """Return the first of these attributes that has a value."""
        for name in names:
            if self.attrs.get(name):
                return str(self.attrs[name])
        return ""

    def number(self, name: str) -> int:
        """Return a numeric attribute, or 1 if it is missing or malformed."""
        value = self.attr(name)
        return int(value) if value.isdecimal() else 1

    def mark(self, kind: str) -> "Node | None":
        """Return this node's mark of the given type, if it has one."""
        return next((mark for mark in self.marks if mark.type == kind), None)


def parse(value: object) -> Node | None:
    """Parse a field's value, or return None if it is not a document."""
    try:
        return Node.model_validate(value)
    except ValidationError:
        return None


def to_markdown(node: Node) -> str:
    """Render a node as Markdown.

    Text is kept as it was typed, since a model reads it. A node of an unknown type gives its content.
    """
    match node.type:
        case "heading":
            return f"{'#' * min(node.number('level'), 6)} {_content(node)}"
        case "codeBlock":
            language = re.sub(r"[^\w+#-]", "", node.attr("language"))
            return fenced("".join(child.text for child in node.content), language)
        case "rule":
            return "---"
        case "blockquote" | "panel":
            return quoted(titled(node.attr("panelType").capitalize(), _content(node)))
        case "expand" | "nestedExpand" if node.attr("title"):
            return titled(node.attr("title"), _content(node))
        case "table":
            return table([list(_cells(row)) for row in node.content])
        case "media" | "mediaInline":
            return f"[attachment: {node.attr('alt', 'url') or 'unnamed'}]"
        case "inlineCard" | "blockCard" | "embedCard":
            return _card_url(node)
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


def _card_url(card: Node) -> str:
    if url := card.attr("url"):
        return url
    data = card.attrs.get("data")
    if isinstance(data, dict):
        return str(data.get("url", ""))
    return ""


def titled(title: str, text: str) -> str:
    """Put a title in bold above the text, if there is a title."""
    if not title:
        return text
    return f"**{title}**\n\n{text}"


def quoted(text: str) -> str:
    """Render text as a Markdown quotation."""
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))


def table(rows: list[list[str]]) -> str:
    """Render a Markdown table. The first row is the header, since Markdown has no table without one."""
    width = max(map(len, rows), default=0)
    if not width:
        return ""
    lines = []
    for row in [rows[0], ["---"] * width, *rows[1:]]:
        cells = [re.sub(r" *\n\s*", "<br>", cell.strip()).replace("|", r"\|") for cell in row]
        padding = [""] * (width - len(row))
        lines.append(f"| {' | '.join(cells + padding)} |")
    return "\n".join(lines)


def _cells(row: Node) -> Iterator[str]:
    """Yield a row's cells, with empty ones after a cell that spans several columns."""
    for cell in row.content:
        yield _content(cell)
        yield from [""] * (min(cell.number("colspan"), 50) - 1)


def _content(node: Node, gap: str = "\n\n") -> str:
    """Render a node's children, with `gap` between those that are blocks."""
    if node.type in ("paragraph", "heading") or any(child.type in _INLINE for child in node.content):
        return _inline(node.content, ("link", *_MARKDOWN_OF_MARK))
    blocks = [to_markdown(child) for child in node.content]
    return gap.join(block for block in blocks if block.strip())


def _inline(nodes: list[Node], kinds: tuple[str, ...]) -> str:
    """Render inline nodes with these kinds of mark, outermost first. Neighbours that share a mark are wrapped once."""
    if not kinds:
        return "".join(map(to_markdown, nodes))
    pieces = []
    for mark, neighbours in groupby(nodes, lambda node: node.mark(kinds[0])):
        text = _inline(list(neighbours), kinds[1:])
        if mark:
            text = _marked(text, mark)
        pieces.append(text)
    return "".join(pieces)


def _marked(text: str, mark: Node) -> str:
    """Wrap text in a link or in emphasis. Spaces at its ends stay outside."""
    core = text.strip()
    if not core:
        return text
    href = mark.attr("href")
    if href and href != core:
        return text.replace(core, f"[{core}]({href})", 1)
    sign = _MARKDOWN_OF_MARK.get(mark.type, "")
    return text.replace(core, f"{sign}{core}{sign}", 1)


def _items(node: Node) -> Iterator[str]:
    """Yield the items of a list, each with its bullet."""
    for number, item in enumerate(node.content, node.number("order")):
        if item.type in _LISTS:
            yield _bulleted("  ", to_markdown(item))
        elif node.type == "orderedList":
            yield _bulleted(f"{number}. ", _item_text(item))
        else:
            yield _bulleted("- ", _item_text(item))


def _item_text(item: Node) -> str:
    checkbox = _CHECKBOXES.get(item.attr("state"), "")
    paragraphs = sum(child.type == "paragraph" for child in item.content)
    gap = "\n" if paragraphs < 2 else "\n\n"
    return checkbox + _content(item, gap)


def _bulleted(bullet: str, text: str) -> str:
    """Put a bullet before the text, and indent its other lines to match."""
    return bullet + re.sub(r"\n(?=.)", "\n" + " " * len(bullet), text)


def _date(timestamp: str) -> str:
    # The editor writes milliseconds; the format's own example is in seconds.
    units = 1000 if len(timestamp) > 10 else 1
    try:
        return f"{datetime.fromtimestamp(int(timestamp) / units, UTC):%Y-%m-%d}"
    except (ValueError, OverflowError, OSError):
        return timestamp


def from_markdown(markdown: str, footer: str) -> Node:
    """Convert Markdown to a document that ends in a rule and `footer`, as plain text."""
    blocks = _blocks(SyntaxTreeNode(parser().parse(markdown)))
    last = Node(type="paragraph", content=_text(footer, []))
    return Node(type="doc", version=1, content=[*blocks, Node(type="rule"), last])


def _blocks(parent: SyntaxTreeNode, nested: bool = False) -> list[Node]:
    """Convert the blocks in `parent`.

    A list item or a quotation (`nested`) may hold only paragraphs, lists and code.
    """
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
            return [Node(type="bulletList", content=[_container("listItem", item) for item in source.children])]
        case "ordered_list":
            items = [_container("listItem", item) for item in source.children]
            return [Node(type="orderedList", attrs={"order": source.attrs.get("start", 1)}, content=items)]
        case "blockquote" if not nested:
            return [_container("blockquote", source)]
        case "hr" if not nested:
            return [Node(type="rule")]
        case "table" if not nested:
            return [Node(type="table", content=[_row(row) for section in source.children for row in section.children])]
    return _blocks(source, nested)


def _container(kind: str, source: SyntaxTreeNode) -> Node:
    """Convert a list item or a quotation, which may neither be empty nor begin with a list."""
    content = _blocks(source, nested=True)
    if not content or content[0].type in _LISTS:
        content.insert(0, Node(type="paragraph"))
    return Node(type=kind, content=content)


def _row(source: SyntaxTreeNode) -> Node:
    kinds = {"th": "tableHeader", "td": "tableCell"}
    cells = [Node(type=kinds[cell.type], content=_block(cell, nested=True)) for cell in source.children]
    return Node(type="tableRow", content=cells)


def _spans(parent: SyntaxTreeNode, marks: list[Node]) -> list[Node]:
    """Convert the inline content of `parent` to a flat list of nodes, each with the marks that apply to it."""
    spans = []
    for source in parent.children:
        if source.type == "code_inline":
            # Code combines with no mark but a link.
            links = [mark for mark in marks if mark.type == "link"]
            spans += _text(source.content, [Node(type="code"), *links])
        elif source.type == "softbreak":
            spans += _text(" ", marks)
        elif source.type == "hardbreak":
            spans.append(Node(type="hardBreak"))
        elif source.children:
            spans += _spans(source, _marks_inside(source, marks))
        elif source.token:
            spans += _text(source.content, marks)
    return spans


def _marks_inside(source: SyntaxTreeNode, marks: list[Node]) -> list[Node]:
    """Return `marks` with the mark that `source` stands for, unless one of its type is there already."""
    if href := source.attrs.get("href") or source.attrs.get("src"):
        added = Node(type="link", attrs={"href": href})
    elif source.type in _MARK_OF_MARKDOWN:
        added = Node(type=_MARK_OF_MARKDOWN[source.type])
    else:
        return marks
    if any(mark.type == added.type for mark in marks):
        return marks
    return [*marks, added]


def _text(text: str, marks: list[Node]) -> list[Node]:
    """Return a text node, or none for empty text, which would make the whole document invalid."""
    if not text:
        return []
    return [Node(type="text", text=text, marks=marks)]
