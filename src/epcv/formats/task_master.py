"""Task Master's tasks.json: the tasks of one tag, with their subtasks as steps. Only statuses are written back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from epcv.change.plan import IgnoredBox, Plan, PlanStatus, Task, TaskStatus
from epcv.errors import PlanError
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.failing_tests import wants_failing_test
from epcv.formats.fields import status_of
from epcv.formats.markup import jsonc
from epcv.formats.markup.jsonc import Array, Object, objects_in
from epcv.formats.ordering import in_running_order, in_sequence, resolved
from epcv.formats.source import load, parsed, refusal, refuse_duplicates
from epcv.text import one_line

_DEFAULT_TAG = "master"
_OWN_KEYS = ("teststrategy", "subtasks")
_PRD_KEYS = ("passes", "complete", "acceptancecriteria")
_RANKS = {"critical": 0, "high": 1, "medium": 2, "low": 3}
_WORDS: dict[TaskStatus, str] = {
    "pending": "pending",
    "running": "in-progress",
    "done": "done",
    "failed": "pending",
    "blocked": "pending",
    "skipped": "deferred",
}
"""Task Master has no word for a failed task, and works out by itself which are blocked."""
_SETTLED = ("done", "skipped")


@dataclass(frozen=True)
class _TasksFile:
    """A parsed tasks.json. A file of the older layout, without tags, has just the default tag."""

    document: Document
    tags: dict[str, Object]


class TaskMaster:
    name = "task-master"
    description = "Task Master's tasks.json"

    def detect(self, path: Path) -> bool:
        if not path.is_file() or path.suffix.lower() != ".json" or '"tasks"' not in load(path).text:
            return False
        return parsed(path, _is_tasks_file)

    def read(self, path: Path) -> Plan:
        file = parsed(path, _parse)
        tag = _current_tag(file)
        tasks = _tasks(file.document, file.tags[tag])
        state_file = _state_file(path)
        return Plan(
            format=self.name,
            path=path,
            title=f"Task Master: {one_line(tag)}",
            tasks=tuple(tasks),
            files=(path, state_file) if state_file else (path,),
            ignored=tuple(_in_other_tags(file, tag)),
        )

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        file = parsed(path, _parse)
        edits: list[Edit] = []
        for entry in _entries(file.tags[_current_tag(file)]):
            if entry.text("id") in marks:
                edits += _status_edits(file.document, entry, marks[entry.text("id")].status)
        file.document.save(edits)
        return {task.id: task.status for task in self.read(path).tasks if task.id in marks}


def _is_tasks_file(document: Document) -> bool:
    start, end = jsonc.span_in(document.text)
    try:
        root = jsonc.loads(document.text[start:end])
    except ValueError:
        # Reading it names the fault.
        return document.path.name.lower() == "tasks.json"
    tags = _tags(root)
    entries = [entry for tag in tags.values() for entry in _entries(tag)]
    is_untagged = tags.get(_DEFAULT_TAG) is root
    if not entries or (is_untagged and any(entry.key(*_PRD_KEYS) for entry in entries)):
        return False
    if document.path.name.lower() == "tasks.json":
        return is_untagged or _DEFAULT_TAG in tags or not any(entry.key("passes") for entry in entries)
    return document.path.stem.lower() != "prd" and any(entry.key(*_OWN_KEYS) for entry in entries)


def _parse(document: Document) -> _TasksFile:
    return _TasksFile(document, _tags(jsonc.parse(document, *jsonc.span_in(document.text))))


def _tags(root: object) -> dict[str, Object]:
    if not isinstance(root, Object):
        return {}
    if isinstance(root.get("tasks"), Array):
        return {_DEFAULT_TAG: root}
    return {name: tag for name, tag in root.items() if isinstance(tag, Object) and isinstance(tag.get("tasks"), Array)}


def _entries(tag: Object) -> list[Object]:
    return objects_in(tag["tasks"])


def _state_file(path: Path) -> Path | None:
    """Return the .taskmaster/state.json that goes with a .taskmaster/tasks/tasks.json, if there is one."""
    file = path.parent.parent / "state.json"
    if file.parent.name == ".taskmaster" and file.is_file():
        return file
    return None


def _current_tag(file: _TasksFile) -> str:
    """Return the tag that `task-master use-tag` has chosen, or else the default one, or the only one with tasks."""
    path = file.document.path
    if state_file := _state_file(path):
        state = parsed(state_file, jsonc.parse)
        if isinstance(state, Object) and state.text("currenttag") in file.tags:
            return state.text("currenttag")
    with_tasks = [name for name, tag in file.tags.items() if tag["tasks"]]
    if _DEFAULT_TAG in with_tasks:
        return _DEFAULT_TAG
    if len(with_tasks) == 1:
        return with_tasks[0]
    raise PlanError(f"{path} has the tags {', '.join(with_tasks)}. Choose one with: task-master use-tag NAME")


def _tasks(document: Document, tag: Object) -> list[Task]:
    """Return the tasks by priority and then in file order, with each after those that it depends on."""
    entries = _entries(tag)
    if not entries or len(entries) < len(tag["tasks"]):
        raise refusal(document, tag["tasks"].start, "this list must hold tasks, each an object with an id and a title.")
    refuse_duplicates(document, ((entry.text("id"), entry.offset("id")) for entry in entries))
    by_priority = sorted(entries, key=lambda entry: _RANKS.get(entry.text("priority").lower(), _RANKS["medium"]))
    tasks = in_running_order(resolved([_task(document, entry) for entry in by_priority]))
    if any(task.depends_on for task in tasks):
        return tasks
    # With no dependency stated anywhere, the order is all that keeps one task from running beside another.
    return in_sequence([task] for task in tasks)


def _task(document: Document, entry: Object) -> Task:
    task_id = entry.text("id")
    title = one_line(entry.text("title", "description"))
    if not task_id or not title:
        raise refusal(document, entry.start, 'this task needs an "id" and a "title".')
    steps = _steps(document, entry)
    paragraphs = _paragraphs(entry)
    for number, step in enumerate(steps, 1):
        paragraphs += [f"## Step {number}", *_paragraphs(step)]
    criteria = [entry.text("description") or title]
    criteria += [f"Step {number} is done: {step.text('title', 'description')}" for number, step in enumerate(steps, 1)]
    if strategy := entry.text("teststrategy"):
        criteria.append(f"It is tested as its test strategy says: {one_line(strategy, 300)}")
    # A dependency on a subtask, such as "3.2", is one on its task.
    needed = [name.partition(".")[0] for name in entry.texts("dependencies")]
    return Task(
        id=task_id,
        title=title,
        text="\n\n".join(paragraphs),
        status=_task_status(document, entry),
        depends_on=tuple(name for name in needed if name != task_id),
        criteria=tuple(criteria),
        test_first=wants_failing_test(title),
    )


def _paragraphs(entry: Object) -> list[str]:
    paragraphs = [entry.text(key) for key in ("title", "description", "details", "acceptancecriteria")]
    if strategy := entry.text("teststrategy"):
        paragraphs.append(f"Test strategy: {strategy}")
    return [text for text in paragraphs if text]


def _steps(document: Document, entry: Object) -> list[Object]:
    """Return a task's subtasks, without those that are deferred or cancelled."""
    return [step for step in objects_in(entry.value("subtasks")) if _own_status(document, step) != "skipped"]


