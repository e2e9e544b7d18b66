"""Jira Data Center's wiki markup, to and from Markdown."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

from epcv.blocks.trackers.adf import quoted, table, titled
from epcv.formats.markup.jira import to_jira
from epcv.formats.markup.markdown import code_span
from epcv.text import fenced, inline

_MACRO = re.compile(r"(?<![\\{])\{(code|noformat|quote|panel)(?::([^}\n]*))?\}(.*?)(?:\{\1\}|\Z)", re.DOTALL)
_ITEM = re.compile(r"\s*([*#]+|-) +(.*)")
_CELL = re.compile(r"(?:\\.|\[[^\]\[\n]*\]|\{\{[^\n{}]*\}\}|![^\s!|]+\|[^!|\n]*!|[^|])+", re.DOTALL)
_LITERAL = re.compile(
    r"""\{\{(?P<code>[^\n]{1,2000}?)\}\}(?!\})
      | (?P<newline>\\\\(?=\s|$)|(?<=\s)\\\\)
      | \\(?P<sign>[-*_+^~?!#|{}\[\](])
      | (?P<entity>&\#?\w+;)
      | \[~(?P<user>[^\]\[\n]+)\]
      | \[\^(?P<file>[^\]\[\n]+)\]
      | !(?P<image>[^\s!|][^!|\n]{0,300}\.(?i:png|jpe?g|gif|svg|webp|bmp))(?:\|[^!\n]*)?!
      | \[(?:(?P<label>[^\]\[|\n]*)\|)?(?P<href>(?:https?|mailto|ftp):[^\]\[|\s]+)(?:\|[^\]\[\n]*)?\]
      | https?://[^\s|\]]*[^\s|\]*_.,)]""",
    re.VERBOSE,
)
_EFFECTS = {"*": "**", "_": "*", "-": "~~", "+": ""}
_PLACEHOLDER = "\ue000"


def to_markdown(markup: str) -> str:
    """Convert wiki markup to Markdown."""
    markup = markup.replace("\r\n", "\n").replace(_PLACEHOLDER, "")
    blocks: list[str] = []
    position = 0
    for macro in _MACRO.finditer(markup):
        blocks += _read_lines(markup[position : macro.start()])
        blocks.append(_read_macro(*macro.groups("")))
        position = macro.end()
    blocks += _read_lines(markup[position:])
    return "\n\n".join(block for block in blocks if block.strip())


def _read_macro(name: str, options: str, body: str) -> str:
    """Convert a macro such as `{code:java|title=Example}…{code}`."""
    named = {}
    for option in options.split("|"):
        key, _, value = option.partition("=")
        named[key] = value
    title = named.get("title", "")
    if name in ("quote", "panel"):
        return quoted(titled(title, to_markdown(body)))
    # The language may also stand alone, as an option without a value.
    language = named.get("language") or next((key for key, value in named.items() if not value), "")
    return titled(title, fenced(body.strip("\n"), re.sub(r"[^\w+#-]", "", language)))


def _kind(line: str) -> str:
    """Return the kind of block that a line belongs to. A `single` is a block of one line."""
    if _ITEM.fullmatch(line):
        return "list"
    if re.match(r"\s*(h[1-6]\.\s|bq\.\s|-{4,}\s*$)", line):
        return "single"
    if line.lstrip().startswith("|"):
        return "table"
    if line.strip():
        return "text"
    return "blank"


def _logical_lines(markup: str) -> list[tuple[str, str]]:
    """Return the kind and text of each line, with continuation lines joined to the line above."""
    lines: list[tuple[str, str]] = []
    for line in markup.split("\n"):
        kind = _kind(line)
        if kind == "text" and lines and _continues(*lines[-1]):
            above_kind, above = lines.pop()
            lines.append((above_kind, f"{above}\n{line.strip()}"))
        else:
            lines.append((kind, line.strip()))
    return lines


def _continues(kind: str, line: str) -> bool:
    """Return whether a line runs on. A list item does so until a blank line, and a row until its closing bar."""
    return kind == "list" or (kind == "table" and not line.endswith("|"))


def _read_lines(markup: str) -> Iterator[str]:
    """Yield the Markdown blocks of markup that has no macros."""
    for kind, group in groupby(_logical_lines(markup), lambda entry: entry[0]):
        lines = [line for _, line in group]
        if kind == "list":
            yield "\n".join(_read_items(lines))
        elif kind == "table":
            yield table([[_read_inline(cell) for cell in _CELL.findall(row)] for row in lines])
        elif kind == "text":
            yield "  \n".join(map(_read_inline, lines))
        elif kind == "single":
            yield from map(_read_single, lines)


def _read_single(line: str) -> str:
    """Convert a rule, a one-line quotation or a heading."""
    if line.startswith("-"):
        return "---"
    text = _read_inline(line[3:].strip())
    if line.startswith("bq"):
        return quoted(text)
    level = int(line[1])
    return f"{'#' * level} {text}"


def _read_items(lines: list[str]) -> Iterator[str]:
    """Convert list items. Their signs give the nesting: `#*` is a bullet inside a numbered item."""
    counts: dict[str, int] = {}
    for line in lines:
        signs, _, text = line.partition(" ")
        counts = {outer: count for outer, count in counts.items() if signs.startswith(outer)}
        counts[signs] = counts.get(signs, 0) + 1
        bullets = [_bullet(signs[: depth + 1], counts) for depth in range(len(signs))]
        width = len("".join(bullets))
        text = _read_inline(text.strip()).replace("\n", "\n" + " " * width)
        yield bullets[-1].rjust(width) + text


def _bullet(signs: str, counts: dict[str, int]) -> str:
    if signs.endswith("#"):
        return f"{counts.get(signs, 1)}. "
    return "- "


def _read_inline(text: str) -> str:
    """Convert the text within a block.

    What must stay as it is, such as code and addresses, is set aside while the text effects are converted.
    """
    held: list[str] = []

    def hold(match: re.Match[str]) -> str:
        held.append(_read_literal(match))
        return f"{_PLACEHOLDER}{len(held) - 1}{_PLACEHOLDER}"

    text = re.sub(r"\{(?:color|anchor)(?::[^}]*)?\}", "", _LITERAL.sub(hold, text))
    for sign, markdown in _EFFECTS.items():
        bare = re.escape(sign)
        edge = rf"[^\s{bare}]"
        between_words = rf"(?<![^\W_])(?<!{bare}){bare}({edge}(?:[^{bare}]*{edge})?){bare}(?![^\W_]|{bare})"
        within_a_word = rf"\{{{bare}\}}(.{{1,2000}}?)\{{{bare}\}}"
        text = re.sub(f"{within_a_word}|{between_words}", rf"{markdown}\1\2{markdown}", text)
    return re.sub(rf"{_PLACEHOLDER}(\d+){_PLACEHOLDER}", lambda match: held[int(match[1])], text)


def _read_literal(match: re.Match[str]) -> str:
    """Convert one match of `_LITERAL`."""
    if code := match["code"]:
        # The visual editor pads code with empty braces.
        code = code.removeprefix("{}").removesuffix("{}")
        return code_span(html.unescape(re.sub(r"\\([-*_+^~?!#|{}\[\](])", r"\1", code)))
    if href := match["href"]:
        return f"[{_read_inline(match['label'])}]({href})" if match["label"] else href
    if name := match["file"] or match["image"]:
        return f"[attachment: {name}]"
    if match["entity"]:
        return html.unescape(match[0])
    if match["newline"]:
        return "  \n"
    if match["user"]:
        return f"@{match['user']}"
    return match["sign"] or match[0]


def from_markdown(markdown: str, footer: str) -> str:
    """Convert Markdown to markup that ends in a rule and `footer`, as plain text."""
    return f"{to_jira(markdown)}\n----\n\n{to_jira(inline(footer, len(footer)))}".strip()
