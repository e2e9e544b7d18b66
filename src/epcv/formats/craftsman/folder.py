"""Which file is which in a Craftsman folder."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from epcv.errors import PlanError
from epcv.formats.craftsman.progress_json import PROGRESS_JSON, JsonTracker, parse_json_tracker
from epcv.formats.craftsman.task import parse_task_file
from epcv.formats.craftsman.tracker import PROGRESS_FILE, Tracker, is_copy, parse_tracker
from epcv.formats.source import check_count, find, id_key, load, names_in, natural, parsed, pick

_TASK_FILE = re.compile(
    r"0[2-5][-._ ]tasks?[-._ ](?:(phase\d+)[-_])?(?:t?(\d+(?:\.\d+)?[a-z]?)(?=[-._ ]))?.*(?<=\.md)", re.I
)
_MISNAMED = re.compile(
    r"(\d\d?[-._ ]?)?tasks?[-._ ]?t?(\d+(?:\.\d+)?[a-z]?)(?=[-._ ])(.*?)\.(?:md|markdown|txt|md\.txt)", re.I
)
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
    path: Path
    task_files: dict[str, Path]
    """By id, in the ids' order."""
    context: list[Path]
    design: Path | None
    specification: Path | None
    progress: Path
    """It may not exist yet."""
    progress_json: Path | None

    def tracker(self) -> Tracker | None:
        """PROGRESS.md, unless it is only epcv's copy of statuses kept elsewhere."""
        if not self.progress.exists() or is_copy(load(self.progress)):
            return None
        return parsed(self.progress, parse_tracker)

    def json_tracker(self) -> JsonTracker | None:
        return parsed(self.progress_json, parse_json_tracker) if self.progress_json else None


def survey(path: Path) -> Folder:
    names = names_in(path)
    task_files, doubtful, context, design, specification = _sort_out(path, tuple(names))
    if doubtful:
        found = list(task_files.items())
        context = list(context)
        for file, number in doubtful:
            content = parsed(file, parse_task_file)
            if content.number or (number and content.has_criteria):
                found.append((number or content.number, file))
            elif content.has_criteria or not (number or _NO_TASK.fullmatch(file.name)):
                raise PlanError(f"{file}:1: this task has no number. {_RENAME}")
            elif number:
                context.append(file)
        task_files = _by_id(found)
    progress = pick(path, names, PROGRESS_FILE) or path / PROGRESS_FILE
    as_json = pick(path, names, PROGRESS_JSON) or (find(path / ".ralph", "state.json") if ".ralph" in names else None)
    return Folder(path, task_files, list(context), design, specification, progress, as_json)


@lru_cache(maxsize=16)
def _sort_out(
    path: Path, names: tuple[str, ...]
) -> tuple[dict[str, Path], list[tuple[Path, str]], list[Path], Path | None, Path | None]:
    """By name alone. A task file numbered 0, or not at all, is doubtful: only its content tells."""
    matches = [match for name in names if not _READBEFORE.fullmatch(name) and (match := _TASK_FILE.fullmatch(name))]
    check_count(path, len(matches))
    numbers = [match[2] for match in matches if match[2]]
    restarts = len(set(numbers)) < len(numbers)
    numbered, doubtful = [], []
    for match in matches:
        if match[2] and match[2].strip("0"):
            numbered.append((f"{match[1]}-{match[2]}" if match[1] and restarts else match[2], path / match[0]))
        else:
            doubtful.append((path / match[0], match[2] or ""))
    taken = set(map(id_key, numbers))
    stems = {match[0].lower().removesuffix(".md") for match in matches}
    for match in filter(None, map(_misnamed, names)):
        # Beside the task's own file, one without the prefix is a note on it, and one with another ending a copy.
        if id_key(match[2]) not in taken or (match[1] and match[0][: match.end(3)].lower() not in stems):
            numbered.append((match[2], path / match[0]))
    context, designs, specifications = (
        [path / name for name in names if pattern.fullmatch(name)] for pattern in (_READBEFORE, _DESIGN, _SPECIFICATION)
    )
    return _by_id(numbered), doubtful, context, next(iter(designs), None), next(iter(specifications), None)


def _misnamed(name: str) -> re.Match[str] | None:
    """A numbered task file with another prefix, separator or ending than Craftsman's."""
    match = None if _TASK_FILE.fullmatch(name) else _MISNAMED.fullmatch(name)
    is_task = match and match[2].strip("0") and not re.fullmatch(rf"[-._ ]{_ABOUT_TASKS}", match[3], re.I)
    return match if is_task else None


def _by_id(found: list[tuple[str, Path]]) -> dict[str, Path]:
    numbered = sorted(found, key=lambda pair: natural(pair[0]))
    seen: dict[str, Path] = {}
    for task_id, file in numbered:
        if (other := seen.setdefault(id_key(task_id), file)) is not file:
            raise PlanError(f"{file}:1: {other.name} is also task {task_id}. Give each task its own number.")
    return dict(numbered)


def has_task_files(path: Path) -> bool:
    names = names_in(path)
    return any(
        (match := _TASK_FILE.fullmatch(name))
        and not _READBEFORE.fullmatch(name)
        and ((match[2] or "").strip("0") or parsed(path / name, parse_task_file).number)
        for name in names
    ) or any(match[1] for match in filter(None, map(_misnamed, names)))
