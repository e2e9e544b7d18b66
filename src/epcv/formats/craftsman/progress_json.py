"""progress.json, which holds the statuses in Craftsman's later layout, and .ralph/state.json, which is like it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from epcv.change.plan import Task, TaskStatus
from epcv.files import Document, Edit
from epcv.formats.base import Mark
from epcv.formats.craftsman.depends import written
from epcv.formats.craftsman.task import phase_of
from epcv.formats.craftsman.tracker import Entry
from epcv.formats.fields import status_of
from epcv.formats.markup import jsonc
from epcv.formats.markup.jsonc import Array, Object, as_list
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
    document: Document
    title: str
    tasks: Array
    entries: dict[str, Entry]
    objects: dict[str, Object]


def parse_json_tracker(document: Document) -> JsonTracker | None:
    """None for an empty file, which means that no work has begun, and for another tool's file of this name."""
    root = jsonc.parse(document) if jsonc.opening(document.text) else None
    if not isinstance(root, Object) or not isinstance(tasks := root.value("tasks"), Array):
        return None
    phases = {}
    for number, phase in enumerate(as_list(root.value("phases")), 1):
        if isinstance(phase, Object):
            name = phase.text("name", "title")
            named = phase_of(name) if name.lower().startswith("phase") else None
            phases[phase.text("id", "n")] = named or ((phase_of(phase.text("id", "n")) or (str(number),))[0], name)
    entries = []
    for task in tasks:
        if not isinstance(task, Object) or not task.text("id"):
            raise refusal(document, getattr(task, "start", tasks.start), 'each task must be an object with an "id".')
        if (status := status_of(task.text("status"))) is None:
            cause = f"cannot tell the status of task {task.text('id')} from {task.text('status')!r}."
            raise refusal(
                document, task.offset("status"), f"{cause} Use one of: {', '.join(dict.fromkeys(_WORDS.values()))}."
            )
        needs = list(task.texts("dependencies", "dependson"))
        history = [item for item in as_list(task.value("inspectionhistory")) if isinstance(item, Object)]
        phase = phases.get(task.text("phaseid", "phase")) or phase_of(task.text("phaseid", "phase"))
        notes = history[-1].text("notes") if history else task.text("feedback")
        entries.append(Entry(task.text("id"), task.text("title"), status, phase, written(needs), notes))
    refuse_duplicates(document, ((task.text("id"), task.start) for task in tasks))
    keys = [id_key(entry.id) for entry in entries]
    return JsonTracker(
        document, root.text("title"), tasks, dict(zip(keys, entries, strict=True)), dict(zip(keys, tasks, strict=True))
    )


def mark_json(
    tracker: JsonTracker, marks: Mapping[str, Mark], tasks: Mapping[str, Task], files: Mapping[str, str]
) -> None:
    edits, added = [], []
    for task_id, mark in marks.items():
        word, key = _WORDS[mark.status], id_key(task_id)
        if task := tracker.objects.get(key):
            if tracker.entries[key].status not in (mark.status, status_of(word)):
                edits.append(task.put(tracker.document.text, task.key("status") or "status", word))
        elif mark.status != "pending":
            known = tasks[task_id]
            entry = {"id": task_id, "file": files[task_id], "title": known.title, "status": word}
            peers = (tracker.objects.get(id_key(other.id)) for other in tasks.values() if other.phase == known.phase)
            phase_id = next((peer.text("phaseid") for peer in peers if peer), "")
            added.append(
                json.dumps(entry | ({"phase_id": phase_id} if phase_id else {}) | {"dependencies": known.depends_on})
            )
    if added:
        text = ("," if tracker.tasks else "") + "\n    " + ",\n    ".join(added)
        edits.append(Edit(tracker.tasks.last_end, tracker.tasks.last_end, text))
    tracker.document.save(edits)


def drop_json(tracker: JsonTracker, kept: set[str]) -> None:
    """Remove the entry of each task whose `id_key` is not in `kept`."""
    text, tasks = tracker.document.text, tracker.tasks
    if tasks and not kept.issuperset(tracker.objects):
        gap = "," + text[tasks.start + 1 : tasks[0].start]
        left = gap.join(text[task.start : task.end] for key, task in tracker.objects.items() if key in kept)
        tracker.document.save([Edit(tasks[0].start, tasks.last_end, left)])
