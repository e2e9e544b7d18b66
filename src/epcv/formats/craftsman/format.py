"""The Craftsman format, which builds one plan from a folder's task files and its tracker."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from epcv.change.plan import Capabilities, IgnoredBox, Phase, Plan, PlanStatus, Task
from epcv.files import Document, write_text
from epcv.formats.base import Mark
from epcv.formats.craftsman.depends import resolve
from epcv.formats.craftsman.folder import Folder, has_task_files, read_folder
from epcv.formats.craftsman.progress_json import mark_json
from epcv.formats.craftsman.rows import add_rows, mark_rows
from epcv.formats.craftsman.task import PhaseName, TaskFile, parse_task_file, phase_of
from epcv.formats.craftsman.tracker import PROGRESS_FILE, Entry, parse_tracker
from epcv.formats.markup import markdown
from epcv.formats.open_boxes import ignored_boxes
from epcv.formats.protected import protected_in
from epcv.formats.source import check_count, id_key, natural_key, parsed, text_of
from epcv.text import inline

_DO_NOT_TOUCH = r"(?:\d+ )?(?:files )?(?:do not|don t) (?:touch|modify)(?: list| files)?"
_natural = lru_cache(maxsize=8192)(natural_key)


class _Source(NamedTuple):
    """What the folder says of one task. It has a file, an entry in the tracker, or both, and the file wins."""

    id: str
    file: TaskFile | None
    entry: Entry | None

    def depends(self) -> str | None:
        if self.file and self.file.depends is not None:
            return self.file.depends
        return self.entry.depends if self.entry else None

    def phase(self) -> PhaseName | None:
        if self.file and self.file.phase:
            return self.file.phase
        return self.entry.phase if self.entry else None


class _Outline(NamedTuple):
    """A phase that the design describes, and that has no tasks yet."""

    title: str = ""
    text: str = ""


class Craftsman:
    name = "craftsman"
    description = "a Craftsman folder (03-tasks-NN-name.md files, or a task table in PROGRESS.md)"

    def detect(self, path: Path) -> bool:
        if not path.is_dir():
            return False
        return has_task_files(path) or bool(_entries(read_folder(path)))

    def read(self, path: Path) -> Plan:
        folder = read_folder(path)
        sources = _sources(folder)
        outlines = parsed(folder.design, _outlines) if folder.design else {}
        labels = _phase_labels(sources, outlines)
        phases = _phases(sources, labels, outlines)
        do_not_touch = [pattern for file in folder.context for pattern in parsed(file, _do_not_touch)]
        overviews = [file for file in (folder.design, folder.progress) if file and file.exists()]
        other_files = [*folder.context, folder.design, folder.specification, folder.progress, folder.progress_json]
        return Plan(
            format=self.name,
            path=path,
            title=_title(folder),
            tasks=_tasks(sources, labels, phases),
            phases=tuple(phases.values()),
            context="\n\n".join(map(text_of, folder.context)),
            specification=text_of(folder.specification),
            design=text_of(folder.design),
            do_not_touch=tuple(dict.fromkeys(do_not_touch)),
            files=(*folder.task_files.values(), *(file for file in other_files if file)),
            ignored=tuple(box for file in overviews for box in parsed(file, _ignored)),
            capabilities=Capabilities(task_files=True, status_file=True),
        )

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        folder = read_folder(path)
        json_tracker = folder.json_tracker()
        if json_tracker:
            tasks = {task.id: task for task in self.read(path).tasks}
            file_names = {task_id: file.name for task_id, file in folder.task_files.items()}
            mark_json(json_tracker, marks, tasks, file_names)
        else:
            self._add_missing_rows(folder, marks)
        tracker = folder.tracker()
        if tracker:
            tracker.document.save(mark_rows(tracker, marks))
        statuses = {key: entry.status for key, entry in _entries(folder).items()}
        return {task_id: statuses.get(id_key(task_id), "pending") for task_id in marks}

    def _add_missing_rows(self, folder: Folder, marks: Mapping[str, Mark]) -> None:
        """Make sure that PROGRESS.md exists, and has a row for each marked task."""
        tracker = folder.tracker()
        if tracker and all(id_key(task_id) in tracker.rows for task_id in marks):
            return
        plan = self.read(folder.path)
        if not tracker:
            write_text(folder.progress, f"# Progress Tracker: {inline(plan.title)}\n\n## Task Progress by Phase\n")
        add_rows(parsed(folder.progress, parse_tracker), plan)


def _entries(folder: Folder) -> dict[str, Entry]:
    """Return each task's entry by `id_key`, from progress.json or else from PROGRESS.md."""
    json_tracker = folder.json_tracker()
    if json_tracker:
        return json_tracker.entries
    tracker = folder.tracker()
    if tracker:
        return {key: row.entry for key, row in tracker.rows.items()}
    return {}


def _sources(folder: Folder) -> list[_Source]:
    """Pair each task file with its entry, in the order of their ids. An id is spelled as in the file's name."""
    entries = _entries(folder)
    files = {task_id: parsed(file, parse_task_file) for task_id, file in folder.task_files.items()}
    ids = {key: entry.id for key, entry in entries.items()}
    ids |= {id_key(task_id): task_id for task_id in files}
    check_count(folder.path, len(ids))
    sources = [_Source(task_id, files.get(task_id), entries.get(key)) for key, task_id in ids.items()]
    return sorted(sources, key=lambda source: _natural(source.id))


