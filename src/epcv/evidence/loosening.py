"""Telling which changes to a tool's settings make it accept more."""

import contextlib
import re

from epcv.evidence.tool_settings import Setting

# What a key means, by the words in it.
_MINIMUM = re.compile(r"fail_under|threshold|min_|^(lines|branches|functions|statements|target)\.$")
_MAXIMUM = re.compile(r"max_|line_length|complex|threshold|lines\.$|statements\.$")
_RELAXES = re.compile(
    r"(?<![a-z])(ignores?(?!_without)|excludes?|exclusions|omit|disable|skips?|allow(ed)?|suppress)(?![a-z])"
)
_TIGHTENS = re.compile(
    r"(?<![a-z])(select|enable|strict|disallow|warn|checks?|no|include|source|files|extends|branch|recommended|deny)"
    r"(?![a-z])"
)
_HARMLESS = re.compile(r"no_emit|allow_(js|importing|synthetic|arbitrary)|show_|skip_covered|skip_empty|unfixable")
_OFF = ("false", "off", "0", "none", "allow", "disable", "silent", "skip")
_LEVELS = {"warn": 1, "warning": 1, "basic": 1, "1": 1, "standard": 2, "error": 3, "2": 3, "deny": 3, "strict": 3}


def loosenings(old: set[Setting], new: set[Setting]) -> list[tuple[Setting, str]]:
    """Return each setting that makes its tool accept more than before, with a few words on how."""
    found = []
    # A file may be moved, or a key put under another table, without any change of meaning.
    old_values = _by_name(old)
    new_values = _by_name(new)
    for setting in sorted(new - old):
        is_moved = any(_name(gone) == _name(setting) and gone.value == setting.value for gone in old - new)
        if not is_moved and _loosens_by_coming(setting, old_values.get(_name(setting), set())):
            found.append((setting, f"now has `{setting.value}`"))
    changed = {_name(setting) for setting, _ in found}
    for setting in sorted(old - new):
        if _name(setting) not in changed and _loosens_by_going(setting, new_values.get(_name(setting), set())):
            found.append((setting, f"no longer has `{setting.value}`"))
    return found


def _name(setting: Setting) -> tuple[str, str]:
    return setting.tool, setting.key[-1].removeprefix("extend_")


def _by_name(settings: set[Setting]) -> dict[tuple[str, str], set[str]]:
    values: dict[tuple[str, str], set[str]] = {}
    for setting in settings:
        values.setdefault(_name(setting), set()).add(setting.value)
    return values


def _loosens_by_coming(setting: Setting, earlier: set[str]) -> bool:
    words = setting.words
    number = _number(setting.value)
    earlier_numbers = [found for value in earlier if (found := _number(value)) is not None]
    if _HARMLESS.search(words):
        return False
    if number is not None and _is_minimum(setting):
        return any(number < other for other in earlier_numbers)
    if number is not None and _MAXIMUM.search(words):
        return any(number > other for other in earlier_numbers)
    if _is_rule(setting) or _LEVELS.keys() & earlier:
        level = _LEVELS.get(setting.value)
        return setting.value in _OFF or (level is not None and any(level < _LEVELS.get(other, 0) for other in earlier))
    if _relaxes(setting):
        return setting.value not in _OFF
    if setting.value.startswith(("-", "!")):
        return True  # An exception to a list, as in "!src/legacy" or staticcheck's "-SA4006".
    return setting.value in _OFF and bool(_TIGHTENS.search(words) or setting.key[-1].startswith(("report", "enabled")))


def _loosens_by_going(setting: Setting, later: set[str]) -> bool:
    words = setting.words
    if setting.value in later or setting.value in _OFF or setting.value.startswith(("-", "!")):
        return False
    if _number(setting.value) is not None:
        return not later and _is_minimum(setting)
    if _is_rule(setting):
        return not later and setting.value in _LEVELS
    if _relaxes(setting) or _HARMLESS.search(words):
        return False
    # A wider entry, such as "E" in place of "E501", covers the old one.
    is_covered = any(setting.value.startswith(other) or other == "all" for other in later)
    return bool(_TIGHTENS.search(setting.key[-1])) and not is_covered


def _relaxes(setting: Setting) -> bool:
    # `warn_unused_ignores` has both kinds of word.
    return bool(_RELAXES.search(setting.words)) and not setting.key[-1].startswith(("warn_", "report_"))


def _is_minimum(setting: Setting) -> bool:
    if setting.tool in ("clippy", "golangci"):
        return False  # Their thresholds are upper limits.
    return bool(_MINIMUM.search(setting.words) or _MINIMUM.search(f"{setting.key[-1]}."))


def _is_rule(setting: Setting) -> bool:
    """Return whether its value is the level of one rule, as under ESLint's `rules` or Cargo's `lints`."""
    is_level = setting.value in _OFF or setting.value in _LEVELS
    return is_level and setting.tool != "golangci" and bool({"rules", "lints"}.intersection(setting.key[:-1]))


def _number(value: str) -> float | None:
    with contextlib.suppress(ValueError):
        return float(value.removesuffix("%"))
    return None
