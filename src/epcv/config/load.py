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


def load_config(root: Path) -> Config:
    path = root / CONFIG_FILE
    if not path.is_file():
        raise ConfigError(f"There is no {CONFIG_FILE} in {root}. Create one with: epcv init")
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ConfigError(f"{path} is larger than 1 MB, so it cannot be epcv's settings.")
        text = read_text(path).rstrip("\x1a")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    # Text pasted from a web page is indented and spaced with no-break spaces, which TOML refuses.
    text = re.sub(
        r"^[\w\xa0 \t.-]+=[ \t\xa0]*|^[ \t\xa0]+|[ \t\xa0]+$", lambda gap: gap[0].replace("\xa0", " "), text, flags=re.M
    )
    try:
        return Config.model_validate(_as_spelled(tomllib.loads(text), Config, ()))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(_syntax_fault(path, text, str(error))) from error
    except RecursionError as error:
        raise ConfigError(f"{path}: the values are nested too deeply.") from error
    except _GivenTwice as twice:
        raise ConfigError(
            f"{path}:{_line_of(text, twice.key)}: {'.'.join(twice.key)} is given twice. Remove one."
        ) from None
    except ValidationError as error:
        faults = sorted({(_line_of(text, _key_of(fault)), _explain(fault)) for fault in error.errors()})
        raise ConfigError("\n".join(f"{path}:{line}: {cause}" for line, cause in faults[:_MAX_FAULTS])) from error


class _GivenTwice(Exception):
    def __init__(self, key: Key) -> None:
        self.key = key


def _plain(name: str) -> str:
    return re.sub(r"[-_\s]", "", name.lower())


def _leaves(annotation: Any) -> Iterator[Any]:
    """The types in a union or a list, or under Annotated."""
    if get_origin(annotation) in (Literal, dict) or not get_args(annotation):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _leaves(argument)


def _fields(annotation: Any) -> dict[str, Any]:
    """The keys of a table of this type, each with its own type. Empty for any other type."""
    models = [leaf for leaf in _leaves(annotation) if isinstance(leaf, type) and issubclass(leaf, BaseModel)]
    return {field.alias or name: field.annotation for model in models for name, field in model.model_fields.items()}


def _as_spelled(value: Any, annotation: Any, key: Key) -> Any:
    """With keys and choices in the settings' own spelling: `Fix-Rounds` is `fix_rounds`, and "Claude" is "claude"."""
    if isinstance(value, str):
        choices = [choice for leaf in _leaves(annotation) if get_origin(leaf) is Literal for choice in get_args(leaf)]
        return next((choice for choice in choices if str(choice).lower() == value.strip().lower()), value)
    if isinstance(value, list):
        return [_as_spelled(item, annotation, key) for item in value]
    if not isinstance(value, dict) or not (fields := _fields(annotation)):
        return value
    names = {_plain(name): name for name in fields}
    table = {}
    for given, item in value.items():
        name = names.get(_plain(given), str(given))
        if name in table:
            raise _GivenTwice((*key, name))
        table[name] = _as_spelled(item, fields.get(name), (*key, name))
    return table


def _known_keys(annotation: Any = Config, table: Key = ()) -> Iterator[Key]:
    for name, inner in _fields(annotation).items():
        yield (*table, name)
        yield from _known_keys(inner, (*table, name))


def _key_of(fault: ErrorDetails) -> Key:
    """Without list positions, and the names that pydantic gives to a union's members."""
    known = set(_known_keys())
    key: Key = ()
    for part in fault["loc"]:
        key = (*key, str(part)) if (*key, part) in known else key
    return (*key, str(fault["loc"][-1])) if fault["type"] == "extra_forbidden" else key


def _explain(fault: ErrorDetails) -> str:
    key, kind, given = _key_of(fault), fault["type"], fault["input"]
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
    *table, name = key
    known = list(_known_keys())
    siblings = [other[-1] for other in known if list(other[:-1]) == table]
    elsewhere = sorted((other for other in known if _plain(other[-1]) == _plain(name)), key=len)
    if not elsewhere and (close := get_close_matches(name.lower(), siblings, 1)):
        return f"Did you mean {close[0]}?"
    if not elsewhere and table:
        elsewhere = [(close,) for close in get_close_matches(name.lower(), list(_fields(Config)), 1, 0.8)]
    if elsewhere and len(elsewhere[0]) == 1:
        return f"{elsewhere[0][0]} is a top-level key: move it above the first [table] line."
    if elsewhere:
        return f"It belongs under [{'.'.join(elsewhere[0][:-1])}]."
    return f"The keys here are: {', '.join(siblings)}."


def _line_of(text: str, key: Key) -> int:
    """The last line that sets the key, or else the one that comes nearest: the inline table that holds it, say."""
    wanted = [_plain(part) for part in key]
    table: list[str] = []
    best = (0, 1)
    for number, line in enumerate(text.split("\n"), 1):
        header = re.match(r"\s*\[\[?([\w\s.\"'-]+)\]\]?\s*(?:#|$)", line)
        named = header or re.match(r"\s*([\w\s.\"'-]+)=", line)
        if not named:
            continue
        parts = [_plain(part.strip("\"' \t")) for part in named[1].split(".")]
        table, path = (parts, parts) if header else (table, table + parts)
        depth = min(len(path), len(wanted))
        if path[:depth] == wanted[:depth] and (depth > best[0] or path == wanted):
            best = (depth, number)
    return best[1]


def _syntax_fault(path: Path, text: str, message: str) -> str:
    lines = text.rstrip("\n").split("\n")
    place = re.search(r"\(at line (\d+)", message)
    number = min(int(place[1]), len(lines)) if place else len(lines)
    line, cause = lines[number - 1].strip(), re.sub(r" \(at .*\)$", "", message)
    hints = {
        r"[“”‘’]": "Use straight quotes.",
        r"^(?:<{7}|={7}|>{7})": "Resolve the merge conflict.",
        r"^(?://|;)": "Start a comment with #.",
        r"=\s*(?:True|False|TRUE|FALSE)\b": "Write true or false in lower case.",
        r'"[^"]*\\[^"\\]': "Put text that has a backslash in single quotes.",
        r"^[\w.-]+\s*:": "Write key = value.",
        r"=\s*\[?\s*(?!true\b|false\b)[A-Za-z./]": "Put text in quotes.",
    }
    hint = next((hint for pattern, hint in hints.items() if re.search(pattern, line)), "")
    if "overwrite" in cause or "twice" in cause:
        hint = "It is given twice: remove one."
    return f"{path}:{number}: this is not valid TOML ({cause[:1].lower()}{cause[1:]}): {line[:100]}\n{hint}".strip()