def _task_status(document: Document, entry: Object) -> PlanStatus:
    status = _own_status(document, entry)
    if status == "done" and any(_own_status(document, step) != "done" for step in _steps(document, entry)):
        return "pending"
    return status


def _own_status(document: Document, entry: Object) -> PlanStatus:
    word = entry.text("status")
    if word.lower() == "deferred":
        return "skipped"
    status = status_of(word)
    if status is None:
        cause = f"cannot tell what {word!r} means. Use pending, in-progress, review, done, deferred or cancelled."
        raise refusal(document, entry.offset("status"), cause)
    return status


def _status_edits(document: Document, entry: Object, status: TaskStatus) -> Iterator[Edit]:
    word = _WORDS[status]
    if _task_status(document, entry) == status:
        return
    holders = [entry]
    if status == "done":
        holders += [step for step in _steps(document, entry) if _own_status(document, step) != "done"]
    for holder in holders:
        if holder.text("status") != word:
            yield holder.put(document.text, holder.key("status") or "status", word)


def _in_other_tags(file: _TasksFile, current: str) -> Iterator[IgnoredBox]:
    """Yield the open tasks of the other tags."""
    text = file.document.text
    line = 1
    counted_to = 0
    for name, tag in file.tags.items():
        if name == current:
            continue
        for entry in _entries(tag):
            word = entry.text("status").lower()
            if word == "deferred" or status_of(word) in _SETTLED:
                continue
            line += text.count("\n", counted_to, entry.start)
            counted_to = entry.start
            title = one_line(f"{entry.text('id')}. {entry.text('title')}")
            yield IgnoredBox(
                line, title, f"it has the tag {one_line(name)}, and the current tag is {one_line(current)}"
            )
