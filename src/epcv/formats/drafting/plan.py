"""A planner's reply as a Craftsman folder: the design, READBEFORE and the task files."""

import re
from collections.abc import Collection
from pathlib import Path

from epcv.change.plan import Plan
from epcv.change.replies import PlannedTask, PlannerReply
from epcv.errors import PlanError
from epcv.files import Edit, write_text
from epcv.formats.craftsman.depends import written
from epcv.formats.craftsman.folder import survey
from epcv.formats.craftsman.format import Craftsman
from epcv.formats.craftsman.progress_json import drop_json
from epcv.formats.craftsman.rows import add_rows, drop_rows
from epcv.formats.fields import SCRIPT
from epcv.formats.markup import markdown
from epcv.formats.markup.prose import bullets, line, numbered, parts, prose, spans
from epcv.formats.source import id_key, load
from epcv.text import fenced, inline, plain, slug

_TYPES = {
    "feat": "Feature",
    "refactor": "Refactoring",
    "test": "Testing",
    "docs": "Documentation",
    "perf": "Performance",
    "ci": "CI",
}
_ADDITION = re.compile(r"<!-- epcv: added for tasks (.*) -->")
_ADDITION_END = "<!-- epcv: end of addition -->"


def write_plan(folder: Path, title: str, reply: PlannerReply, *, keep: Collection[str] = ()) -> None:
    """The tasks in `keep` stay as they are, and the reply is added to them. Every other task is replaced."""
    kept = set(map(id_key, keep))
    before = Craftsman().read(folder) if kept else None
    tasks = _new_tasks(reply, before, kept)
    titles = _phase_titles(title, reply, before, kept)
    if kept:
        _drop_additions(folder, kept)
    files = survey(folder)
    readbefore = files.context[0] if files.context else folder / "03-tasks-00-READBEFORE.md"
    design = files.design or folder / "02-plan.md"
    guidance = {"Conventions": prose(reply.read_before), "Do not touch": spans(reply.do_not_touch)}
    for path, name, sections in (
        (design, "Plan", _design(reply, tasks, titles)),
        (readbefore, "Read before any task", guidance),
    ):
        whole = f"# {name}: {line(title)}\n\n{parts(sections)}".rstrip()
        if not kept:
            write_text(path, f"{whole}\n")
        elif text := parts(sections) if path.exists() else whole:
            _add(path, text, [task.id for task in tasks])
    _remove_other_files(folder, kept)
    for task in tasks:
        name = slug(task.title).replace("before", "first" if id_key(task.id) == "0" else "before") or "task"
        write_text(folder / f"03-tasks-{task.id}-{name}.md", _task_file(task, titles, readbefore.name))
    drop_other_rows(folder, keep)
    if tracker := files.tracker():
        add_rows(tracker, Craftsman().read(folder))


def keep_only(folder: Path, keep: Collection[str]) -> None:
    """Remove every other task, with what was added to the design and to READBEFORE for it."""
    kept = set(map(id_key, keep))
    _drop_additions(folder, kept)
    _remove_other_files(folder, kept)
    drop_other_rows(folder, keep)


def _remove_other_files(folder: Path, kept: set[str]) -> None:
    for task_id, file in survey(folder).task_files.items():
        if id_key(task_id) not in kept:
            file.unlink()


def drop_other_rows(folder: Path, keep: Collection[str]) -> None:
    files, kept = survey(folder), set(map(id_key, keep))
    if json_tracker := files.json_tracker():
        drop_json(json_tracker, kept)
    if tracker := files.tracker():
        drop_rows(tracker, kept)


def _new_tasks(reply: PlannerReply, before: Plan | None, kept: set[str]) -> list[PlannedTask]:
    """Without the kept tasks that the planner merely listed again."""
    standing = {id_key(task.id): task.title for task in (before.tasks if before else ()) if id_key(task.id) in kept}
    tasks: dict[str, PlannedTask] = {}
    for task in reply.tasks:
        key = id_key(task.id)
        if standing.get(key) == line(task.title):
            continue
        if key in tasks or key in standing:
            raise PlanError(f"The planner gave the id {task.id} to two tasks. Each task needs its own.")
        tasks[key] = task
    return list(tasks.values())


def _phase_titles(title: str, reply: PlannerReply, before: Plan | None, kept: set[str]) -> dict[int, str] | None:
    """None where the folder has no phases and needs none."""
    planned = {phase.number: line(phase.title) for phase in reply.phases}
    numbers = {task.phase or 1 for task in reply.tasks} | set(planned)
    if not before:
        return planned or ({1: line(title)} if numbers == {1} else {})
    if not before.phases and numbers == {1}:
        return None
    begun = {task.phase for task in before.tasks if id_key(task.id) in kept}
    known = {phase.number: phase.title for phase in before.phases if phase.title != f"Phase {phase.number}"}
    return known | planned | {number: name for number, name in known.items() if number in begun}


