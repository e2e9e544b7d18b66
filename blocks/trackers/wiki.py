"""Jira Data Center's wiki markup, to and from Markdown."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

from epcv.blocks.trackers.adf import quoted, table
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
_HELD = "\ue000"


def to_markdown(markup: str) -> str:
    markup = markup.replace("\r\n", "\n").replace(_HELD, "")
    blocks, position = [], 0
    for macro in _MACRO.finditer(markup):
        blocks += [*_read_lines(markup[position : macro.start()]), _read_macro(*macro.groups(""))]
        position = macro.end()
    return "\n\n".join(block for block in (*blocks, *_read_lines(markup[position:])) if block.strip())


def _read_macro(name: str, options: str, body: str) -> str:
    named = {key: value for key, _, value in (option.partition("=") for option in options.split("|"))}
    title = f"**{named['title']}**\n\n" if named.get("title") else ""
    if name in ("quote", "panel"):
        return quoted(title + to_markdown(body))
    language = named.get("language") or next((key for key, value in named.items() if not value), "")
    return title + fenced(body.strip("\n"), re.sub(r"[^\w+#-]", "", language))


def _kind(line: str) -> str:
    if _ITEM.fullmatch(line):
        return "list"
    if re.match(r"\s*(h[1-6]\.\s|bq\.\s|-{4,}\s*$)", line):
        return "single"
    return "table" if line.lstrip().startswith("|") else "text" if line.strip() else "blank"


def _read_lines(markup: str) -> Iterator[str]:
    lines: list[tuple[str, str]] = []
    for line in markup.split("\n"):
        kind, (above_kind, above) = _kind(line), lines[-1] if lines else ("", "")
        # A list item runs on until a blank line, and a table's row until its closing bar.
        if kind == "text" and (above_kind == "list" or (above_kind == "table" and not above.endswith("|"))):
            lines[-1] = above_kind, f"{above}\n{line.strip()}"
        else:
            lines.append((kind, line.strip()))
    for kind, group in groupby(lines, lambda entry: entry[0]):
        run = [line for _, line in group]
        if kind == "list":
            yield "\n".join(_read_items(run))
        elif kind == "table":
            yield table([[_read_inline(cell) for cell in _CELL.findall(row)] for row in run])
        elif kind == "text":
            yield "  \n".join(map(_read_inline, run))
        elif kind == "single":
            yield from map(_read_single, run)


def _read_single(line: str) -> str:
    """A rule, a one-line quotation or a heading."""
    if line.startswith("-"):
        return "---"
    text = _read_inline(line[3:].strip())
    return quoted(text) if line.startswith("bq") else f"{'#' * int(line[1])} {text}"


def _read_items(lines: list[str]) -> Iterator[str]:
    counts: dict[str, int] = {}
    for line in lines:
        signs, _, text = line.partition(" ")
        counts = {outer: count for outer, count in counts.items() if signs.startswith(outer)}
        counts[signs] = counts.get(signs, 0) + 1
        *outer, bullet = (
            f"{counts.get(signs[:end], 1)}. " if sign == "#" else "- " for end, sign in enumerate(signs, 1)
        )
        indent = " " * len("".join(outer))
        yield indent + bullet + _read_inline(text.strip()).replace("\n", "\n" + indent + " " * len(bullet))


def _read_inline(text: str) -> str:
    """What must stay as it is, such as code and addresses, is set aside while the text effects are read."""
    held: list[str] = []

    def hold(match: re.Match[str]) -> str:
        held.append(_read_literal(match))
        return f"{_HELD}{len(held) - 1}{_HELD}"

    text = re.sub(r"\{(?:color|anchor)(?::[^}]*)?\}", "", _LITERAL.sub(hold, text))
    for sign, markdown in _EFFECTS.items():
        bare = re.escape(sign)
        edge = rf"[^\s{bare}]"
        between_words = rf"(?<![^\W_])(?<!{bare}){bare}({edge}(?:[^{bare}]*{edge})?){bare}(?![^\W_]|{bare})"
        within_a_word = rf"\{{{bare}\}}(.{{1,2000}}?)\{{{bare}\}}"
        text = re.sub(f"{within_a_word}|{between_words}", rf"{markdown}\1\2{markdown}", text)
    return re.sub(rf"{_HELD}(\d+){_HELD}", lambda match: held[int(match[1])], text)


def _read_literal(match: re.Match[str]) -> str:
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
    return "  \n" if match["newline"] else f"@{match['user']}" if match["user"] else match["sign"] or match[0]


def from_markdown(markdown: str, footer: str) -> str:
    """Markup that ends in a rule and `footer`, as plain text."""
    return f"{to_jira(markdown)}\n----\n\n{to_jira(inline(footer, len(footer)))}".strip()
