"""Loading a plan's files: limits, a cache, and errors that name the place."""

import os
import re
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

Parsed = TypeVar("Parsed")


class _Entry(NamedTuple):
    stamp: tuple[int, ...] | None
    document: Document
    results: dict[Callable[[Document], Any], Any]


_cache: dict[str, _Entry] = {}


def parsed(path: Path, parse: Callable[[Document], Parsed]) -> Parsed:
    """`parse` of the file, worked out once for each content. Callers must not change the result."""
    entry = _load(path)
    if parse not in entry.results:
        entry.results[parse] = parse(entry.document)
    result: Parsed = entry.results[parse]
    return result


def load(path: Path) -> Document:
    return _load(path).document


def text_of(path: Path | None) -> str:
    return load(path).text.strip() if path else ""


def _load(path: Path) -> _Entry:
    name = str(path)
    known = _cache.get(name)
    try:
        info = os.stat(name)
        stamp = (info.st_mtime_ns, info.st_ctime_ns, info.st_size, info.st_ino)
        if known and known.stamp == stamp:
            return known
        if not stat.S_ISREG(info.st_mode):
            raise PlanError(f"{path} is not a regular file, so it cannot be part of a plan.")
        if info.st_size > MAX_BYTES:
            raise PlanError(
                f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a plan's file. Split the plan."
            )
        settled = time.time_ns() - info.st_ctime_ns > SETTLING_NS
        with open(name, "rb") as file:
            data = file.read()
    except OSError as error:
        raise PlanError(f"Cannot read {path}: {error.strerror}.") from error
    if not known or known.document.data != data:
        known = _Entry(None, Document(path, data), {})
        if known.document.text.count("\n") > MAX_LINES:
            raise PlanError(f"{path} has more than {MAX_LINES:,} lines, the limit for a plan's file. Split the plan.")
    if len(_cache) > _CACHED_FILES:
        _cache.clear()
    entry = _cache[name] = known._replace(stamp=stamp if settled else None)
    return entry


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise PlanError(f"Cannot read {folder}: {error.strerror}.") from error


def find(folder: Path, name: str) -> Path | None:
    """The file of this name, in any letter case."""
    return pick(folder, names_in(folder), name)


def pick(folder: Path, names: list[str], name: str) -> Path | None:
    wanted = name.lower()
    found = name if name in names else next((other for other in names if other.lower() == wanted), None)
    return folder / found if found else None


def companion(path: Path, usual_name: str, name: str) -> Path:
    """The file beside a plan that holds its statuses. A second plan in the folder gets one of its own."""
    names = names_in(path.parent)
    own = f"{path.stem}.{name}"
    if path.name.lower() != usual_name.lower() and (pick(path.parent, names, usual_name) or own in names):
        name = own
    return pick(path.parent, names, name) or path.with_name(name)


def refusal(document: Document, offset: int, cause: str) -> PlanError:
    return PlanError(f"{document.path}:{document.line_at(offset)}: {cause}")


def refuse_conflicts(document: Document) -> None:
    if "<<<<<<< " in document.text and (conflict := _CONFLICT.search(document.text)):
        raise refusal(document, conflict.start(), "a merge conflict begins here. Resolve it.")


def check_count(path: Path, count: int) -> None:
    if count > MAX_TASKS:
        raise PlanError(f"{path} has more than {MAX_TASKS:,} tasks, the limit for one plan. Split it.")


def refuse_duplicates(document: Document, ids: Iterable[tuple[str, int]]) -> None:
    """`ids` pairs each id with its offset."""
    seen: dict[str, int] = {}
    for task_id, offset in ids:
        first = seen.setdefault(id_key(task_id), offset)
        if first != offset:
            line = document.line_at(first)
            raise refusal(document, offset, f"task {task_id} is also on line {line}. Give each task its own id.")
        check_count(document.path, len(seen))


@lru_cache(maxsize=16384)
def id_key(task_id: str) -> str:
    """The same for `01`, `1` and `Task 1`."""
    if task_id.isascii() and task_id.isdigit():
        return task_id.lstrip("0") or "0"
    return re.sub(r"^task[\s#_-]*(?=\d)|^#|(?<![\d.])0+(?=\d)", "", task_id.strip().lower()).lstrip("0") or "0"


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts 2 before 2a before 10."""
    return [(int(number or 10**9), word) for number, word in re.findall(r"(\d{1,9})|(\D+)", text.lower())]