def _phase_name(number: int, titles: dict[int, str] | None) -> str:
    return f"Phase {number}: {titles[number]}" if titles and titles.get(number) else f"Phase {number}"


def _design(reply: PlannerReply, tasks: list[PlannedTask], titles: dict[int, str] | None) -> dict[str, str]:
    steps: dict[int, str] = {}
    for phase in reply.phases:
        covers = f"\n\nCovers: {line(', '.join(phase.covers))}" if phase.covers else ""
        steps[phase.number] = f"**Outline**:\n{prose(phase.outline) or prose(phase.title) or 'To be planned.'}{covers}"
    for number in {task.phase or 1 for task in tasks}:
        steps[number] = bullets(
            f"Task {task.id}: {inline(task.title, 1000)}" for task in tasks if (task.phase or 1) == number
        )
    return {
        "Overview": prose(reply.summary),
        "Architecture Changes": prose(reply.architecture),
        "Implementation Steps": parts({_phase_name(number, titles): steps[number] for number in sorted(steps)}, 3),
        "Testing Strategy": prose(reply.testing_strategy),
        "Risks and Mitigations": bullets(reply.risks),
        "Rollout Considerations": prose(reply.rollout),
    }


def _add(path: Path, text: str, ids: list[str]) -> None:
    addition = f"<!-- epcv: added for tasks {', '.join(ids)} -->\n\n{text}\n\n{_ADDITION_END}\n"
    if not path.exists():
        write_text(path, addition)
        return
    document = load(path)
    gap, end = "\n" if document.text.endswith("\n") else "\n\n", len(document.text)
    document.save([Edit(end, end, gap + addition)])


def _drop_additions(folder: Path, kept: set[str]) -> None:
    """Those that have none of their tasks left. A file that was nothing else goes too."""
    files = survey(folder)
    for path in filter(None, (files.design, *files.context[:1])):
        document = load(path)
        edits, start = [], None
        for row in markdown.scan(document.text):
            if row.kind == "comment" and (opening := _ADDITION.fullmatch(row.text.strip())):
                start = None if kept & set(map(id_key, opening[1].split(", "))) else row.start
            elif row.kind == "comment" and row.text.strip() == _ADDITION_END and start is not None:
                blank = document.text.endswith("\n\n", 0, start)
                edits.append(Edit(start - blank, min(row.end + 1, len(document.text)), ""))
                start = None
        document.save(edits)
        if edits and not load(path).text:
            path.unlink()


def _task_file(task: PlannedTask, titles: dict[int, str] | None, readbefore: str) -> str:
    size = len(task.files)
    fields = {
        "Depends on": written([name for name in map(line, task.depends_on) if name]),
        "Estimated complexity": "Low" if size <= 2 else "Medium" if size <= 5 else "High",
        "Type": _TYPES.get(task.type, task.type.title()),
        "Risk": task.risk.title(),
        "Phase": _phase_name(task.phase or 1, titles) if titles is not None else "",
        "Covers": line(", ".join(task.covers)),
    }
    sections = {
        "Objective": prose(task.objective),
        "Non-goals": bullets(task.non_goals),
        "⚠️ Important information": f"[{readbefore}]({readbefore}) applies to this task too.",
        "Files to Modify/Create": spans(task.files),
        "Patterns to Follow": bullets(task.patterns),
        "Detailed Steps": numbered(task.steps),
        "Acceptance Criteria": bullets(task.acceptance, "- [ ]"),
        "Definition of Done": bullets(task.definition_of_done),
        "Testing": bullets(task.tests),
        "Manual Steps": numbered(task.manual_steps),
        "Proof": _proof(task.proof),
        "Rollback": prose(task.rollback),
    }
    header = "\n".join(f"**{name}**: {value}" for name, value in fields.items() if value)
    return f"# Task {task.id}: {line(task.title)}\n\n{header}\n\n{parts(sections)}\n"


def _proof(commands: list[str]) -> str:
    commands = [command for text in commands if (command := plain(text).strip())]
    if any("\n" in command or command.endswith("\\") or command.startswith(("#", "$ ")) for command in commands):
        return "\n\n".join(fenced(command, SCRIPT) for command in commands)
    return fenced("\n".join(commands), "sh") if commands else ""
