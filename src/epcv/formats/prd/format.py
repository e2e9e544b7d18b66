"""prd.json: a list of stories, in the several shapes that Ralph loops give it."""

import json
import math
import re
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from epcv.change.plan import Plan, PlanStatus, Task
from epcv.files import Document
from epcv.formats.base import Mark
from epcv.formats.failing_tests import wants_failing_test
from epcv.formats.fields import commit_type_of, risk_of
from epcv.formats.markup import jsonc, markdown
from epcv.formats.markup.jsonc import Array, Object, as_list, as_text, objects_in, plain_key
from epcv.formats.ordering import in_phases, in_running_order, in_sequence, resolved
from epcv.formats.path_lists import is_path
from epcv.formats.prd.state import STATE_KEYS, mark_stories, story_statuses
from epcv.formats.prd.stories import CRITERIA, GROUPS, find_stories, list_keys
from epcv.formats.source import check_count, load, parsed, refusal, refuse_duplicates, status_file_of
from epcv.text import one_line

# Keys that show a JSON file to be a prd.json.
_SIGNS = re.compile(
    r'"(?:(?:user.?)?stories|acceptance.?criteria)"\s*:\s*\[|"(?:passes|complete)"\s*:\s*(?:true|false)', re.I
)
_DEPENDS = ("dependson", "dependencies", "blockedby")
_FILES = ("files", "filestocreate", "filestomodify")
# Some files put sentences among their checks: "Verify in a browser", "pnpm lint passes".
_SENTENCE = re.compile(r"^[A-Z][a-z]+\b|^\d+%|\s(?:passes|pass|succeeds)\.?$")
# Keys that other tools change as they work: they are no part of what a story asks for.
_BOOKKEEPING = re.compile(
    r"started|skipped|blocked|attempts|retries|commit|progress|inprogress|(?:completion|last)\w+|\w+ed(?:at|on)|branchname"
)
_RANKS = {
    "critical": 0,
    "highest": 0,
    "must": 1,
    "high": 1,
    "should": 2,
    "medium": 2,
    "normal": 2,
    "could": 3,
    "low": 3,
}


@dataclass(frozen=True)
class _PrdFile:
    """A parsed prd.json. Every task of its plan is pending, because progress.txt may hold the statuses."""

    document: Document
    plan: Plan
    stories: dict[str, Object]
    """By id."""


class Prd:
    name = "prd"
    description = 'a prd.json (a JSON list of stories, with "passes" or a progress.txt)'

    def detect(self, path: Path) -> bool:
        if not path.is_file():
            return False
        text = load(path).text
        if not text.strip() or not _is_json(path, text):
            return False
        return path.stem.lower() == "prd" or bool(_SIGNS.search(text))

    def read(self, path: Path) -> Plan:
        prd = parsed(path, _parse)
        log = _log_path(path)
        statuses, uses_log = story_statuses(prd.document, prd.stories, log)
        tasks = tuple(replace(task, status=statuses[task.id]) for task in prd.plan.tasks)
        files = (path, log) if uses_log else (path,)
        return replace(prd.plan, tasks=tasks, files=files)

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        prd = parsed(path, _parse)
        mark_stories(prd.document, prd.stories, _log_path(path), marks)
        return {task.id: task.status for task in self.read(path).tasks if task.id in marks}


def _is_json(path: Path, text: str) -> bool:
    if path.suffix.lower() in (".json", ".jsonc"):
        return True
    return jsonc.opening(text) == "{" or bool(re.match(r"\s*\[\s*\{", text))


def _log_path(path: Path) -> Path:
    return status_file_of(path, "prd.json", "progress.txt")


def _parse(document: Document) -> _PrdFile:
    root = _root(document)
    found = find_stories(document, root)
    if not found:
        raise refusal(document, getattr(root, "start", 0), 'there are no stories. List them under "userStories".')
    check_count(document.path, len(found))
    stories = {}
    labels = {}
    id_offsets = []
    for position, (story, label) in enumerate(found, 1):
        story_id = story.text("id", "storyid", "taskid") or str(position)
        stories[story_id] = story
        labels[story_id] = label
        id_offsets.append((story_id, story.offset("id")))
    refuse_duplicates(document, id_offsets)

    tasks, phases = in_phases(_ordered_tasks(document, stories, labels), labels)
    head = root if isinstance(root, Object) else Object(0)
    story_starts = sorted(story.start for story in stories.values())
    plan = Plan(
        format=Prd.name,
        path=document.path,
        title=one_line(head.text("project", "projectname", "name", "title", "feature")) or document.path.stem,
        tasks=tasks,
        phases=phases,
        context="\n\n".join(text for text in _context(head, story_starts) if text),
        checks=_checks(head),
    )
    return _PrdFile(document, plan, stories)


def _root(document: Document) -> Any:
    """Return the file's JSON value, or what is under its `prd` key if everything is there."""
    start, end = jsonc.span_in(document.text)
    root = jsonc.parse(document, start, end)
    if isinstance(root, Object) and not list_keys(root):
        inner = root.value("prd")
        if isinstance(inner, Object | Array):
            return inner
    return root


