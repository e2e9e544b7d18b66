"""Loading a plan's files: limits, a cache, and errors that name the place."""

import os
import re
import shlex
import stat
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from epcv.errors import PlanError
from epcv.files import SETTLING_NS, Document

MAX_BYTES = 8_000_000
MAX_TASKS = 5_000
MAX_LINES = 100_000
_CACHED_FILES = 4 * MAX_TASKS
_CONFLICT = re.compile(r"^<{7} .*\n(?:(?!<{7} ).*\n)*?={7}\n(?:(?!<{7} ).*\n)*?>{7} ", re.MULTILINE)
_ID_DECORATION = re.compile(r"^task[\s#_-]*(?=\d)|^#|(?<![\d.])0+(?=\d)")

Parsed = TypeVar("Parsed")


class _CachedFile(NamedTuple):
    """A file as it was last read, and what each parser made of it."""

    stamp: tuple[int, ...] | None
    """Its times, size and inode, or None if it was too young for those to show a change."""
    document: Document
    results: dict[Callable[[Document], Any], Any]


_cache: dict[str, _CachedFile] = {}


def parsed(path: Path, parse: Callable[[Document], Parsed]) -> Parsed:
    """Return `parse` of the file, worked out once for each content. Callers must not change the result."""
    cached = _load(path)
    if parse not in cached.results:
        cached.results[parse] = parse(cached.document)
    result: Parsed = cached.results[parse]
    return result


def load(path: Path) -> Document:
    """Return a plan's file. Raise PlanError if it cannot be read or is too large."""
    return _load(path).document


def text_of(path: Path | None) -> str:
    """Return the text of an optional file."""
    if path is None:
        return ""
    return load(path).text.strip()


def _load(path: Path) -> _CachedFile:
    name = str(path)
    cached = _cache.get(name)
    try:
        info = os.stat(name)
        stamp = (info.st_mtime_ns, info.st_ctime_ns, info.st_size, info.st_ino)
        if cached and cached.stamp == stamp:
            return cached
        _check_file(path, info)
        has_settled = time.time_ns() - info.st_ctime_ns > SETTLING_NS
        with open(name, "rb") as file:
            data = file.read()
    except OSError as error:
        raise PlanError(f"Cannot read {path}: {error.strerror}.") from error
    if not cached or cached.document.data != data:
        document = Document(path, data)
        if document.text.count("\n") > MAX_LINES:
            raise PlanError(f"{path} has more than {MAX_LINES:,} lines, the limit for a plan's file. Split the plan.")
        cached = _CachedFile(None, document, {})
    if len(_cache) > _CACHED_FILES:
        _cache.clear()
    _cache[name] = cached._replace(stamp=stamp if has_settled else None)
    return _cache[name]


def _check_file(path: Path, info: os.stat_result) -> None:
    if not stat.S_ISREG(info.st_mode):
        raise PlanError(f"{path} is not a regular file, so it cannot be part of a plan.")
    if info.st_size > MAX_BYTES:
        raise PlanError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a plan's file. Split the plan.")


def names_in(folder: Path) -> list[str]:
    """Return the sorted names in a folder, or none if there is no such folder."""
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise PlanError(f"Cannot read {folder}: {error.strerror}.") from error


def find(folder: Path, name: str) -> Path | None:
    """Return the folder's file of this name, in any letter case."""
    return pick(folder, names_in(folder), name)


def pick(folder: Path, names: list[str], name: str) -> Path | None:
    """Do as `find`, for a folder whose `names` are already listed."""
    if name in names:
        return folder / name
    wanted = name.lower()
    for other in names:
        if other.lower() == wanted:
            return folder / other
    return None


def status_file_of(path: Path, usual_name: str, name: str) -> Path:
    """Return the file, called `name`, that holds the statuses of the plan beside it. It may not exist yet.

    A second plan in the folder, beside one with the `usual_name`, gets a file of its own.
    """
    folder = path.parent
    names = names_in(folder)
    own_name = f"{path.stem}.{name}"
    has_usual_name = path.name.lower() == usual_name.lower()
    if not has_usual_name and (pick(folder, names, usual_name) or own_name in names):
        name = own_name
    return pick(folder, names, name) or folder / name


def refusal(document: Document, offset: int, cause: str) -> PlanError:
    """Return an error that names the file, and the line that holds `offset`."""
    return PlanError(f"{document.path}:{document.line_at(offset)}: {cause}")


def prose_hint(path: Path) -> str:
    """Return the sentence that tells a person what to do with a plan in prose."""
    shown = os.path.relpath(path)
    if shown.startswith(os.pardir):
        shown = str(path)
    return f"If it is a plan in prose, have its steps made into tasks with: epcv plan {shlex.quote(shown)}"


def refuse_conflicts(document: Document) -> None:
    """Raise PlanError if the file holds an unresolved merge conflict."""
    if "<<<<<<< " not in document.text:
        return
    conflict = _CONFLICT.search(document.text)
    if conflict:
        raise refusal(document, conflict.start(), "a merge conflict begins here. Resolve it.")


def check_count(path: Path, count: int) -> None:
    """Raise PlanError if a plan may not have this many tasks."""
    if count > MAX_TASKS:
        raise PlanError(f"{path} has more than {MAX_TASKS:,} tasks, the limit for one plan. Split it.")


def refuse_duplicates(document: Document, ids: Iterable[tuple[str, int]]) -> None:
    """Raise PlanError if two tasks have one id, or if there are too many. `ids` pairs each id with its offset."""
    first_offsets: dict[str, int] = {}
    for task_id, offset in ids:
        first_offset = first_offsets.setdefault(id_key(task_id), offset)
        if first_offset != offset:
            line = document.line_at(first_offset)
            raise refusal(document, offset, f"task {task_id} is also on line {line}. Give each task its own id.")
        check_count(document.path, len(first_offsets))


@lru_cache(maxsize=16384)
def id_key(task_id: str) -> str:
    """Return a form of a task's id that is the same for `01`, `1` and `Task 1`."""
    if not (task_id.isascii() and task_id.isdigit()):
        task_id = _ID_DECORATION.sub("", task_id.strip().lower())
    return task_id.lstrip("0") or "0"


def natural_key(text: str) -> list[tuple[int, str]]:
    """Return a sort key that puts 2 before 2a before 10."""
    return [(int(number or 10**9), word) for number, word in re.findall(r"(\d{1,9})|(\D+)", text.lower())]
