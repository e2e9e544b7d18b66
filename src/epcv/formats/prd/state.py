"""Where a prd.json's statuses are: in each story, or in the lines of progress.txt."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from epcv.change.plan import PlanStatus, TaskStatus
from epcv.files import Document, Edit, write_text
from epcv.formats.base import Mark
from epcv.formats.fields import status_of
from epcv.formats.markup.jsonc import Object
from epcv.formats.source import id_key, load, parsed, refusal, refuse_conflicts
from epcv.text import one_line

FLAGS = ("passes", "complete", "completed", "done", "passed")
"""The keys whose true or false says whether a story is done."""
STATE_KEYS = (*FLAGS, "status")
# Statuses that some files keep as keys of their own: `"blocked": true`.
_STATUS_FLAGS: tuple[TaskStatus, ...] = ("skipped", "blocked")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "none": False, "": False}
_LOG_HEAD = "# Progress\n# Format: <storyId> | <status> | <timestamp> | <notes>\n"
_LOG_LINE = re.compile(r"^[ \t]*([^#|\s][^|\n]*?)[ \t]*\|[ \t]*([^|\n]*?)[ \t]*(?:\|.*)?$\n?", re.MULTILINE)


class _LogLine(NamedTuple):
    """A line of progress.txt about one story."""

    start: int
    end: int
    word: str
    """What is in its status column."""


_Log = dict[str, list[_LogLine]]
"""Each story's lines by `id_key`. The last one counts."""


def story_statuses(document: Document, stories: Mapping[str, Object], log: Path) -> tuple[dict[str, PlanStatus], bool]:
    """Return each story's status, and whether progress.txt holds any of them.

    progress.txt never makes a story done whose own status says otherwise.
    """
    statuses = {name: _own_status(document, name, story) for name, story in stories.items()}
    logged = _status_log(stories, log)
    if logged is None:
        return statuses, False
    for name, story in stories.items():
        lines = logged.get(id_key(name))
        own_key = story.key(*STATE_KEYS)
        if not lines or (own_key and not parsed(log, _has_status_header)):
            continue
        line = lines[-1]
        status = status_of(line.word)
        if status is None:
            cause = f"cannot tell the status of {name} from {line.word!r}. Use done or failed, or remove the line."
            raise refusal(load(log), line.start, cause)
        if statuses[name] == "done":
            continue
        if own_key and status == "done":
            cause = f'{name} is done here, but not by its "{own_key}" in {document.path.name}. Correct one of them.'
            raise refusal(load(log), line.start, cause)
        statuses[name] = status
    return statuses, True


def mark_stories(document: Document, stories: Mapping[str, Object], log: Path, marks: Mapping[str, Mark]) -> None:
    """Write these statuses to the stories, and to progress.txt if it holds statuses."""
    marks = {name: mark for name, mark in marks.items() if name in stories}
    logged = _status_log(stories, log)
    style = _style_of(stories)
    edits: list[Edit] = []
    for name, mark in marks.items():
        edits += _story_edits(document.text, stories[name], mark.status, style)
    if logged is None:
        document.save(edits)
        return
    # In this order, progress.txt never calls a story done that prd.json does not.
    _mark_log(log, {name: mark for name, mark in marks.items() if mark.status != "done"})
    document.save(edits)
    _mark_log(log, {name: mark for name, mark in marks.items() if mark.status == "done"})


def _own_status(document: Document, name: str, story: Object) -> PlanStatus:
    """Return the status that a story's own keys give it."""
    word = story.text("status")
    status = status_of(word)
    flag = story.key(*FLAGS)
    if flag:
        is_done = _truth(story[flag])
        if is_done is None:
            cause = f'"{flag}" of story {name} is {story[flag]!r}. Use true or false.'
            raise refusal(document, story.spans[flag].start, cause)
    elif status is None:
        cause = f"cannot tell the status of story {name} from {word!r}."
        raise refusal(document, story.offset("status"), f"{cause} Use pending, in_progress, done, failed or skipped.")
    else:
        is_done = status == "done"
    if is_done:
        return "done"
    for flagged_status in _STATUS_FLAGS:
        if story.value(flagged_status) is True:
            return flagged_status
    # The flag is what the loops go by, so a word beside it cannot make the story done.
    if status is None or status == "done":
        return "pending"
    return status


