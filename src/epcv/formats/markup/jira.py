"""Converting Markdown to Jira's wiki markup."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_WRAPPERS = {"strong": "*", "em": "_", "s": "-"}
# Signs that always mean something, then those that do only at the edge of a word, then emoticons such as (x).
_SIGNS = re.compile(r"[{}\[\]|*^~!#]|(?<![^\W_])[-+_]|[-+_](?![^\W_])|\?(?=\?)|\((?=(?:[ynix/!?+*-]|on|off|\*\w)\))")


def to_jira(text: str) -> str:
    """Convert a Markdown document to wiki markup."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    tree = SyntaxTreeNode(parser.parse(text))
    return "\n\n".join(map(_block, tree.children)) + "\n"


def _escape(text: str) -> str:
    # Two backslashes are a line break, so one cannot be escaped with another.
    return _SIGNS.sub(r"\\\g<0>", text.replace("\\", "\0")).replace("\0", "&#92;")


def _block(node: "SyntaxTreeNode") -> str:
    match node.type:
        case "heading":
            return f"{node.tag}. {_inline(node)}"
        case "bullet_list" | "ordered_list":
            return "\n".join(_items(node, ""))
        case "fence" | "code_block":
            return _code_block(node.content)
        case "blockquote":
            return "{quote}\n" + "\n\n".join(map(_block, node.children)) + "\n{quote}"
        case "hr":
            return "----"
        case "table":
            return "\n".join(_row(row) for part in node.children for row in part.children)
    # A paragraph that begins with `h1.` or `bq.` would become a heading or a quotation.
    return re.sub(r"^(h[1-6]|bq)\.", r"\1&#46;", _inline(node))


def _code_block(content: str) -> str:
    """Put `content` in a macro that it cannot close."""
    macro = "code" if "{noformat" in content else "noformat"
    body = content.rstrip().replace("{" + macro, "{ " + macro)
    tag = "{" + macro + "}"
    return f"{tag}\n{body}\n{tag}"


def _row(row: "SyntaxTreeNode") -> str:
    bar = "||" if row.children[0].type == "th" else "|"
    return bar + "".join(f"{_inline(cell) or ' '}{bar}" for cell in row.children)


def _items(node: "SyntaxTreeNode", outer: str) -> Iterator[str]:
    """Yield the items of a list, and of the lists in it. `outer` is the marker of the list that it is nested in."""
    marker = outer + ("*" if node.type == "bullet_list" else "#")
    for item in node.children:
        yield f"{marker} " + "\n".join(_block(child) for child in item.children if not child.type.endswith("_list"))
        for child in item.children:
            if child.type.endswith("_list"):
                yield from _items(child, marker)


def _inline(node: "SyntaxTreeNode") -> str:
    inner = "".join(map(_inline, node.children))
    match node.type:
        case "text":
            return _escape(node.content)
        case "code_inline":
            return "{{" + _escape(node.content.strip()) + "}}"
        case "softbreak":
            return " "
        case "hardbreak":
            return " \\\\ "
        case "link" | "image":
            return f"[{inner}|{node.attrs.get('href') or node.attrs.get('src')}]"
    sign = _WRAPPERS.get(node.type, "")
    return f"{sign}{inner}{sign}"
