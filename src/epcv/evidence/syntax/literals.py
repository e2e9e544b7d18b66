"""The values of strings and numbers, in a form that is the same however they are written."""

import contextlib
import re
from dataclasses import dataclass, field

from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.source import Node, Source, Span

_QUOTED = re.compile(r"""(?s)[a-zA-Z]{0,2}#*("{3}|'{3}|["'`/])(.*)\1#*[a-z]*""")
_NUMBER_SUFFIX = re.compile(r"([iuf](8|16|32|64|128|size)|n)$")
_IN_DATA = re.compile(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[^\s,:;|"'\[\]{}]+""")
# A keyword, an option, a header, a file's suffix or a media type.
_TERM = re.compile(r"[-_.:@$]{0,2}[a-z]+(?:[-_][a-z]+)*\d{0,2}[_:=]{0,2}|(?:application|text|image|multipart)/\S*")
_USUAL_NUMBERS = {10, 16, 24, 32, 60, 64, 100, 127, 128, 255, 256, 365, 512, 1000, 1024, 3600, 65535, 86400}
_USUAL_WORDS = {"true", "false", "yes", "no", "on", "off", "null", "none"}
_HTTP_STATUSES = {*range(200, 207), *range(300, 309), *range(400, 430), *range(500, 505)}


@dataclass(frozen=True)
class Literal:
    """A string or a number. Two are equal if their values are, apart from case, escapes and a pattern's anchors."""

    value: str | float
    node: Node = field(compare=False)

    @property
    def is_trivial(self) -> bool:
        """Whether general code compares with it all the time, as with 0, "", "true" or a separator."""
        if isinstance(self.value, float):
            return self.value in (0, 1, 2)
        if self.value in _USUAL_WORDS:
            return True
        return len(self.value) < 2 or (len(self.value) < 4 and not re.search(r"\w", self.value))

    @property
    def is_sample(self) -> bool:
        """Whether it reads like an example that somebody made up, and not like a term or a limit."""
        if self.is_trivial:
            return False
        if isinstance(self.value, float):
            is_small = self.value.is_integer() and self.value < 13
            return not is_small and not is_usual_number(self.value)
        return len(self.value) > 2 and not _TERM.fullmatch(self.value)


def is_usual_number(number: float) -> bool:
    """Return whether general code often has this number, as a limit, a unit or a status."""
    return number in (0, 1, 2) or number in _USUAL_NUMBERS or number in _HTTP_STATUSES


def is_status(number: float) -> bool:
    return number in _HTTP_STATUSES


def literals(source: Source, within: Span | None = None) -> list[Literal]:
    """Return the strings and numbers in a part of a file, in order."""
    found = [literal(node) for role in (Role.STRING, Role.NUMBER) for node in source.find(role, within)]
    return sorted(found, key=lambda item: item.node.start)


def literal(node: Node) -> Literal:
    return Literal(_value(node.text), node)


def values_in_data(text: str) -> set[str | float]:
    """Return the values in the text of a data file, such as JSON or CSV."""
    return {_value(token) for token in _IN_DATA.findall(text)}


def _value(text: str) -> str | float:
    if quoted := _QUOTED.fullmatch(text):
        return quoted[2].replace("\\", "").removeprefix("^").removesuffix("$").lower()
    digits = text.replace("_", "")
    with contextlib.suppress(ValueError, OverflowError):
        return float(int(digits, 0))
    with contextlib.suppress(ValueError):
        return float(_NUMBER_SUFFIX.sub("", digits))
    return text.lower()
