"""Where a prd.json's statuses are: in each story, or in the lines of progress.txt."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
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
STATE_KEYS = (*FLAGS, "status")
_HOLDS: tuple[TaskStatus, ...] = ("skipped", "blocked")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "none": False, "": False}
_LOG_HEAD = "# Progress\n# Format: <storyId> | <status> | <timestamp> | <notes>\n"
_LOG_LINE = re.compile(r"^[ \t]*([^#|\s][^|\n]*?)[ \t]*\|[ \t]*([^|\n]*?)[ \t]*(?:\|.*)?$\n?", re.MULTILINE)


class _Logged(NamedTuple):
    start: int
    end: int
    word: str


def story_statuses(document: Document, stories: Mapping[str, Object], log: Path) -> tuple[dict[str, PlanStatus], bool]:
    """Also whether progress.txt holds any of them. It never makes a story done whose own status says otherwise."""
    statuses = {name: _own_status(document, name, story) for name, story in stories.items()}
    logged = _log_for(stories, log)
    for name, story in stories.items() if logged else ():
        has_own = story.key(*STATE_KEYS)
        if not logged or not (lines := logged.get(id_key(name))) or (has_own and not parsed(log, _keeps_statuses)):
            continue
        if (status := status_of(lines[-1].word)) is None:
            cause = f"cannot tell the status of {name} from {lines[-1].word!r}. Use done or failed, or remove the line."
            raise refusal(load(log), lines[-1].start, cause)
        if has_own and status == "done" != statuses[name]:
            cause = f'{name} is done here, but not by its "{has_own}" in {document.path.name}. Correct one of them.'
            raise refusal(load(log), lines[-1].start, cause)
        statuses[name] = "done" if statuses[name] == "done" else status
    return statuses, logged is not None


def mark_stories(document: Document, stories: Mapping[str, Object], log: Path, marks: Mapping[str, Mark]) -> None:
    marks = {name: mark for name, mark in marks.items() if name in stories}
    logged = _log_for(stories, log)
    usual = next((key for story in stories.values() if (key := story.key(*STATE_KEYS))), None)
    words = {status_of(word): word for story in stories.values() if (word := story.text("status"))}
    edits = [
        edit
        for name, mark in marks.items()
        for edit in _story_edits(document, stories[name], mark.status, usual, words)
    ]
    if logged is None:
        document.save(edits)
        return
    # In this order, progress.txt never calls a story done that prd.json does not.
    _mark_log(log, logged, {name: mark for name, mark in marks.items() if mark.status != "done"})
    document.save(edits)
    logged = parsed(log, _parse_log) if log.exists() else {}
    _mark_log(log, logged, {name: mark for name, mark in marks.items() if mark.status == "done"})


def _truth(story: Object, key: str) -> bool | None:
    return _TRUTHS.get(str(story[key]).strip().lower())


def _own_status(document: Document, name: str, story: Object) -> PlanStatus:
    flag, word = story.key(*FLAGS), story.text("status")
    status = status_of(word)
    if flag and _truth(story, flag) is None:
        raise refusal(
            document, story.spans[flag][1], f'"{flag}" of story {name} is {story[flag]!r}. Use true or false.'
        )
    if not flag and status is None:
        cause = (
            f"cannot tell the status of story {name} from {word!r}. Use pending, in_progress, done, failed or skipped."
        )
        raise refusal(document, story.offset("status"), cause)
    if _truth(story, flag) if flag else status == "done":
        return "done"
    # The flag is what the loops go by, so a word beside it cannot make the story done.
    return next(
        (hold for hold in _HOLDS if story.value(hold) is True), status if status and status != "done" else "pending"
    )


def _story_edits(
    document: Document, story: Object, status: TaskStatus, usual: str | None, words: Mapping[PlanStatus | None, str]
) -> Iterator[Edit]:
    text, done = document.text, status == "done"
    flag, word_key = story.key(*FLAGS), story.key("status")
    if not flag and not word_key and usual and done:
        flag, word_key = (None, usual) if usual.lower() == "status" else (usual, None)
    if flag and (flag not in story or _truth(story, flag) != done):
        yield story.put(text, flag, done)
    if word_key and status_of(story.text("status")) not in (None, status):
        yield story.put(text, word_key, words.get(status) or status.replace("running", "in_progress"))
    for hold in _HOLDS:
        if (key := story.key(hold)) and story[key] is (status != hold):
            yield story.put(text, key, status == hold)


def _log_for(stories: Mapping[str, Object], log: Path) -> dict[str, list[_Logged]] | None:
    """None where progress.txt is only a diary, as it is for most loops."""
    lines = parsed(log, _parse_log) if log.exists() else {}
    if not any(story.key(*STATE_KEYS) for story in stories.values()):
        return lines
    if log.exists() and parsed(log, _keeps_statuses):
        return lines
    known = [
        found for name, story in stories.items() if not story.key(*STATE_KEYS) and (found := lines.get(id_key(name)))
    ]
    return lines if known and all(status_of(found[-1].word) for found in known) else None


def _keeps_statuses(log: Document) -> bool:
    return bool(re.search(r"^#.*<storyId> *\|", log.text, re.MULTILINE | re.IGNORECASE))


def _parse_log(document: Document) -> dict[str, list[_Logged]]:
    refuse_conflicts(document)
    lines: dict[str, list[_Logged]] = {}
    for line in _LOG_LINE.finditer(document.text):
        lines.setdefault(id_key(line[1]), []).append(_Logged(line.start(), line.end(), line[2]))
    return lines


def _mark_log(log: Path, logged: Mapping[str, list[_Logged]], marks: Mapping[str, Mark]) -> None:
    """The file knows only done and failed. A story that is neither has no line."""
    if not marks:
        return
    if not log.exists():
        if all(mark.status not in ("done", "failed") for mark in marks.values()):
            return
        write_text(log, _LOG_HEAD)
    document = load(log)
    edits, added = [], ""
    for name, mark in marks.items():
        lines = logged.get(id_key(name), [])
        if lines and status_of(lines[-1].word) == mark.status:
            continue
        time = (mark.time or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S")
        new = f"{name} | {mark.status} | {time} | {one_line(mark.note).replace('|', '/')}".rstrip() + "\n"
        new = new if mark.status in ("done", "failed") else ""
        edits += [Edit(line.start, line.end, new if line is lines[-1] else "") for line in lines]
        added += "" if lines else new
    end = len(document.text)
    open_line = added and document.text[-1:] not in "\n" and not any(edit.end == end for edit in edits)
    document.save([*edits, Edit(end, end, f"\n{added}" if open_line else added)])
