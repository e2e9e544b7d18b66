"""Printing. Whatever is given here is text, never markup."""

import json
import sys
from functools import cache
from typing import TYPE_CHECKING, Any

from epcv.text import plain

if TYPE_CHECKING:
    from rich.console import Console


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def is_terminal() -> bool:
    """Whether a person can both see and answer."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def say(text: str) -> None:
    print(plain(text), flush=True)


def warn(text: str) -> None:
    line = plain(text)
    print(f"\x1b[33m{line}\x1b[0m" if sys.stderr.isatty() and not console().no_color else line, file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def show_markdown(text: str) -> None:
    """Rendered in a terminal; as it is in a pipe."""
    if not sys.stdout.isatty():
        return say(text)
    from rich.markdown import Markdown

    return console().print(Markdown(plain(text), hyperlinks=False))
