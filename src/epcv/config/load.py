"""Reading epcv.toml, and saying what is wrong with it."""

import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import ConfigError
from epcv.files import read_text

Key = tuple[str, ...]
_MAX_BYTES = 1_000_000
_MAX_FAULTS = 10
_EXPECTED = {
    "list_type": "a list in square brackets",
    "tuple_type": "a list in square brackets",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
}
# The first pattern that a line of invalid TOML matches gives the hint.
_SYNTAX_HINTS = {
    r"[“”‘’]": "Use straight quotes.",
    r"^(?:<{7}|={7}|>{7})": "Resolve the merge conflict.",
    r"^(?://|;)": "Start a comment with #.",
    r"=\s*(?:True|False|TRUE|FALSE)\b": "Write true or false in lower case.",
    r'"[^"]*\\[^"\\]': "Put text that has a backslash in single quotes.",
    r"^[\w.-]+\s*:": "Write key = value.",
    r"=\s*\[?\s*(?!true\b|false\b)[A-Za-z./]": "Put text in quotes.",
}
# A key with its equals sign, or the space at either end of a line.
_OUTSIDE_VALUES = re.compile(r"^[\w\xa0 \t.-]+=[ \t\xa0]*|^[ \t\xa0]+|[ \t\xa0]+$", re.MULTILINE)
_TABLE_HEADER = re.compile(r"\s*\[\[?([\w\s.\"'-]+)\]\]?\s*(?:#|$)")
_ASSIGNMENT = re.compile(r"\s*([\w\s.\"'-]+)=")


def load_config(root: Path) -> Config:
    """Read the repository's epcv.toml. A ConfigError names the line of each fault, and how to fix it."""
    path = root / CONFIG_FILE
    text = _read(path)
    try:
        return Config.model_validate(_respelled(tomllib.loads(text), Config, ()))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(_syntax_fault(path, text, str(error))) from error
    except RecursionError as error:
        raise ConfigError(f"{path}: the values are nested too deeply.") from error
    except _GivenTwice as twice:
        line = _line_of(text, twice.key)
        raise ConfigError(f"{path}:{line}: {'.'.join(twice.key)} is given twice. Remove one.") from None
    except ValidationError as error:
        faults = sorted({(_line_of(text, _key_of(fault)), _explain(fault)) for fault in error.errors()})
        raise ConfigError("\n".join(f"{path}:{line}: {cause}" for line, cause in faults[:_MAX_FAULTS])) from error


def _read(path: Path) -> str:
    if not path.is_file():
        raise ConfigError(f"There is no {CONFIG_FILE} in {path.parent}. Create one with: epcv init")
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ConfigError(f"{path} is larger than 1 MB, so it cannot be epcv's settings.")
        text = read_text(path).rstrip("\x1a")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    # Text pasted from a web page is indented and spaced with no-break spaces, which TOML refuses.
    return _OUTSIDE_VALUES.sub(lambda match: match[0].replace("\xa0", " "), text)


class _GivenTwice(Exception):
    """One key is given in two spellings."""

    def __init__(self, key: Key) -> None:
        self.key = key


def _plain(name: str) -> str:
    """Return a key without case and separators, so that its spellings compare equal."""
    return re.sub(r"[-_\s]", "", name.lower())


def _leaves(annotation: Any) -> Iterator[Any]:
    """Yield the types in a union or a list, or under Annotated."""
    if get_origin(annotation) in (Literal, dict) or not get_args(annotation):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _leaves(argument)


def _fields(annotation: Any) -> dict[str, Any]:
    """Return the keys of a table of this type, each with its own type. Any other type has none."""
    fields = {}
    for leaf in _leaves(annotation):
        if isinstance(leaf, type) and issubclass(leaf, BaseModel):
            for name, field in leaf.model_fields.items():
                fields[field.alias or name] = field.annotation
    return fields


def _respelled(value: Any, annotation: Any, key: Key) -> Any:
    """Spell keys and choices as the settings do: `Fix-Rounds` becomes `fix_rounds`, and "Claude" becomes "claude"."""
    if isinstance(value, str):
        return _matching_choice(value, annotation)
    if isinstance(value, list):
        return [_respelled(item, annotation, key) for item in value]
    if not isinstance(value, dict):
        return value
    fields = _fields(annotation)
    if not fields:
        return value
    names = {_plain(name): name for name in fields}
    table = {}
    for given, item in value.items():
        name = names.get(_plain(given), str(given))
        if name in table:
            raise _GivenTwice((*key, name))
        table[name] = _respelled(item, fields.get(name), (*key, name))
    return table


