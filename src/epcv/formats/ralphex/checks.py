"""The commands under a ralphex plan's `## Validation Commands`."""

import re

from epcv.formats.commands import shell_lines
from epcv.formats.markup import markdown
from epcv.formats.markup.markdown import BULLET, CODE_SPAN, Line

_MUST_PASS = re.compile(
    r"(?:(?:must|should|has to|needs to) (?:\w+ )?)?"
    r"(?:pass(?:es)?|succeeds?|exits? (?:with )?0|(?:be|is) (?:green|clean))\b",
    re.IGNORECASE,
)
# What a remark says of the command itself sets no condition on running it.
_DESCRIPTION = re.compile(
    r"\b(?:fails?|errors?|exits? \S+) (?:only )?if\b[^;]*|\b(?:tests?|checks?|lint|packages?|files|code) only\b"
    r"|\b(?:runs|wraps|uses|calls|includes|covers) (?:only\b|`[^`]*`(?:(?:,| and) `[^`]*`)*)",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"`|\b(?:manual\w*|browser|visual\w*|optional\w*|if|only|open)\b", re.IGNORECASE)
# A line that later lines depend on, so the block must run as one script.
_STATEFUL = re.compile(r"(?:cd|export|source|set|pushd|if|for|while|case|\.)\s|\w+=\S*$|.*<<")
_LEAVES_REPOSITORY = re.compile(r"\b(?:cd|pushd)\s+[\"']?(?:[~/]|\$\{?HOME|[A-Za-z]:)")
_BETWEEN_SPANS = re.compile(r"^(?:,|,? ?and|, ?then)\s+(?=`)")


def checks_in(lines: list[Line]) -> tuple[str, ...]:
    """Return the commands in list items that open with a code span, and then those in shell blocks."""
    commands = []
    for _, bullet in markdown.matching_lines(lines, BULLET):
        commands += _in_item(bullet[2])
    for info, body in markdown.blocks(lines):
        rows = shell_lines(info, body)
        if len(rows) > 1 and any(map(_STATEFUL.match, rows)):
            commands.append("\n".join(["set -e", *rows]))
        else:
            commands += rows
    # A command that leaves the repository would test other code.
    return tuple(command for command in commands if not _LEAVES_REPOSITORY.search(command))


def _in_item(item: str) -> list[str]:
    """Return the code spans that open an item, unless the remark after them makes them prose, or a person's step."""
    spans = []
    remark = item
    while span := CODE_SPAN.match(remark):
        spans.append(span[2].strip())
        remark = _BETWEEN_SPANS.sub("", remark[span.end() :].strip())
    if _CONDITION.search(_DESCRIPTION.sub("", remark)):
        return []
    if re.match(r"[.;,]?$|[-—–:(#]", remark):
        return spans
    # "`test_sum` must pass" names a test, not a command.
    are_commands = all(re.match(r"\S+ |\./|[a-z][a-z-]*$", text) for text in spans)
    if are_commands and _MUST_PASS.match(remark):
        return spans
    return []
