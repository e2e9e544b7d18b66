"""JSON with comments and trailing commas, read with offsets so that it can be edited in place."""

import json
import re
import textwrap
from typing import Any, NamedTuple

from epcv.files import Document, Edit
from epcv.formats.source import refusal

_SPACE_AND_COMMENTS = re.compile(r"(?:[\s\u200b\ufeff\x1a]+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_SCALAR = re.compile(r'"(?:[^"\\\n]|\\.)*+"|-?\d{1,100}(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null|NaN|-?Infinity')
_TRAILING_COMMENT = re.compile(r"[ \t]*//[^\r\n]*(?=\r?\n)")
_MAX_DEPTH = 100


class JsonError(ValueError):
    """The text cannot be read as JSON at `offset`."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause)
        self.offset = offset


class Span(NamedTuple):
    """Where one key of an object, and its value, are in the text."""

    key_start: int
    start: int
    end: int


class Object(dict[str, Any]):
    """A JSON object that knows its place in the text.

    Methods that take `names` look for each in turn, as a `plain_key`, so the file may spell it in any style.
    """

    def __init__(self, start: int) -> None:
        self.start = start
        self.end = start
        self.spans: dict[str, Span] = {}
        self.spellings: dict[str, str] = {}

    def key(self, *names: str) -> str | None:
        """Return the first of these keys that is here, as the file spells it."""
        for name in names:
            if name in self.spellings:
                return self.spellings[name]
        return None

    def value(self, *names: str) -> Any:
        """Return the first value that is not null."""
        for name in names:
            value = self.get(self.spellings.get(name, name))
            if value is not None:
                return value
        return None

    def text(self, *names: str) -> str:
        """Return the first value that is a number or a string that is not blank."""
        for name in names:
            text = as_text(self.value(name))
            if text:
                return text
        return ""

    def texts(self, *names: str) -> tuple[str, ...]:
        """Return the first value as a list of texts."""
        return as_texts(self.value(*names))

    def offset(self, *names: str) -> int:
        """Return where the first value starts or, without one, where the object does."""
        key = self.key(*names)
        return self.spans[key].start if key else self.start

    def put(self, text: str, key: str, value: Any) -> Edit:
        """Return the edit that replaces the key's value, or that adds the key last, laid out like the one before it."""
        if key in self.spans:
            span = self.spans[key]
            return Edit(span.start, span.end, json.dumps(value))
        last = next(reversed(self.spans.values()))
        line_start = text.rfind("\n", 0, last.key_start) + 1
        before_key = text[line_start : last.key_start]
        gap = " " if before_key.strip() else f"\n{before_key}"
        return Edit(last.end, last.end, f",{gap}{json.dumps(key)}: {json.dumps(value)}")


class Array(list[Any]):
    """A JSON array that knows where it starts, and where its last item ends."""

    def __init__(self, start: int) -> None:
        self.start = start
        self.last_end = start + 1


def plain_key(name: str) -> str:
    """Return a form of a key that is the same for `dependsOn`, `depends_on` and `Depends On`."""
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


def as_text(value: Any) -> str:
    """Return a string or a number as text, and anything else as the empty string."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, null or the empty string as an empty list, and anything else as a list of one."""
    if isinstance(value, list):
        return value
    if value in (None, ""):
        return []
    return [value]


def as_texts(value: Any) -> tuple[str, ...]:
    """Return the texts in a list, or in a single value, that are not blank."""
    texts = map(as_text, as_list(value))
    return tuple(text for text in texts if text)


def objects_in(value: Any) -> list[Object]:
    """Return the objects in a list, or the value itself if it is an object."""
    return [item for item in as_list(value) if isinstance(item, Object)]


def opening(text: str) -> str:
    """Return the first character that is neither space nor comment."""
    return _Reader(text).peek()


def span_in(text: str) -> tuple[int, int]:
    """Return where the JSON starts and ends, without a title above it or a Markdown fence around it."""
    if opening(text) in ("{", "[", ""):
        return 0, len(text)
    bracket = re.search(r"^[{\[]", text, re.MULTILINE)
    if not bracket or '"' in text[: bracket.start()]:
        return 0, len(text)
    return bracket.start(), len(text.rstrip().removesuffix("```"))


def loads(text: str) -> Any:
    """Parse `text`, or raise JsonError. Of a key that is given twice, the last value counts."""
    return _Reader(text).read_all()


def parse(document: Document, start: int = 0, end: int | None = None) -> Any:
    """Parse a plan's file, or part of it. A fault, or a key that is given twice, is a PlanError that names the line."""
    try:
        return _Reader(document.text[:end], start, unique_keys=True).read_all()
    except JsonError as error:
        raise refusal(document, error.offset, f"{error}.") from None


def extend(text: str, key: str, items: list[Any]) -> str:
    """Put `items` first in the list under a top-level key, making the list if there is none.

    Text is only inserted, so the user's comments and layout stay as they were.
    """
    if not items:
        return text
    root = loads(text)
    indented_key = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    indent = indented_key[1] if indented_key else "  "
    if key in root:
        entries = ",\n".join(json.dumps(item, indent=indent) for item in items)
        return _insert_first(text, root[key], entries, indent, depth=2)
    entry = f"{json.dumps(key)}: {json.dumps(items, indent=indent)}"
    return _insert_first(text, root, entry, indent, depth=1)


def _insert_first(text: str, container: Object | Array, entries: str, indent: str, depth: int) -> str:
    added = "\n" + textwrap.indent(entries, indent * depth)
    if container:
        added += ","
    else:
        added += "\n" + indent * (depth - 1)
    if "\r\n" in text:
        added = added.replace("\n", "\r\n")
    position = container.start + 1
    # A comment on the bracket's line stays on that line.
    comment = _TRAILING_COMMENT.match(text, position)
    if comment:
        position = comment.end()
    return text[:position] + added + text[position:]


class _Reader:
    """A recursive-descent parser. `position` is the offset of the next character to read."""

    def __init__(self, text: str, start: int = 0, *, unique_keys: bool = False) -> None:
        self.text = text
        self.position = start
        self.unique_keys = unique_keys

    def read_all(self) -> Any:
        value = self._value(0)
        if self.peek():
            raise self._expected("the end of the JSON")
        return value

    def peek(self) -> str:
        """Skip space and comments, and return the next character without reading it."""
        skipped = _SPACE_AND_COMMENTS.match(self.text, self.position)
        if skipped:
            self.position = skipped.end()
        return self.text[self.position : self.position + 1]

    def _take(self, character: str) -> bool:
        """Read the next character if it is this one."""
        if self.peek() != character:
            return False
        self.position += 1
        return True

    def _value(self, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise JsonError(f"the JSON is nested more than {_MAX_DEPTH} deep", self.position)
        match self.peek():
            case "{":
                return self._object(depth)
            case "[":
                return self._array(depth)
        return self._scalar()

    def _scalar(self) -> Any:
        scalar = _SCALAR.match(self.text, self.position)
        if not scalar:
            raise self._expected("a value")
        token = scalar[0]
        if token.startswith('"') and "\\" not in token:
            # Most values are such strings, and this is much faster.
            value = token[1:-1]
        else:
            try:
                value = json.loads(token, strict=False)
            except ValueError:
                raise self._expected("a number, or a string with each backslash doubled") from None
        self.position = scalar.end()
        return value

    def _array(self, depth: int) -> Array:
        array = Array(self.position)
        self.position += 1
        while not self._take("]"):
            array.append(self._value(depth + 1))
            array.last_end = self.position
            self._comma_or("]")
        return array

    def _object(self, depth: int) -> Object:
        found = Object(self.position)
        self.position += 1
        while not self._take("}"):
            self._add_member(found, depth)
            self._comma_or("}")
        found.end = self.position
        return found

    def _add_member(self, found: Object, depth: int) -> None:
        if self.peek() != '"':
            raise self._expected("a key in double quotes")
        key_start = self.position
        key = self._scalar()
        if not self._take(":"):
            raise self._expected("a colon")
        self.peek()
        value_start = self.position
        value = self._value(depth + 1)
        if self.unique_keys and key in found:
            raise JsonError(f'"{key}" is given twice in one object. Remove one', key_start)
        found[key] = value
        found.spans[key] = Span(key_start, value_start, self.position)
        found.spellings.setdefault(plain_key(key), key)

    def _comma_or(self, closing: str) -> None:
        """Read the comma after an item, unless the closing bracket comes next."""
        if not self._take(",") and self.peek() != closing:
            raise self._expected(f"a comma or {closing}")

    def _expected(self, what: str) -> JsonError:
        rest = self.text[self.position : self.position + 30].partition("\n")[0]
        found = repr(rest) if rest else "the end"
        return JsonError(f"this is not valid JSON: expected {what}, found {found}", self.position)
