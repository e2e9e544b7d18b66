"""JSON with comments and trailing commas, read so that one value can be replaced where it stands."""

import json
import re
from typing import Any

from epcv.errors import PlanError
from epcv.files import Document, Edit
from epcv.formats.source import refusal

_GAP = re.compile(r"(?:[\s\u200b\ufeff\x1a]+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_SCALAR = re.compile(r'"(?:[^"\\\n]|\\.)*+"|-?\d{1,100}(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null|NaN|-?Infinity')
_MAX_DEPTH = 100


def plain_key(name: str) -> str:
    """The same for `dependsOn`, `depends_on` and `Depends On`."""
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


class Object(dict[str, Any]):
    """`spans` holds where each key starts, and where its value starts and ends."""

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.spans: dict[str, tuple[int, int, int]] = {}
        self.spellings: dict[str, str] = {}

    def key(self, *names: str) -> str | None:
        """The first of these plain keys that is here, as the file spells it."""
        return next((self.spellings[name] for name in names if name in self.spellings), None)

    def value(self, *names: str) -> Any:
        return next((found for name in names if (found := self.get(self.spellings.get(name, name))) is not None), None)

    def text(self, *names: str) -> str:
        return next((found for name in names if (found := as_text(self.value(name)))), "")

    def texts(self, *names: str) -> tuple[str, ...]:
        return tuple(filter(None, map(as_text, as_list(self.value(*names)))))

    def offset(self, *names: str) -> int:
        return self.spans[key][1] if (key := self.key(*names)) else self.start

    def put(self, text: str, key: str, value: Any) -> Edit:
        """Replace the key's value, or add the key last, laid out like the one before it."""
        written = json.dumps(value)
        if key in self.spans:
            return Edit(self.spans[key][1], self.spans[key][2], written)
        key_start, _, end = next(reversed(self.spans.values()))
        before = text[text.rfind("\n", 0, key_start) + 1 : key_start]
        gap = " " if before.strip() else f"\n{before}"
        return Edit(end, end, f",{gap}{json.dumps(key)}: {written}")


class Array(list[Any]):
    def __init__(self, start: int) -> None:
        self.start = start
        self.last_end = start + 1


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if isinstance(value, str | int | float) and not isinstance(value, bool) else ""


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def opening(text: str) -> str:
    """The first character that is neither space nor comment."""
    gap = _GAP.match(text)
    return text[gap.end() : gap.end() + 1] if gap else ""


def parse(document: Document, start: int = 0, end: int | None = None) -> Any:
    reader = _Reader(document, start, len(document.text) if end is None else end)
    value = reader.value(0)
    if reader.peek():
        raise reader.expected("the end of the JSON")
    return value


class _Reader:
    def __init__(self, document: Document, start: int, end: int) -> None:
        self.document, self.text, self.at = document, document.text[:end], start

    def peek(self) -> str:
        if gap := _GAP.match(self.text, self.at):
            self.at = gap.end()
        return self.text[self.at : self.at + 1]

    def expected(self, what: str) -> PlanError:
        rest = self.text[self.at : self.at + 30].partition("\n")[0]
        found = repr(rest) if rest else "the end"
        return refusal(self.document, self.at, f"this is not valid JSON: expected {what}, found {found}.")

    def value(self, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise refusal(self.document, self.at, f"the JSON is nested more than {_MAX_DEPTH} deep.")
        sign = self.peek()
        if sign == "{":
            return self._object(depth)
        if sign == "[":
            array = Array(self.at)
            self.at += 1
            while self._goes_on("]", first=not array):
                array.append(self.value(depth + 1))
                array.last_end = self.at
            return array
        if not (scalar := _SCALAR.match(self.text, self.at)):
            raise self.expected("a value")
        try:
            value = scalar[0][1:-1] if sign == '"' and "\\" not in scalar[0] else json.loads(scalar[0], strict=False)
        except ValueError:
            raise self.expected("a number, or a string with each backslash doubled") from None
        self.at = scalar.end()
        return value

    def _object(self, depth: int) -> Object:
        found = Object(self.at)
        self.at += 1
        while self._goes_on("}", first=not found):
            if self.peek() != '"':
                raise self.expected("a key in double quotes")
            key_start, key = self.at, self.value(depth)
            if self.peek() != ":":
                raise self.expected("a colon")
            self.at += 1
            self.peek()
            start, value = self.at, self.value(depth + 1)
            if key in found:
                raise refusal(self.document, key_start, f'"{key}" is given twice in one object. Remove one.')
            found[key], found.spans[key] = value, (key_start, start, self.at)
            found.spellings.setdefault(plain_key(key), key)
        found.end = self.at
        return found

    def _goes_on(self, closing: str, *, first: bool) -> bool:
        if not first and self.peek() != closing:
            if self.peek() != ",":
                raise self.expected(f"a comma or {closing}")
            self.at += 1
        if self.peek() != closing:
            return True
        self.at += 1
        return False
