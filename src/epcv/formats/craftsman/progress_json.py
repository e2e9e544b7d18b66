"""progress.json, which holds the statuses in Craftsman's later layout, and .ralph/state.json, which is like it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from epcv.change.plan import Task, TaskStatus
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.craftsman.depends import depends_text
from epcv.formats.craftsman.task import PhaseName, phase_of
from epcv.formats.craftsman.tracker import Entry
from epcv.formats.fields import status_of
from epcv.formats.markup import jsonc
from epcv.formats.markup.jsonc import Array, Object, as_list, objects_in
from epcv.formats.source import id_key, refusal, refuse_duplicates

PROGRESS_JSON = "progress.json"
_WORDS: dict[TaskStatus, str] = {
    "pending": "not_started",
    "running": "in_progress",
    "done": "completed",
    "failed": "incomplete",
    "blocked": "incomplete",
    "skipped": "skipped",
}


@dataclass(frozen=True)
class JsonTracker:
    """A parsed progress.json."""

    document: Document
    title: str
    tasks: Array
    entries: dict[str, Entry]
    """What the file says of each task, by `id_key`."""
    objects: dict[str, Object]
    """The items of `tasks`, by `id_key`."""


def parse_json_tracker(document: Document) -> JsonTracker | None:
    """Read the file. Return None if it is empty, which means that no work has begun, or if it is another tool's."""
    if not jsonc.opening(document.text):
        return None
    root = jsonc.parse(document)
    if not isinstance(root, Object):
        return None
    tasks = root.value("tasks")
    if not isinstance(tasks, Array):
        return None
    phases = _phases(root)
    entries = {}
    objects = {}
    for task in tasks:
        if not isinstance(task, Object) or not task.text("id"):
            raise refusal(document, getattr(task, "start", tasks.start), 'each task must be an object with an "id".')
        key = id_key(task.text("id"))
        entries[key] = _entry(document, task, phases)
        objects[key] = task
    refuse_duplicates(document, ((task.text("id"), task.start) for task in tasks))
    return JsonTracker(document, root.text("title"), tasks, entries, objects)


def _phases(root: Object) -> dict[str, PhaseName]:
    """Return each phase by its id. Its label comes from its name, or else from its id, or else from its position."""
    phases = {}
    for position, phase in enumerate(as_list(root.value("phases")), 1):
        if not isinstance(phase, Object):
            continue
        phase_id = phase.text("id", "n")
        name = phase.text("name", "title")
        if name.lower().startswith("phase") and (by_name := phase_of(name)):
            phases[phase_id] = by_name
        elif by_id := phase_of(phase_id):
            phases[phase_id] = PhaseName(by_id.label, name)
        else:
            phases[phase_id] = PhaseName(str(position), name)
    return phases


def _entry(document: Document, task: Object, phases: Mapping[str, PhaseName]) -> Entry:
    task_id = task.text("id")
    status = status_of(task.text("status"))
    if status is None:
        known = ", ".join(dict.fromkeys(_WORDS.values()))
        cause = f"cannot tell the status of task {task_id} from {task.text('status')!r}. Use one of: {known}."
        raise refusal(document, task.offset("status"), cause)
    phase_id = task.text("phaseid", "phase")
    inspections = objects_in(task.value("inspectionhistory"))
    return Entry(
        id=task_id,
        title=task.text("title"),
        status=status,
        phase=phases.get(phase_id) or phase_of(phase_id),
        depends=depends_text(list(task.texts("dependencies", "dependson"))),
        notes=inspections[-1].text("notes") if inspections else task.text("feedback"),
    )


def mark_json(
    tracker: JsonTracker, marks: Mapping[str, Mark], tasks: Mapping[str, Task], files: Mapping[str, str]
) -> None:
    """Write these statuses. A task with no entry gets one, unless it is pending. `files` has the task files' names."""
    edits = []
    new_entries = []
    for task_id, mark in marks.items():
        word = _WORDS[mark.status]
        key = id_key(task_id)
        if key not in tracker.objects:
            if mark.status != "pending":
                new_entries.append(_new_entry(tracker, tasks, task_id, files[task_id], word))
        elif tracker.entries[key].status not in (mark.status, status_of(word)):
            task = tracker.objects[key]
            edits.append(task.put(tracker.document.text, task.key("status") or "status", word))
    if new_entries:
        text = ",".join(f"\n    {entry}" for entry in new_entries)
        if tracker.tasks:
            text = "," + text
        edits.append(Edit(tracker.tasks.last_end, tracker.tasks.last_end, text))
    tracker.document.save(edits)


def _new_entry(tracker: JsonTracker, tasks: Mapping[str, Task], task_id: str, file_name: str, word: str) -> str:
    """Return the JSON for a task. Its `phase_id` is that of the first entry in the same phase."""
    task = tasks[task_id]
    entry: dict[str, object] = {"id": task_id, "file": file_name, "title": task.title, "status": word}
    same_phase = (id_key(other.id) for other in tasks.values() if other.phase == task.phase)
    phase_id = next((tracker.objects[key].text("phaseid") for key in same_phase if key in tracker.objects), "")
    if phase_id:
        entry["phase_id"] = phase_id
    entry["dependencies"] = task.depends_on
    return json.dumps(entry)


def drop_json(tracker: JsonTracker, kept: set[str]) -> None:
    """Remove the entry of each task whose `id_key` is not in `kept`."""
    if kept.issuperset(tracker.objects):
        return
    text = tracker.document.text
    first_start = tracker.tasks[0].start
    separator = "," + text[tracker.tasks.start + 1 : first_start]
    remaining = [text[task.start : task.end] for key, task in tracker.objects.items() if key in kept]
    tracker.document.save([Edit(first_start, tracker.tasks.last_end, separator.join(remaining))])