def _truth(value: object) -> bool | None:
    """Return what a flag's value means, or None if that is unclear."""
    return _TRUTHS.get(str(value).strip().lower())


class _Style(NamedTuple):
    """How a file writes its statuses, so that a new one is written alike."""

    key: str | None
    """The key of the first story that has a status."""
    words: Mapping[PlanStatus | None, str]
    """The file's own word for each status that it uses."""


def _style_of(stories: Mapping[str, Object]) -> _Style:
    keys = (story.key(*STATE_KEYS) for story in stories.values())
    words = (story.text("status") for story in stories.values())
    return _Style(
        key=next((key for key in keys if key), None),
        words={status_of(word): word for word in words if word},
    )


def _story_edits(text: str, story: Object, status: TaskStatus, style: _Style) -> Iterator[Edit]:
    """Yield the edits that make each of a story's status keys say `status`."""
    is_done = status == "done"
    flag = story.key(*FLAGS)
    word_key = story.key("status")
    # A story with no such key gets one when it is done.
    if is_done and style.key and not story.key(*STATE_KEYS):
        if style.key.lower() == "status":
            word_key = style.key
        else:
            flag = style.key
    if flag and _truth(story.get(flag)) != is_done:
        yield story.put(text, flag, is_done)
    if word_key and status_of(story.text("status")) not in (None, status):
        word = style.words.get(status) or status.replace("running", "in_progress")
        yield story.put(text, word_key, word)
    for flagged_status in _STATUS_FLAGS:
        key = story.key(flagged_status)
        wanted = status == flagged_status
        if key and isinstance(story[key], bool) and story[key] != wanted:
            yield story.put(text, key, wanted)


def _status_log(stories: Mapping[str, Object], log: Path) -> _Log | None:
    """Return the lines of progress.txt if it holds statuses, or None if it is only a diary, as it is for most loops."""
    logged = _read_log(log)
    without_status = [id_key(name) for name, story in stories.items() if not story.key(*STATE_KEYS)]
    if len(without_status) == len(stories):
        return logged
    if log.exists() and parsed(log, _has_status_header):
        return logged
    words = [logged[key][-1].word for key in without_status if key in logged]
    if words and all(map(status_of, words)):
        return logged
    return None


def _has_status_header(log: Document) -> bool:
    return bool(re.search(r"^#.*<storyId> *\|", log.text, re.MULTILINE | re.IGNORECASE))


def _read_log(log: Path) -> _Log:
    if not log.exists():
        return {}
    return parsed(log, _parse_log)


def _parse_log(document: Document) -> _Log:
    refuse_conflicts(document)
    logged: _Log = {}
    for line in _LOG_LINE.finditer(document.text):
        logged.setdefault(id_key(line[1]), []).append(_LogLine(line.start(), line.end(), line[2]))
    return logged


def _mark_log(log: Path, marks: Mapping[str, Mark]) -> None:
    """Leave one line in progress.txt for each marked story that is done or failed, and none for any other."""
    if not marks:
        return
    new_lines = {name: _log_line(name, mark) for name, mark in marks.items()}
    if not log.exists():
        if not any(new_lines.values()):
            return
        write_text(log, _LOG_HEAD)
    document = load(log)
    logged = _read_log(log)
    edits = []
    appended = ""
    for name, mark in marks.items():
        if id_key(name) not in logged:
            appended += new_lines[name]
            continue
        *older, last = logged[id_key(name)]
        if status_of(last.word) != mark.status:
            edits += [Edit(line.start, line.end, "") for line in older]
            edits.append(Edit(last.start, last.end, new_lines[name]))
    end = len(document.text)
    lacks_line_end = document.text and not document.text.endswith("\n")
    last_line_stays = all(edit.end != end for edit in edits)
    if appended and lacks_line_end and last_line_stays:
        appended = "\n" + appended
    document.save([*edits, Edit(end, end, appended)])


def _log_line(name: str, mark: Mark) -> str:
    """Return a story's line. The file knows only done and failed, so any other status has none."""
    if mark.status not in ("done", "failed"):
        return ""
    note = one_line(mark.note).replace("|", "/")
    return f"{name} | {mark.status} | {mark.timestamp()} | {note}".rstrip() + "\n"
