"""prd.json: a list of stories, in the several shapes that Ralph loops give it."""

import json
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
from epcv.formats.fields import commit_type_of, is_path, risk_of
from epcv.formats.markup import jsonc, markdown
from epcv.formats.markup.jsonc import Array, Object, as_list, as_text, plain_key
from epcv.formats.ordering import in_phases, in_running_order, in_sequence, resolved
from epcv.formats.prd.state import STATE_KEYS, mark_stories, story_statuses
from epcv.formats.prd.stories import CRITERIA, GROUPS, find_stories, list_keys
from epcv.formats.source import check_count, companion, load, parsed, refusal, refuse_duplicates
from epcv.text import one_line

_SIGNS = re.compile(
    r'"(?:(?:user.?)?stories|acceptance.?criteria)"\s*:\s*\[|"(?:passes|complete)"\s*:\s*(?:true|false)', re.I
)
_DEPENDS = ("dependson", "dependencies", "blockedby")
_CHECKS = ("qualitygates",)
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
class _Prd:
    document: Document
    plan: Plan
    stories: dict[str, Object]


class Prd:
    name = "prd"
    description = 'a prd.json (a JSON list of stories, with "passes" or a progress.txt)'

    def detect(self, path: Path) -> bool:
        text = load(path).text if path.is_file() else ""
        is_json = (
            path.suffix.lower() in (".json", ".jsonc") or jsonc.opening(text) == "{" or re.match(r"\s*\[\s*\{", text)
        )
        return bool(is_json and (_SIGNS.search(text) or (path.stem.lower() == "prd" and text.strip())))

    def read(self, path: Path) -> Plan:
        prd, log = parsed(path, _parse), _log_path(path)
        statuses, uses_log = story_statuses(prd.document, prd.stories, log)
        tasks = tuple(replace(task, status=statuses[task.id]) for task in prd.plan.tasks)
        return replace(prd.plan, tasks=tasks, files=(path, log) if uses_log else (path,))

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        prd = parsed(path, _parse)
        mark_stories(prd.document, prd.stories, _log_path(path), marks)
        return {task.id: task.status for task in self.read(path).tasks if task.id in marks}


def _log_path(path: Path) -> Path:
    return companion(path, "prd.json", "progress.txt")


def _parse(document: Document) -> _Prd:
    root = jsonc.parse(document, *_json_span(document.text))
    if isinstance(root, Object) and isinstance(inner := root.value("prd"), Object | Array) and not list_keys(root):
        root = inner
    grouped = find_stories(document, root)
    if not grouped:
        raise refusal(document, getattr(root, "start", 0), 'there are no stories. List them under "userStories".')
    check_count(document.path, len(grouped))
    ids = [story.text("id", "storyid", "taskid") or str(number) for number, (story, _) in enumerate(grouped, 1)]
    refuse_duplicates(document, ((name, story.offset("id")) for name, (story, _) in zip(ids, grouped, strict=True)))
    stories = {name: story for name, (story, _) in zip(ids, grouped, strict=True)}
    labels = {name: label for name, (_, label) in zip(ids, grouped, strict=True)}
    groups = {label: number for number, label in enumerate(dict.fromkeys(labels.values()))}
    ids.sort(key=lambda name: (groups[labels[name]], _rank(stories[name])))
    ordered = in_running_order(resolved([_task(document, name, stories[name]) for name in ids]))
    stated = any(task.depends_on for task in ordered)
    # A story that states its dependencies, in a file that has some, waits for those alone.
    ordered = [
        replace(task, after=()) if stated and stories[task.id].key(*_DEPENDS) else task
        for task in in_sequence([task] for task in ordered)
    ]
    tasks, phases = in_phases(ordered, labels)
    head = root if isinstance(root, Object) else Object(0)
    title = one_line(head.text("project", "projectname", "name", "title", "feature")) or document.path.stem
    context = "\n\n".join(filter(None, _context(head, sorted(story.start for story in stories.values()))))
    return _Prd(document, Plan(Prd.name, document.path, title, tasks, phases, context, checks=_checks(head)), stories)


def _json_span(text: str) -> tuple[int, int]:
    """Without a title above the JSON, or a Markdown fence around it."""
    start = jsonc.opening(text) not in "{[" and re.search(r"^[{\[]", text, re.MULTILINE)
    if not start or '"' in text[: start.start()]:
        return 0, len(text)
    return start.start(), len(text.rstrip().removesuffix("```"))


