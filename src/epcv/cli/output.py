"""Printing. Whatever is given here is text, never markup."""

import json
import sys
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from epcv.text import plain, visible

if TYPE_CHECKING:
    from rich.console import Console

COLOURS = {"done": "green", "running": "cyan", "failed": "red", "blocked": "yellow", "rejected": "red"}


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def is_terminal() -> bool:
    """Return whether a person can both see the output and answer."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def say(text: str) -> None:
    """Print to standard output, without control characters."""
    print(plain(text), flush=True)


def warn(text: str) -> None:
    """Print to standard error, in yellow if that is a terminal."""
    line = plain(text)
    if sys.stderr.isatty() and not console().no_color:
        line = f"\x1b[33m{line}\x1b[0m"
    print(line, file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def show_markdown(text: str) -> None:
    """Render Markdown in a terminal, or print it as it is in a pipe."""
    if not sys.stdout.isatty():
        say(text)
        return
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    # rich drops whatever looks like HTML, and a person must see all that they approve: `<name>` and comments too.
    parser = MarkdownIt("commonmark", {"html": False})
    parser.enable(["table", "strikethrough"])
    parser.disable(["image", "reference"])
    markdown = Markdown("", hyperlinks=False)
    markdown.parsed = parser.parse(plain(text))
    for token in markdown.parsed:
        for inner in token.children or ():
            # In text about code, underscores are names such as __init__.py far more often than emphasis.
            if inner.type.startswith(("em_", "strong_")) and inner.markup.startswith("_"):
                inner.type = "text"
                inner.content = inner.markup
    console().print(markdown)


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Draw a table in a terminal, or print aligned columns in a pipe."""
    if not sys.stdout.isatty():
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        for row in (header, *rows):
            say("  ".join(map(str.ljust, row, widths)).rstrip())
        return
    from rich.box import SIMPLE_HEAD
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column in table.columns:
        column.overflow = "fold"  # A name or a hash that is cut short cannot be copied.
    for row in rows:
        table.add_row(*(Text(plain(cell), COLOURS.get(cell, "")) for cell in row))
    console().print(table)


def show_diff(patch: str) -> None:
    """Print a patch to a terminal, in colour, with its control characters spelled out."""
    from pygments import highlight
    from pygments.formatters import TerminalFormatter
    from pygments.lexers import DiffLexer

    text = visible(patch.replace("\r\n", "\n"))
    if not console().no_color:
        text = highlight(text, DiffLexer(), TerminalFormatter())
    print(text, end="")
