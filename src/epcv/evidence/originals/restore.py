"""Rebuilding a changed file's earlier form: the whole file, or only the parts of it that judge the work."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Any

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.disk import old_entry
from epcv.evidence.classify import Kind, is_code
from epcv.workspace.git.commands import Entry, FileChange


@dataclass(frozen=True)
class Original:
    """A changed test, test setting or script, with its earlier form."""

    change: FileChange
    kind: Kind
    earlier: Entry
    """The file with the parts that judge the work as they were. None if it should not exist."""

    @property
    def path(self) -> str:
        return self.change.path


def earlier_forms(originals: Iterable[Original]) -> dict[str, Entry]:
    """Return these files as they were, for `Attempt.with_files`."""
    return {file.path: file.earlier for file in originals}


def undeclared(attempt: Attempt, originals: Iterable[Original]) -> list[Original]:
    """Return the files whose earlier form must still pass: those that the coder was not allowed to change."""
    return [file for file in originals if file.path not in attempt.allowed_test_changes]


def with_text(attempt: Attempt, change: FileChange, text: str) -> Entry:
    """Store a text in git, and return it as another form of the changed file."""
    blob = attempt.git("hash-object", "-w", "--stdin", stdin=text.encode(errors="surrogateescape"))
    return change.new_mode, blob


def partly_as_it_was(
    attempt: Attempt, change: FileChange, combine: Callable[[str, str], str], kind: Kind = Kind.TEST_SETTING
) -> Original | None:
    """Restore some parts of a file, because the new code needs the rest of it, such as a new dependency.

    `combine` makes the text from the old and the new. Return None if none of those parts changed.
    """
    old = attempt.text(attempt.before, change.path)
    new = attempt.text(attempt.after, change.path)
    text = combine(old, new)
    if text == new:
        return None
    if text == old or change.deleted:
        return Original(change, kind, old_entry(change))
    return Original(change, kind, with_text(attempt, change, text))


def script_as_it_was(attempt: Attempt, change: FileChange) -> Original | None:
    """Restore a script, but for the lines that name source files which the task added or deleted."""
    return partly_as_it_was(attempt, change, lambda old, new: _with_new_source_names(attempt, old, new))


def package_as_it_was(
    attempt: Attempt, change: FileChange, scripts: frozenset[str], keys: tuple[str, ...] = ()
) -> Original | None:
    """Restore these scripts and top-level keys of a package.json."""
    return partly_as_it_was(attempt, change, lambda old, new: _with_old_package_keys(old, new, scripts, keys))


def aligned_blocks(old: str, new: str) -> list[tuple[list[str], list[str]]]:
    """Cut two texts into blocks of lines that correspond, equal or not, and return each block's old and new lines."""
    old_lines = old.splitlines(keepends=True)
    new_lines = new.splitlines(keepends=True)
    blocks = []
    for _, start, end, new_start, new_end in SequenceMatcher(None, old_lines, new_lines, autojunk=False).get_opcodes():
        blocks.append((old_lines[start:end], new_lines[new_start:new_end]))
    return blocks


def _with_new_source_names(attempt: Attempt, old: str, new: str) -> str:
    sources = _added_or_deleted_sources(attempt)
    if not sources or not old:
        return old
    stems = "|".join(re.escape(PurePosixPath(path).stem) for path in sources)
    source_name = re.compile(rf"[ \t]*(?<![\w./-])[\w./$()-]*?(?<!\w)(?:{stems})\.\w+")

    def other_words(text: str) -> list[str]:
        return source_name.sub("", text).replace("\\", "").split()

    parts = []
    for old_lines, new_lines in aligned_blocks(old, new):
        old_part = "".join(old_lines)
        new_part = "".join(new_lines)
        is_rule_for_new_source = not old_part and source_name.match(new_part.lstrip("\n"))
        if is_rule_for_new_source or other_words(old_part) == other_words(new_part):
            parts.append(new_part)
        else:
            parts.append(old_part)
    return "".join(parts)


def _added_or_deleted_sources(attempt: Attempt) -> list[str]:
    paths = [change.path for change in attempt.changes if change.added or change.deleted]
    return [path for path in paths if is_code(path) and not attempt.belongs_to_tests(path)]


def _with_old_package_keys(old: str, new: str, scripts: frozenset[str], keys: tuple[str, ...]) -> str:
    try:
        earlier = _read_package(old)
        combined = _read_package(new)
        _copy_keys(earlier, combined, keys)
        _copy_keys(earlier.get("scripts", {}), combined.get("scripts", {}), scripts)
    except (ValueError, TypeError, AttributeError):
        return old
    if combined == _read_package(new):
        return new
    return json.dumps(combined, indent=2) + "\n"


def _read_package(text: str) -> dict[str, Any]:
    return dict(json.loads(text.lstrip("\ufeff")))


def _copy_keys(source: dict[str, Any], target: dict[str, Any], keys: frozenset[str] | tuple[str, ...]) -> None:
    """Give these keys of `target` the values that they have in `source`, or remove them if they have none."""
    target.update({key: source[key] for key in keys if key in source})
    for key in set(keys).difference(source):
        target.pop(key, None)
