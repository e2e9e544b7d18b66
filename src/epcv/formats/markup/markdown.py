"""Markdown as lines with offsets: code blocks, headings, fields and lists.

Marking needs the exact place of a cell or box, and real plans bend CommonMark (blank lines in tables, fences that
never close), so a tree parser does not serve here.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from epcv.files import Edit

FENCE = re.compile(r"(\s*(?:(?:[-*+]|\d+[.)]) +)?)(`{3,}(?=[^`]*$)|~{3,})(.*)")
"""A line that may open a code block. Its groups are what comes before the fence, the fence, and the info string."""
BULLET = re.compile(r"(\s*)(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]?\](?:\s+|$))?(.*)")
"""A list item. Group 2 is its text, after any check box."""
RULE = re.compile(r"\s*([-*_])(?:\s*\1){2,}\s*$")
"""A horizontal rule."""
CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
"""Inline code. Group 2 is its content."""
_ODD_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f\u3000]")
_CODE_OR_ODD_SPACE = re.compile(f"{CODE_SPAN.pattern}|{_ODD_SPACE.pattern}")
_HEADING = re.compile(r"\s{0,3}(#{1,6})(?:\s+|(?=(?:task|phase)\s))(.*)", re.IGNORECASE)
_FIELD = re.compile(
    r"\s*(?:[-*+]\s+)?[*_]{0,2}([^\W\d_][\w ()-]{0,30}?)\s?(?:[*_]{1,2}\s*[:：]|[:：](?:[*_]{2})?)\s*(.*)"
)
_TITLE_LABEL = re.compile(
    r"^(?:implementation |technical )?(?:plan|tasks|progress(?: track\w+)?|specification)\s*[:—–-]\s*", re.IGNORECASE
)

_Kind = Literal["text", "fence", "code", "comment"]


class Line(NamedTuple):
    """One line of a document, without its line end."""

    start: int
    text: str
    kind: _Kind = "text"
    level: int = 0
    """The level of a heading, or 0 for any other line."""
    title: str = ""
    """The text of a heading."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def scan(text: str) -> list[Line]:
    """Split `text` into lines. A fence or comment that never closes is plain text, so that it hides nothing.

    Outside code, a no-break space or the like reads as a space. Every character keeps its offset.
    """
    rows = text.split("\n")
    kinds = _code_and_comments(rows)
    has_odd_spaces = _ODD_SPACE.search(text)
    lines = []
    start = 0
    for index, row in enumerate(rows):
        if has_odd_spaces and index not in kinds:
            row = _with_plain_spaces(row)
        if index in kinds:
            lines.append(Line(start, row, kinds[index]))
        elif "#" in row[:4] and (heading := _HEADING.match(row)):
            lines.append(Line(start, row, level=len(heading[1]), title=heading[2].strip()))
        else:
            lines.append(Line(start, row))
        start += len(row) + 1
    return lines


def _with_plain_spaces(row: str) -> str:
    return _CODE_OR_ODD_SPACE.sub(lambda match: match[0] if match[1] else " ", row)


def scan_unwrapped(text: str) -> list[Line]:
    """Do as `scan`, for a file that a chat model may have wrapped whole in a ```markdown block."""
    opening = re.match(r"\s*(`{3,})(?:markdown|md)[ \t]*\n", text)
    body, _, closing = text.rstrip().rpartition("\n")
    if not opening or closing.strip() != opening[1]:
        return scan(text)
    return [line._replace(start=line.start + opening.end()) for line in scan(body[opening.end() :])]


def _code_and_comments(rows: list[str]) -> dict[int, _Kind]:
    """Return the kind of each row, by index, that is part of a code block or a comment."""
    kinds: dict[int, _Kind] = {}
    # An opening that was not closed once will not be closed later, and searching again would take quadratic time.
    never_closed: set[str] = set()
    for index, row in enumerate(rows):
        if index in kinds:
            continue
        if "```" in row or "~~~" in row:
            end = _fence_end(rows, index, never_closed)
            if end is not None:
                kinds |= dict.fromkeys(range(index + 1, end), "code")
                kinds[index] = kinds[end] = "fence"
                continue
        if "<!--" in row:
            end = _comment_end(rows, index, never_closed)
            if end is not None:
                kinds |= dict.fromkeys(range(index, end + 1), "comment")
    return kinds


def _fence_end(rows: list[str], index: int, never_closed: set[str]) -> int | None:
    """Return the index of the row that closes the code block, if one opens at `index`."""
    opening = FENCE.match(rows[index])
    if not opening:
        return None
    depth = len(opening[1])
    fence = opening[2]
    shape = f"{depth}{fence}"
    if shape in never_closed:
        return None
    for later in range(index + 1, len(rows)):
        row = rows[later]
        is_bare_fence = fence in row and not row.strip().strip(fence[0])
        if is_bare_fence and indent(row) <= depth + 3:
            return later
    never_closed.add(shape)
    return None


def _comment_end(rows: list[str], index: int, never_closed: set[str]) -> int | None:
    """Return the index of the row that closes the comment, if one opens at `index`."""
    if "<!--" in never_closed or not rows[index].lstrip().startswith("<!--"):
        return None
    for later in range(index, len(rows)):
        if "-->" in rows[later]:
            return later
    never_closed.add("<!--")
    return None


