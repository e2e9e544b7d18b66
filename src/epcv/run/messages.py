"""Commit messages: the user's template, and the trailers by which epcv knows its own commits."""

import re
import string
import textwrap
from collections.abc import Sequence

from epcv.change.history import CHANGE_TRAILER, RUN_TRAILER, TASK_TRAILER
from epcv.change.state import State
from epcv.errors import ConfigError
from epcv.text import one_line

FIELDS = ("type", "subject", "title", "body", "key", "change", "task")
_OUR_TRAILER = re.compile(r"^(?=Epcv-\w+ *:)", re.IGNORECASE | re.MULTILINE)


def check_template(template: str) -> None:
    """Raise ConfigError if no commit message could be made from the template."""
    where = "commit.template in epcv.toml"
    try:
        named = [name for _, name, _, _ in string.Formatter().parse(template) if name is not None]
        unknown = [name for name in named if name not in FIELDS]
        if unknown:
            raise ConfigError(f"{where} has no field {{{unknown[0]}}}. The fields are: {', '.join(FIELDS)}.")
        if not template.format(**dict.fromkeys(FIELDS, "x")).strip():
            raise ConfigError(f"{where} is empty.")
    except (ValueError, LookupError) as error:
        raise ConfigError(f"{where} cannot be read: {error}. Write a literal brace twice.") from error


def compose(template: str, state: State, *, kind: str, title: str, body: str = "", task: str = "") -> str:
    """Fill in the template. A line that would read as one of our trailers is quoted, so no model can forge one."""
    title = one_line(title, 72).rstrip(".")
    # "Add a flag" reads as "add a flag" after the type, but "HTTP" stays as it is.
    subject = title
    if title[1:2].islower():
        subject = title[0].lower() + title[1:]
    text = template.format(
        type=kind,
        subject=subject,
        title=title,
        body=textwrap.fill(one_line(body, 1000), 72, break_long_words=False, break_on_hyphens=False),
        key=state.key,
        change=state.change,
        task=task,
    )
    return re.sub(r"\n{3,}", "\n\n", _OUR_TRAILER.sub("> ", text)).strip()


def trailers(change: str, tasks: Sequence[str] = (), run: int = 0) -> list[str]:
    """Return the trailer lines for a commit of this change, and of these tasks if it holds any."""
    lines = [f"{CHANGE_TRAILER}: {change}"]
    if tasks:
        lines += [f"{TASK_TRAILER}: {task}" for task in tasks]
        lines.append(f"{RUN_TRAILER}: {run}")
    return lines


def with_trailers(message: str, ours: Sequence[str]) -> str:
    """Return the message with our trailers at its end, once each, whatever a hook has added or dropped."""
    lines = [line for line in message.strip().splitlines() if line not in ours]
    text = "\n".join(lines).strip()
    block = "\n".join(ours)
    if _ends_in_trailers(text):
        return f"{text}\n{block}\n"  # git reads trailers only from the last paragraph, so ours must join the others.
    return f"{text}\n\n{block}\n"


def _ends_in_trailers(text: str) -> bool:
    before, _, last_paragraph = text.rpartition("\n\n")
    return bool(before) and all(re.match(r"[\w-]+: ", line) for line in last_paragraph.splitlines())
