"""Which file is which in a Craftsman folder."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from epcv.errors import PlanError
from epcv.formats.craftsman.progress_json import PROGRESS_JSON, JsonTracker, parse_json_tracker
from epcv.formats.craftsman.task import parse_task_file
from epcv.formats.craftsman.tracker import PROGRESS_FILE, Tracker, is_copy, parse_tracker
from epcv.formats.source import check_count, find, id_key, load, names_in, natural_key, parsed, pick

_TASK_FILE = re.compile(
    r"0[2-5][-._ ]tasks?[-._ ](?:(?P<phase>phase\d+)[-_])?(?:t?(?P<number>\d+(?:\.\d+)?[a-z]?)(?=[-._ ]))?.*(?<=\.md)",
    re.I,
)
# A task file with another prefix, separator or ending than Craftsman's.
_MISNAMED = re.compile(
    r"(?P<prefix>\d\d?[-._ ]?)?tasks?[-._ ]?t?(?P<number>\d+(?:\.\d+)?[a-z]?)(?=[-._ ])"
    r"(?P<rest>.*?)\.(?:md|markdown|txt|md\.txt)",
    re.I,
)
# The end of the name of a file that is about tasks, and is not one.
_ABOUT_TASKS = (
    r"(?:overview|index|summary|readme|list|notes?|reports?|reviews?|results?|feedback|log|context|template|breakdown"
    r"|dependenc(?:y|ies)(?:[-_ ]graph)?|order|progress|status|guidelines|conventions)[-._ \d]*"
)
_NO_TASK = re.compile(rf"\d\d[-._ ]tasks?(?:[-._ ]{_ABOUT_TASKS})?\.md", re.I)
_READBEFORE = re.compile(r"(?:\d\d[-._ ]tasks?[-._ ])?(?:0+[-._ ])?read[-_ ]?before\.md|00[-._]context\.md", re.I)
_DESIGN = re.compile(r"\d\d[-._ ]plan\.md", re.I)
_SPECIFICATION = re.compile(r"\d\d[-._ ]spec(?:ification)?\.md", re.I)
_RENAME = "Name the file like 03-tasks-07-name.md or, if it is no task, take `tasks` out of its name."


@dataclass(frozen=True)
class Folder:
    """The files of a Craftsman folder."""

    path: Path
    task_files: dict[str, Path]
    """By id, in the ids' order."""
    context: list[Path]
    """READBEFORE, or the like."""
    design: Path | None
    specification: Path | None
    progress: Path
    """PROGRESS.md, which may not exist yet."""
    progress_json: Path | None

    def tracker(self) -> Tracker | None:
        """Parse PROGRESS.md, unless it is missing or is only epcv's copy of statuses kept elsewhere."""
        if not self.progress.exists() or is_copy(load(self.progress)):
            return None
        return parsed(self.progress, parse_tracker)

    def json_tracker(self) -> JsonTracker | None:
        """Parse progress.json, if the folder keeps its statuses there."""
        if not self.progress_json:
            return None
        return parsed(self.progress_json, parse_json_tracker)


class _ByName(NamedTuple):
    """What the names in a folder say, before any file is read."""

    task_files: dict[str, Path]
    doubtful: list[tuple[str, Path]]
    """The task files that are numbered 0, or not at all, each after its number. Only their content tells."""
    context: list[Path]
    design: Path | None
    specification: Path | None


def read_folder(path: Path) -> Folder:
    """Tell which file is which. Raise PlanError for a task file with no number, or with another's."""
    names = names_in(path)
    by_name = _sort_by_name(path, tuple(names))
    context = list(by_name.context)
    more_tasks = []
    for number, file in by_name.doubtful:
        task_id = _id_by_content(file, number)
        if task_id:
            more_tasks.append((task_id, file))
        elif number:
            context.append(file)
    task_files = by_name.task_files
    if more_tasks:
        task_files = _by_id([*task_files.items(), *more_tasks])
    return Folder(
        path=path,
        task_files=task_files,
        context=context,
        design=by_name.design,
        specification=by_name.specification,
        progress=pick(path, names, PROGRESS_FILE) or path / PROGRESS_FILE,
        progress_json=_find_progress_json(path, names),
    )