def _context(holder: Object, starts: list[int]) -> list[str]:
    """What the plan, and each group in it, says around the stories, which begin at the sorted `starts`."""
    holding = [key for key, (_, start, end) in holder.spans.items() if bisect(starts, start) < bisect(starts, end)]
    shown = {"description", "metadata", *GROUPS, *list_keys(holder), *map(plain_key, holding)}
    found = [holder.text("description"), *_details(holder, shown)]
    for key in holding:
        for group in as_list(holder[key]) if plain_key(key) not in GROUPS else ():
            if isinstance(group, Object) and bisect(starts, group.start) == bisect(starts, group.start - 1):
                found += _context(group, starts)
    return found


def _rank(story: Object) -> float:
    priority = story.text("priority").lower()
    number = re.match(r"p?(-?\d+(?:\.\d+)?)", priority)
    return float(number[1]) if number else _RANKS.get(markdown.words(priority).partition(" ")[0], float("inf"))


def _task(document: Document, name: str, story: Object) -> Task:
    description = story.text("description", "story", "userstory")
    title = one_line(story.text("title", "name", "task", "feature") or description)
    listed = as_list(story.value(*CRITERIA))
    criteria = tuple(filter(None, map(_criterion, listed)))
    holders = [*(item for item in listed if isinstance(item, Object)), story]
    needs = as_list(story.value(*_DEPENDS))
    if not all(as_text(need) or need == "" for need in needs):
        raise refusal(document, story.offset(*_DEPENDS), f"the dependencies of story {name} must be a list of ids.")
    details = _details(story, {"id", "title", "description", "priority", *CRITERIA, *_DEPENDS})
    text = "\n\n".join(dict.fromkeys(filter(None, [story.text("title"), story.text("description"), *details])))
    text = text or title
    if not title and not criteria:
        raise refusal(document, story.start, f'story {name} has no "title" or "description". Add one.')
    return Task(
        id=name,
        title=title or one_line(criteria[0]),
        text=(text + markdown.titled_list("Acceptance criteria", criteria)).strip(),
        depends_on=tuple(
            part.strip()
            for need in needs
            for part in as_text(need).split(",")
            if part.strip().lower() not in ("", "none")
        ),
        files=tuple(
            filter(is_path, story.texts("files") + story.texts("filestocreate") + story.texts("filestomodify"))
        ),
        criteria=criteria or (text,),
        proof=tuple(dict.fromkeys(command for holder in holders for command in holder.texts("testcommand"))),
        risk=risk_of(story.text("risk")),
        commit_type=commit_type_of(story.text("type")),
        test_first=wants_failing_test(title, criteria),
    )


def _criterion(item: Any) -> str:
    if isinstance(item, Object):
        return item.text("text", "description", "criterion", "title") or "; ".join(_details(item, {"id"}))
    return "; ".join(map(_criterion, item)) if isinstance(item, list) else as_text(item)


def _details(holder: Object, shown: set[str]) -> list[str]:
    """Every other key as text, so that the coder is told all that the plan says."""
    found = []
    for key, value in holder.items():
        name = plain_key(key)
        if name in shown or name in STATE_KEYS or _BOOKKEEPING.fullmatch(name) or not value:
            continue
        if isinstance(value, list) and all(map(as_text, value)):
            found.append(markdown.titled_list(key, [as_text(item) for item in value]).strip())
        else:
            found.append(f"{key}: {as_text(value) or json.dumps(value, ensure_ascii=False)}")
    return found


def _checks(head: Object) -> tuple[str, ...]:
    metadata = head.value("metadata")
    gates = (metadata.value(*_CHECKS) if isinstance(metadata, Object) else None) or head.value(*_CHECKS)
    entries = (
        [item for value in gates.values() for item in as_list(value)] if isinstance(gates, Object) else as_list(gates)
    )
    texts = [
        entry.text("command") if isinstance(entry, Object) else entry.strip()
        for entry in entries
        if isinstance(entry, Object | str)
    ]
    # Some files put sentences here: "Verify in a browser", "pnpm lint passes".
    commands = [markdown.whole_span(text) or text for text in texts]
    return tuple(
        text
        for text in commands
        if text and not re.search(r"^[A-Z][a-z]+\b|^\d+%|\s(?:passes|pass|succeeds)\.?$", text)
    )