def _tasks(sources: Sequence[_Source], labels: Mapping[str, str], phases: Mapping[str, Phase]) -> tuple[Task, ...]:
    """Return the tasks by phase, and then by id."""
    numbers = {task_id: phases[label].number for task_id, label in labels.items()}
    in_order = sorted(sources, key=lambda source: numbers.get(source.id, 1))
    ids = {id_key(source.id): source.id for source in in_order}
    tasks = []
    for source in in_order:
        stated = source.depends()
        depends_on = resolve(stated, source.id, ids, labels) if stated else ()
        tasks.append(_task(source, numbers.get(source.id, 1), depends_on))
    return tuple(tasks)


@lru_cache(maxsize=8192)
def _task(source: _Source, phase: int, depends_on: tuple[str, ...]) -> Task:
    entry = source.entry or Entry(source.id, title="", status="pending")
    if source.file:
        task = source.file.task
        feedback = source.file.feedback or entry.notes
    else:
        task = Task(source.id, markdown.unescape(entry.title))
        feedback = entry.notes
    return replace(
        task,
        id=source.id,
        title=task.title or f"Task {source.id}",
        status=entry.status,
        phase=phase,
        depends_on=depends_on,
        feedback=feedback if entry.status == "incomplete" else "",
    )


def _phase_labels(sources: Sequence[_Source], outlines: Mapping[str, _Outline]) -> dict[str, str]:
    """Return each task's phase label, if the plan has phases. A task that names none joins the one before it."""
    stated = {source.id: source.phase() for source in sources}
    first = next((phase for phase in stated.values() if phase), None)
    if not first and not outlines:
        return {}
    # The tasks before the first that names a phase are in phase 1, unless the phases are not counted from 1.
    label = "1"
    if first and not _is_phase_number(first.label):
        label = first.label
    labels = {}
    for task_id, phase in stated.items():
        if phase:
            label = phase.label
        labels[task_id] = label
    return labels


def _phases(
    sources: Sequence[_Source], labels: Mapping[str, str], outlines: Mapping[str, _Outline]
) -> dict[str, Phase]:
    """Return each phase by its label. Unless every label is a number above 0, they are numbered afresh from 1."""
    titles = _phase_titles(sources)
    with_tasks = set(labels.values())
    order = sorted(with_tasks | set(outlines), key=natural_key)
    keeps_numbers = all(map(_is_phase_number, order))
    phases = {}
    for position, label in enumerate(order, 1):
        number = int(label) if keeps_numbers else position
        outline = outlines.get(label, _Outline())
        title = titles.get(label) or outline.title or f"Phase {number}"
        if label in with_tasks:
            phases[label] = Phase(number, title)
        else:
            phases[label] = Phase(number, title, outline.text)
    return phases


def _phase_titles(sources: Sequence[_Source]) -> dict[str, str]:
    """Return the first title that a task file gives each label, or else the first that the tracker does."""
    named = [source.file.phase for source in sources if source.file]
    named += [source.entry.phase for source in sources if source.entry]
    return {phase.label: phase.title for phase in reversed(named) if phase and phase.title}


def _is_phase_number(label: str) -> bool:
    return label.isdigit() and label != "0"


def _outlines(document: Document) -> dict[str, _Outline]:
    """Return, by label, each phase whose section in the design opens with `**Outline**:`. The last one counts."""
    lines = markdown.scan(document.text)
    found = {}
    for index, line in enumerate(lines):
        if not line.title.lower().startswith("phase"):
            continue
        phase = phase_of(line.title)
        body = [row for row in markdown.section_body(lines, index) if row.kind != "comment"]
        outline = re.match(r"\*\*Outline\*\*:\s*(\S.*)", markdown.joined(body), re.DOTALL)
        if phase and outline:
            found[phase.label] = _Outline(phase.title, outline[1])
    return found


def _do_not_touch(document: Document) -> tuple[str, ...]:
    lines = markdown.scan(document.text)
    return protected_in(markdown.sections(lines, _DO_NOT_TOUCH))


def _title(folder: Folder) -> str:
    """Return the title in progress.json, the design, the specification or PROGRESS.md, or else the folder's name."""
    json_tracker = folder.json_tracker()
    if json_tracker and json_tracker.title:
        return json_tracker.title
    files = [folder.design, folder.specification]
    if folder.progress.exists():
        files.append(folder.progress)
    for file in files:
        if file and (title := parsed(file, _document_title)):
            return title
    return folder.path.name


def _document_title(document: Document) -> str:
    lines = markdown.scan(document.text[:4000])
    return markdown.unescape(markdown.plan_title(lines))


def _ignored(document: Document) -> tuple[IgnoredBox, ...]:
    """Return the open boxes of the design or of PROGRESS.md. One in a table there is a task's status."""
    lines = markdown.scan(document.text)
    rows = {line.start for line in lines if "|" in line.text and not markdown.BULLET.match(line.text)}
    if document.path.name.lower() != PROGRESS_FILE.lower():
        rows = set()
    return ignored_boxes(document, lines, rows, lambda _: f"it is in {document.path.name}, and in no task's file")