def indent(row: str) -> int:
    """Return the width of a row's indentation, with a tab stop every four columns."""
    spaces = row[: len(row) - len(row.lstrip())]
    return len(spaces.expandtabs(4))


def joined(lines: Sequence[Line]) -> str:
    return "\n".join(line.text for line in lines).strip()


def words(text: str) -> str:
    """Return only the words of `text`, in lower case, to compare a heading or label however it is decorated."""
    return " ".join(re.findall(r"[^\W_]+|#", text.lower()))


def matching_lines(lines: Sequence[Line], pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield the index and match of each line, outside code blocks and comments, that begins with `pattern`."""
    for index, line in enumerate(lines):
        if line.kind == "text" and (match := pattern.match(line.text)):
            yield index, match


def section_end(lines: Sequence[Line], index: int) -> int:
    """Return the index after the last line of the section whose heading is at `index`."""
    level = lines[index].level
    for later in range(index + 1, len(lines)):
        if 0 < lines[later].level <= level:
            return later
    return len(lines)


def section_body(lines: Sequence[Line], index: int) -> list[Line]:
    """Return the lines under the heading at `index`."""
    return list(lines[index + 1 : section_end(lines, index)])


def sections(lines: Sequence[Line], pattern: str) -> list[Line]:
    """Return the lines under every heading whose `words` match."""
    found: list[Line] = []
    end = 0
    for index, line in enumerate(lines):
        if line.level and index >= end and re.fullmatch(pattern, words(line.title)):
            end = section_end(lines, index)
            found += lines[index + 1 : end]
    return found


def first_title(lines: Sequence[Line]) -> str:
    """Return the text of the first top-level heading."""
    return next((line.title for line in lines if line.level == 1), "")


def plan_title(lines: Sequence[Line]) -> str:
    """Return the `first_title`, without a label such as `Plan:`."""
    return _TITLE_LABEL.sub("", first_title(lines))


def field_of(line: Line) -> tuple[str, str]:
    """Return the label's `words` and the value of a line such as `**Type**: Feature`, or two empty strings."""
    if line.kind != "text" or line.level:
        return "", ""
    field = _FIELD.match(line.text)
    if not field:
        return "", ""
    return words(field[1]), field[2].strip()


def label_of(line: Line) -> str:
    """Return the label of `field_of`."""
    return field_of(line)[0]


def items(lines: Sequence[Line]) -> list[str]:
    """Return each outermost list item, with what is nested in it, as one line."""
    found: list[list[str]] = []
    item_indent = None  # Of the item that is being read, if any.
    follows_text = False
    for line in lines:
        text = line.text.strip()
        bullet = BULLET.match(line.text) if line.kind == "text" else None
        if line.level or line.kind == "comment" or RULE.match(line.text):
            item_indent = None
        elif bullet and (item_indent is None or indent(line.text) <= item_indent + 1):
            item_indent = indent(line.text)
            found.append([bullet[2].strip()])
        elif item_indent is not None and text:
            if not follows_text and indent(line.text) <= item_indent:
                item_indent = None
            elif bullet:
                found[-1].append(f"- {bullet[2].strip()}")
            else:
                found[-1].append(text)
        follows_text = bool(text)
    texts = (" ".join(parts).strip() for parts in found)
    return [text for text in texts if text]


def blocks(lines: Sequence[Line]) -> Iterator[tuple[str, list[Line]]]:
    """Yield each fenced block's info string, in lower case, and its content."""
    info = None  # Of the block that is open, if any.
    body: list[Line] = []
    for line in lines:
        if line.kind == "code":
            body.append(line)
        elif line.kind == "fence":
            if info is None:
                info = _info_string(line.text)
                body = []
            else:
                yield info, body
                info = None


def _info_string(row: str) -> str:
    fence = "```" if "```" in row else "~~~"
    return row.rpartition(fence)[2].strip().lower()


def whole_span(text: str) -> str:
    """Return the content of `text` if it is one code span and nothing else, or else the empty string."""
    text = text.strip()
    span = CODE_SPAN.match(text)
    if span and span.end() == len(text):
        return span[2].strip()
    return ""


def unescape(text: str) -> str:
    """Remove the backslashes that keep signs from being read as Markdown."""
    return re.sub(r"\\([\\`*\[\]<|~_&#.])", r"\1", text)


def code_span(text: str) -> str:
    """Put `text` in a code span that it cannot close."""
    if "`" not in text:
        return f"`{text}`"
    longest_run = max(map(len, re.findall("`+", text)))
    ticks = "`" * (longest_run + 1)
    return f"{ticks} {text} {ticks}"


def titled_list(title: str, texts: Sequence[str]) -> str:
    """Return a titled list as a paragraph to add to a text, or nothing if the list is empty."""
    if not texts:
        return ""
    return f"\n\n{title}:" + "".join(f"\n- {text}" for text in texts)


def replace_value(line: Line, old: str, new: str) -> Edit:
    """Return the edit that replaces the last `old` in a line."""
    start = line.start + line.text.rindex(old)
    return Edit(start, start + len(old), new)


def replace_group(line: Line, match: re.Match[str], group: int | str, new: str) -> Edit:
    """Return the edit that replaces one group of a match on the line's text."""
    return Edit(line.start + match.start(group), line.start + match.end(group), new)
