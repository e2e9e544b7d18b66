"""Craftsman folders: task files, with their statuses in PROGRESS.md or progress.json."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from epcv.change.plan import Capabilities, Phase, Plan, PlanStatus, Task
from epcv.files import Document, write_text
from epcv.formats.base import Mark
from epcv.formats.craftsman.depends import resolve
from epcv.formats.craftsman.folder import Folder, has_task_files, survey
from epcv.formats.craftsman.progress_json import mark_json
from epcv.formats.craftsman.rows import add_rows
from epcv.formats.craftsman.task import TaskFile, parse_task_file, phase_of
from epcv.formats.craftsman.tracker import Entry, mark_rows, parse_tracker
from epcv.formats.markup import markdown
from epcv.formats.protected import protected_in
from epcv.formats.source import check_count, id_key, natural, parsed, text_of
from epcv.text import inline

_DO_NOT_TOUCH = r"(?:\d+ )?(?:files )?(?:do not|don t) (?:touch|modify)(?: list| files)?"


class Craftsman:
    name = "craftsman"
    description = "a Craftsman folder (03-tasks-NN-name.md files, or a task table in PROGRESS.md)"

    def detect(self, path: Path) -> bool:
        return path.is_dir() and (has_task_files(path) or bool(_entries(survey(path))))

    def read(self, path: Path) -> Plan:
        folder = survey(path)
        entries = _entries(folder)
        contents = {task_id: parsed(file, parse_task_file) for task_id, file in folder.task_files.items()}
        ids = {key: entry.id for key, entry in entries.items()} | {id_key(task_id): task_id for task_id in contents}
        check_count(path, len(ids))
        order = sorted(ids.items(), key=lambda pair: _natural(pair[1]))
        sources = {task_id: (contents.get(task_id), entries.get(key)) for key, task_id in order}
        outlines = parsed(folder.design, _outlines) if folder.design else {}
        labels, phases = _phases(sources, outlines)
        numbers = {task_id: phases[labels[task_id]].number if phases else 1 for task_id in sources}
        ids = dict(sorted(order, key=lambda pair: numbers[pair[1]]))
        tasks = []
        for task_id in ids.values():
            content, entry = sources[task_id]
            stated = content.depends if content and content.depends is not None else entry.depends if entry else None
            needs = resolve(stated, task_id, ids, labels) if stated else ()
            tasks.append(_task(task_id, content, entry, numbers[task_id], needs))
        others = [*folder.context, folder.design, folder.specification, folder.progress, folder.progress_json]
        return Plan(
            format=self.name,
            path=path,
            title=_title(folder),
            tasks=tuple(tasks),
            phases=tuple(phases.values()),
            context="\n\n".join(map(text_of, folder.context)),
            specification=text_of(folder.specification),
            design=text_of(folder.design),
            do_not_touch=tuple(dict.fromkeys(path for file in folder.context for path in parsed(file, _do_not_touch))),
            files=(*folder.task_files.values(), *filter(None, others)),
            capabilities=Capabilities(task_files=True, status_file=True),
        )

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        folder = survey(path)
        if json_tracker := folder.json_tracker():
            tasks = {task.id: task for task in self.read(path).tasks}
            mark_json(json_tracker, marks, tasks, {task_id: file.name for task_id, file in folder.task_files.items()})
        elif not (tracker := folder.tracker()) or any(id_key(task_id) not in tracker.rows for task_id in marks):
            plan = self.read(path)
            if not tracker:
                write_text(folder.progress, f"# Progress Tracker: {inline(plan.title)}\n\n## Task Progress by Phase\n")
            add_rows(parsed(folder.progress, parse_tracker), plan)
        if tracker := folder.tracker():
            tracker.document.save(mark_rows(tracker, marks))
        entries = _entries(folder)
        return {task_id: entry.status if (entry := entries.get(id_key(task_id))) else "pending" for task_id in marks}


_natural = lru_cache(maxsize=8192)(natural)


def _entries(folder: Folder) -> dict[str, Entry]:
    if json_tracker := folder.json_tracker():
        return json_tracker.entries
    return {key: row.entry for key, row in tracker.rows.items()} if (tracker := folder.tracker()) else {}


@lru_cache(maxsize=8192)
def _task(task_id: str, content: TaskFile | None, entry: Entry | None, phase: int, needs: tuple[str, ...]) -> Task:
    task = content.task if content else Task(task_id, markdown.unescape(entry.title) if entry else "")
    status = entry.status if entry else "pending"
    feedback = (content.feedback if content else "") or (entry.notes if entry else "")
    return replace(
        task,
        id=task_id,
        title=task.title or f"Task {task_id}",
        status=status,
        phase=phase,
        depends_on=needs,
        feedback=feedback if status == "incomplete" else "",
    )


def _phases(
    sources: Mapping[str, tuple[TaskFile | None, Entry | None]], outlines: Mapping[str, tuple[str, str]]
) -> tuple[dict[str, str], dict[str, Phase]]:
    """Each task's phase label, and each label's phase. A task that names none joins the one before it."""
    stated = {
        task_id: (content.phase if content else None) or (entry.phase if entry else None)
        for task_id, (content, entry) in sources.items()
    }
    if not any(stated.values()) and not outlines:
        return {}, {}
    named = [content.phase for content, _ in sources.values() if content] + [
        entry.phase for _, entry in sources.values() if entry
    ]
    titles = {label: title for label, title in filter(None, reversed(named)) if title}
    first = next((phase[0] for phase in stated.values() if phase), "1")
    labels, label = {}, "1" if first.isdigit() and first != "0" else first
    for task_id, phase in stated.items():
        label = labels[task_id] = phase[0] if phase else label
    used = set(labels.values())
    order = sorted(used | set(outlines), key=natural)
    as_written = all(label.isdigit() and label != "0" for label in order)
    phases = {}
    for position, label in enumerate(order, 1):
        number = int(label) if as_written else position
        planned, outline = outlines.get(label, ("", ""))
        phases[label] = Phase(
            number, titles.get(label) or planned or f"Phase {number}", "" if label in used else outline
        )
    return labels, phases


def _outlines(document: Document) -> dict[str, tuple[str, str]]:
    """The title and text of each phase whose section in the design opens with `**Outline**:`. The last one counts."""
    lines = markdown.scan(document.text)
    found = {}
    for index, line in enumerate(lines):
        if line.level and line.title.lower().startswith("phase") and (phase := phase_of(line.title)):
            body = [row for row in lines[index + 1 : markdown.section_end(lines, index)] if row.kind != "comment"]
            if outline := re.match(r"\*\*Outline\*\*:\s*(\S.*)", markdown.joined(body), re.DOTALL):
                found[phase[0]] = (phase[1], outline[1])
    return found


def _do_not_touch(document: Document) -> tuple[str, ...]:
    return protected_in(markdown.sections(markdown.scan(document.text), _DO_NOT_TOUCH))


def _heading(document: Document) -> str:
    return markdown.unescape(markdown.plan_title(markdown.scan(document.text[:4000])))


def _title(folder: Folder) -> str:
    if (json_tracker := folder.json_tracker()) and json_tracker.title:
        return json_tracker.title
    files = (folder.design, folder.specification, folder.progress if folder.progress.exists() else None)
    return next((title for file in files if file and (title := parsed(file, _heading))), folder.path.name)