def has_task_files(path: Path) -> bool:
    """Return whether the folder has a numbered task file."""
    names = names_in(path)
    for name in names:
        match = _match_task_file(name)
        if match and (_is_above_zero(match["number"]) or parsed(path / name, parse_task_file).number):
            return True
    # With no prefix, a name such as task-1.md is too common to show a Craftsman folder.
    return any(match["prefix"] for match in _misnamed(names))


def _find_progress_json(path: Path, names: list[str]) -> Path | None:
    found = pick(path, names, PROGRESS_JSON)
    if not found and ".ralph" in names:
        return find(path / ".ralph", "state.json")
    return found


def _id_by_content(file: Path, number: str) -> str | None:
    """Return the id of a doubtful task file, or None if it is no task. `number` is from its name, and may be empty."""
    content = parsed(file, parse_task_file)
    if number:
        return number if content.number or content.has_criteria else None
    if content.number:
        return content.number
    if content.has_criteria or not _NO_TASK.fullmatch(file.name):
        raise PlanError(f"{file}:1: this task has no number. {_RENAME}")
    return None


@lru_cache(maxsize=16)
def _sort_by_name(path: Path, names: tuple[str, ...]) -> _ByName:
    matches = [match for match in map(_match_task_file, names) if match]
    check_count(path, len(matches))
    numbers = [match["number"] for match in matches if match["number"]]
    restarts_in_each_phase = len(set(numbers)) < len(numbers)
    numbered = []
    doubtful = []
    for match in matches:
        number = match["number"] or ""
        file = path / match.string
        if not _is_above_zero(number):
            doubtful.append((number, file))
        elif match["phase"] and restarts_in_each_phase:
            numbered.append((f"{match['phase']}-{number}", file))
        else:
            numbered.append((number, file))

    taken = set(map(id_key, numbers))
    stems = {match.string.lower().removesuffix(".md") for match in matches}
    for match in _misnamed(names):
        # Beside the task's own file, one without the prefix is a note on it, and one with another ending a copy.
        is_note = not match["prefix"]
        is_duplicate = match.string[: match.end("rest")].lower() in stems
        if id_key(match["number"]) in taken and (is_note or is_duplicate):
            continue
        numbered.append((match["number"], path / match.string))

    return _ByName(
        task_files=_by_id(numbered),
        doubtful=doubtful,
        context=[path / name for name in names if _READBEFORE.fullmatch(name)],
        design=next((path / name for name in names if _DESIGN.fullmatch(name)), None),
        specification=next((path / name for name in names if _SPECIFICATION.fullmatch(name)), None),
    )


def _match_task_file(name: str) -> re.Match[str] | None:
    if _READBEFORE.fullmatch(name):
        return None
    return _TASK_FILE.fullmatch(name)


def _misnamed(names: Iterable[str]) -> Iterator[re.Match[str]]:
    """Yield a match for each numbered task file whose name is not quite Craftsman's."""
    for name in names:
        match = _MISNAMED.fullmatch(name)
        if not match or _TASK_FILE.fullmatch(name):
            continue
        is_about_a_task = re.fullmatch(rf"[-._ ]{_ABOUT_TASKS}", match["rest"], re.I)
        if _is_above_zero(match["number"]) and not is_about_a_task:
            yield match


def _is_above_zero(number: str | None) -> bool:
    return bool(number and number.strip("0"))


def _by_id(files: list[tuple[str, Path]]) -> dict[str, Path]:
    """Sort pairs of id and file into a dictionary. Raise PlanError if two files have one id."""
    in_order = sorted(files, key=lambda pair: natural_key(pair[0]))
    seen: dict[str, Path] = {}
    for task_id, file in in_order:
        first = seen.setdefault(id_key(task_id), file)
        if first is not file:
            raise PlanError(f"{file}:1: {first.name} is also task {task_id}. Give each task its own number.")
    return dict(in_order)
