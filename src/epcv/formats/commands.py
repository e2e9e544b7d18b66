"""Finding the shell commands in a section of Markdown."""

import re
from collections.abc import Sequence
from itertools import groupby

from epcv.formats.markup.markdown import BULLET, Line, blocks, indent, whole_span

SCRIPT = "sh script"
"""The info string of a fenced block that is one command, however many lines it has."""
_SHELLS = ("", "sh", "bash", "zsh", "shell", "console", "shell-session", "shellscript")
# Code that follows one of these words is a command's output, or a step for a person.
_OUTPUT = re.compile(r"\b(?:outputs?|prints?|expect\w*|returns?|shows?|gives?|results?|see|manual\w*|hand)\b", re.I)


def commands_in(lines: Sequence[Line]) -> tuple[str, ...]:
    """Return each line of the shell blocks or, with none, each indented block and each code span that stands alone."""
    return tuple(_fenced_commands(lines) or _unfenced_commands(lines))


def _fenced_commands(lines: Sequence[Line]) -> list[str]:
    commands = []
    for info, body in blocks(lines):
        if info == SCRIPT and body:
            commands.append("\n".join(line.text for line in body))
        else:
            commands += shell_lines(info, body)
    return commands


def _unfenced_commands(lines: Sequence[Line]) -> list[str]:
    commands = []
    introduction = ""  # The last line of prose, which says what the code after it is.
    for paragraph in _paragraphs(lines):
        if _is_indented_block(paragraph):
            # Indented text under a list item is part of the item.
            if not BULLET.match(introduction) and not _OUTPUT.search(introduction):
                commands += shell_lines("", paragraph)
            continue
        for line in paragraph:
            bullet = BULLET.match(line.text)
            code = whole_span(bullet[2] if bullet else line.text)
            if not code:
                introduction = line.text
            elif bullet:
                commands.append(code)
                introduction = line.text
            elif _introduces_command(introduction, paragraph):
                commands.append(code.removeprefix("$ "))
    return commands


def _paragraphs(lines: Sequence[Line]) -> list[list[Line]]:
    runs = groupby(lines, lambda line: line.kind == "text" and bool(line.text.strip()))
    return [list(run) for is_text, run in runs if is_text]


def _is_indented_block(paragraph: list[Line]) -> bool:
    return all(indent(line.text) >= 4 for line in paragraph) and not BULLET.match(paragraph[0].text)


def _introduces_command(introduction: str, paragraph: list[Line]) -> bool:
    """Return whether a code span on a line of its own is a command, and not output or part of a wrapped sentence."""
    if _OUTPUT.search(introduction):
        return False
    return not introduction or introduction.rstrip("* ").endswith(":") or len(paragraph) == 1


def shell_lines(info: str, body: Sequence[Line]) -> list[str]:
    """Return the commands in a fenced block, without comments, prompts or the output shown after a prompt."""
    language = info.partition(" ")[0]
    if language not in _SHELLS:
        return []
    script = "\n".join(line.text.strip() for line in body)
    # A backslash at the end of a line continues the command.
    rows = re.sub(r"[ \t]*\\\n\s*", " ", script).split("\n")
    prompted = [row[2:].strip() for row in rows if row.startswith("$ ")]
    if prompted:
        return prompted
    return [row for row in rows if row and not row.startswith("#")]
