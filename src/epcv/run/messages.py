"""Commit messages."""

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
    where = "commit.template in epcv.toml"
    try:
        named = [name for _, name, _, _ in string.Formatter().parse(template) if name is not None]
        if unknown := [name for name in named if name not in FIELDS]:
            raise ConfigError(f"{where} has no field {{{unknown[0]}}}. The fields are: {', '.join(FIELDS)}.")
        if not template.format(**dict.fromkeys(FIELDS, "x")).strip():
            raise ConfigError(f"{where} is empty.")
    except (ValueError, LookupError) as error:
        raise ConfigError(f"{where} cannot be read: {error}. Write a literal brace twice.") from error


def compose(template: str, state: State, *, kind: str, title: str, body: str = "", task: str = "") -> str:
    title = one_line(title, 72).rstrip(".")
    # "Add a flag" reads as "add a flag" after the type, but "HTTP" stays as it is.
    subject = title[:1].lower() + title[1:] if title[1:2].islower() else title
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
    lines = [f"{CHANGE_TRAILER}: {change}", *(f"{TASK_TRAILER}: {task}" for task in tasks)]
    return [*lines, f"{RUN_TRAILER}: {run}"] if tasks else lines


def with_trailers(message: str, ours: Sequence[str]) -> str:
    """`message`, ending in a block that holds our trailers once each, whatever a hook has added or dropped."""
    lines = [line for line in message.strip().splitlines() if line not in ours]
    text = "\n".join(lines).strip()
    head, _, last = text.rpartition("\n\n")
    others_too = head and all(re.match(r"[\w-]+: ", line) for line in last.splitlines())
    return text + ("\n" if others_too else "\n\n") + "\n".join(ours) + "\n"