def _ordered_tasks(document: Document, stories: Mapping[str, Object], labels: Mapping[str, str]) -> list[Task]:
    """Return the tasks by group, then by priority, then in file order, with each after those that it depends on."""
    group_positions = {label: position for position, label in enumerate(dict.fromkeys(labels.values()))}
    ids = sorted(stories, key=lambda name: (group_positions[labels[name]], _rank(stories[name])))
    tasks = resolved([_task(document, name, stories[name]) for name in ids])
    tasks = in_sequence([task] for task in in_running_order(tasks))
    # A story that states its dependencies, in a file that has some, waits for those alone.
    if any(task.depends_on for task in tasks):
        for position, task in enumerate(tasks):
            if stories[task.id].key(*_DEPENDS):
                tasks[position] = replace(task, after=())
    return tasks


def _rank(story: Object) -> float:
    """Return a story's priority as a number. The lowest goes first."""
    priority = story.text("priority").lower()
    number = re.match(r"p?(-?\d+(?:\.\d+)?)", priority)
    if number:
        return float(number[1])
    first_word = markdown.words(priority).partition(" ")[0]
    return _RANKS.get(first_word, math.inf)


def _context(holder: Object, story_starts: list[int]) -> list[str]:
    """Return what the plan, and each group in it, says around the stories. `story_starts` are their sorted offsets."""

    def has_story_between(start: int, end: int) -> bool:
        return bisect(story_starts, start) < bisect(story_starts, end)

    story_keys = [key for key, span in holder.spans.items() if has_story_between(span.start, span.end)]
    shown = {"description", "metadata", *GROUPS, *list_keys(holder), *map(plain_key, story_keys)}
    paragraphs = [holder.text("description"), *_details(holder, shown)]
    for key in story_keys:
        if plain_key(key) in GROUPS:
            continue
        for item in objects_in(holder[key]):
            is_story = has_story_between(item.start - 1, item.start)
            if not is_story:
                paragraphs += _context(item, story_starts)
    return paragraphs


def _task(document: Document, name: str, story: Object) -> Task:
    title = one_line(story.text("title", "name", "task", "feature", "description", "story", "userstory"))
    listed_criteria = as_list(story.value(*CRITERIA))
    criteria = tuple(text for text in map(_criterion, listed_criteria) if text)
    depends_on = _dependencies(document, name, story)
    if not title and not criteria:
        raise refusal(document, story.start, f'story {name} has no "title" or "description". Add one.')
    text = _story_text(story) or title
    # A criterion may have a test command, as the story may.
    proof = [command for holder in [*objects_in(listed_criteria), story] for command in holder.texts("testcommand")]
    return Task(
        id=name,
        title=title or one_line(criteria[0]),
        text=(text + markdown.titled_list("Acceptance criteria", criteria)).strip(),
        depends_on=depends_on,
        files=tuple(path for key in _FILES for path in story.texts(key) if is_path(path)),
        criteria=criteria or (text,),
        proof=tuple(dict.fromkeys(proof)),
        risk=risk_of(story.text("risk")),
        commit_type=commit_type_of(story.text("type")),
        test_first=wants_failing_test(title, criteria),
    )


def _story_text(story: Object) -> str:
    details = _details(story, {"id", "title", "description", "priority", *CRITERIA, *_DEPENDS})
    paragraphs = dict.fromkeys([story.text("title"), story.text("description"), *details])
    return "\n\n".join(text for text in paragraphs if text)


def _dependencies(document: Document, name: str, story: Object) -> tuple[str, ...]:
    """Return the ids that a story depends on. They may be in a list, or in one string with commas."""
    ids = []
    for value in as_list(story.value(*_DEPENDS)):
        text = as_text(value)
        if not text and value != "":
            raise refusal(document, story.offset(*_DEPENDS), f"the dependencies of story {name} must be a list of ids.")
        ids += [part.strip() for part in text.split(",")]
    return tuple(story_id for story_id in ids if story_id.lower() not in ("", "none"))


def _criterion(item: Any) -> str:
    """Return a criterion as text, whether it is a string, an object or a list."""
    if isinstance(item, Object):
        return item.text("text", "description", "criterion", "title") or "; ".join(_details(item, {"id"}))
    if isinstance(item, list):
        return "; ".join(map(_criterion, item))
    return as_text(item)


def _details(holder: Object, shown: set[str]) -> list[str]:
    """Return each key that is not yet `shown` as a paragraph, so that the coder is told all that the plan says."""
    paragraphs = []
    for key, value in holder.items():
        name = plain_key(key)
        if not value or name in shown or name in STATE_KEYS or _BOOKKEEPING.fullmatch(name):
            continue
        if isinstance(value, list) and all(map(as_text, value)):
            paragraphs.append(markdown.titled_list(key, [as_text(item) for item in value]).strip())
        else:
            text = as_text(value) or json.dumps(value, ensure_ascii=False)
            paragraphs.append(f"{key}: {text}")
    return paragraphs


def _checks(head: Object) -> tuple[str, ...]:
    """Return the commands among the quality gates."""
    commands = []
    for gate in _quality_gates(head):
        if isinstance(gate, Object):
            text = gate.text("command")
        elif isinstance(gate, str):
            text = gate.strip()
        else:
            continue
        command = markdown.whole_span(text) or text
        if command and not _SENTENCE.search(command):
            commands.append(command)
    return tuple(commands)


def _quality_gates(head: Object) -> list[Any]:
    """Return the gates in the metadata, or else at the top. They may be one list, or several under names."""
    gates = head.value("qualitygates")
    metadata = head.value("metadata")
    if isinstance(metadata, Object):
        gates = metadata.value("qualitygates") or gates
    if isinstance(gates, Object):
        return [gate for value in gates.values() for gate in as_list(value)]
    return as_list(gates)