def _matching_choice(text: str, annotation: Any) -> Any:
    """Return the `Literal` choice that the text means, or else the text."""
    for leaf in _leaves(annotation):
        if get_origin(leaf) is not Literal:
            continue
        for choice in get_args(leaf):
            if str(choice).lower() == text.strip().lower():
                return choice
    return text


def _known_keys(annotation: Any = Config, table: Key = ()) -> Iterator[Key]:
    """Yield every key of the settings, with the tables that lead to it."""
    for name, inner in _fields(annotation).items():
        yield (*table, name)
        yield from _known_keys(inner, (*table, name))


def _key_of(fault: ErrorDetails) -> Key:
    """Return the key that a fault is about, without list positions and pydantic's names for a union's members."""
    known = set(_known_keys())
    key: Key = ()
    for part in fault["loc"]:
        if (*key, part) in known:
            key = (*key, str(part))
    if fault["type"] == "extra_forbidden":
        return (*key, str(fault["loc"][-1]))
    return key


def _explain(fault: ErrorDetails) -> str:
    """Word one of pydantic's faults for someone who writes TOML."""
    key = _key_of(fault)
    kind = fault["type"]
    given = fault["input"]
    name = ".".join(key) or "the settings"
    if kind == "extra_forbidden":
        return f"unknown key {name}. {_suggestion(key)}"
    if kind == "missing":
        return f"{name} is missing. Add it."
    if kind in ("model_type", "dict_type"):
        return f"{name} must be a table. Write [{name}] on a line of its own, with its keys below."
    shown = str(given).lower() if isinstance(given, bool) else repr(given)[:60]
    if fault["loc"] and isinstance(fault["loc"][-1], int):
        name = f"item {fault['loc'][-1] + 1} of {name}"
    if kind in _EXPECTED:
        return f"{name} must be {_EXPECTED[kind]}, not {shown}."
    if fault["msg"].startswith("Input should "):
        return f"{name} must {fault['msg'].removeprefix('Input should ')}, not {shown}."
    return f"{name}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}."


def _suggestion(key: Key) -> str:
    """Suggest what an unknown key was meant to be: a key of another table, or a misspelled one."""
    *table, name = key
    known = list(_known_keys())

    if same_name := [other for other in known if _plain(other[-1]) == _plain(name)]:
        return _where_it_belongs(min(same_name, key=len))

    siblings = [other[-1] for other in known if list(other[:-1]) == table]
    if close := get_close_matches(name.lower(), siblings, n=1):
        return f"Did you mean {close[0]}?"

    close_at_the_top = get_close_matches(name.lower(), list(_fields(Config)), n=1, cutoff=0.8)
    if table and close_at_the_top:
        return _where_it_belongs((close_at_the_top[0],))
    return f"The keys here are: {', '.join(siblings)}."


def _where_it_belongs(key: Key) -> str:
    *table, name = key
    if table:
        return f"It belongs under [{'.'.join(table)}]."
    return f"{name} is a top-level key: move it above the first [table] line."


def _line_of(text: str, key: Key) -> int:
    """Return the last line that sets the key, or else the nearest one, such as the inline table that holds it."""
    wanted = [_plain(part) for part in key]
    best_line = 1
    best_depth = 0
    for number, path in _keys_by_line(text):
        depth = min(len(path), len(wanted))
        if path[:depth] != wanted[:depth]:
            continue
        if depth > best_depth or path == wanted:
            best_line = number
            best_depth = depth
    return best_line


def _keys_by_line(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the whole key of each line that opens a table or sets a value."""
    table: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if header := _TABLE_HEADER.match(line):
            table = _key_parts(header[1])
            yield number, table
        elif assignment := _ASSIGNMENT.match(line):
            yield number, table + _key_parts(assignment[1])


def _key_parts(dotted: str) -> list[str]:
    return [_plain(part.strip("\"' \t")) for part in dotted.split(".")]


def _syntax_fault(path: Path, text: str, message: str) -> str:
    """Reword tomllib's error, and add the line and a hint. Before Python 3.14 only its message has the position."""
    lines = text.rstrip("\n").split("\n")
    number = len(lines)
    if position := re.search(r"\(at line (\d+)", message):
        number = min(int(position[1]), number)
    line = lines[number - 1].strip()
    cause = re.sub(r" \(at .*\)$", "", message)
    hint = _syntax_hint(line, cause)
    return f"{path}:{number}: this is not valid TOML ({cause[:1].lower()}{cause[1:]}): {line[:100]}\n{hint}".strip()


def _syntax_hint(line: str, cause: str) -> str:
    if "overwrite" in cause or "twice" in cause:
        return "It is given twice: remove one."
    for pattern, hint in _SYNTAX_HINTS.items():
        if re.search(pattern, line):
            return hint
    return ""
