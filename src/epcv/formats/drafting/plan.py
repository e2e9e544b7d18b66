"""A planner's reply as a Craftsman folder: the design, READBEFORE and the task files."""

import re
from collections.abc import Collection
from pathlib import Path

from epcv.change.plan import Plan
from epcv.change.replies import PlannedTask, PlannerReply
from epcv.errors import PlanError
from epcv.files import Document, Edit, write_text
from epcv.formats.commands import SCRIPT
from epcv.formats.craftsman.depends import depends_text
from epcv.formats.craftsman.folder import read_folder
from epcv.formats.craftsman.format import Craftsman
from epcv.formats.craftsman.progress_json import drop_json
from epcv.formats.craftsman.rows import add_rows, drop_rows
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

_PhaseTitles = dict[int, str] | None
"""Each phase's title by its number, or None for a plan that has no phases and needs none."""


def write_plan(folder: Path, title: str, reply: PlannerReply, *, keep: Collection[str] = ()) -> None:
    """Write the planner's reply. It is added to the tasks in `keep`, and replaces every other task."""
    kept = set(map(id_key, keep))
    before = Craftsman().read(folder) if kept else None
    tasks = _new_tasks(reply, before, kept)
    titles = _phase_titles(title, reply, before, kept)
    if kept:
        _drop_additions(folder, kept)

    files = read_folder(folder)
    design = files.design or folder / "02-plan.md"
    readbefore = files.context[0] if files.context else folder / "03-tasks-00-READBEFORE.md"
    guidance = {"Conventions": prose(reply.read_before), "Do not touch": spans(reply.do_not_touch)}
    documents = [
        (design, f"# Plan: {line(title)}", parts(_design(reply, tasks, titles))),
        (readbefore, f"# Read before any task: {line(title)}", parts(guidance)),
    ]
    for path, heading, body in documents:
        whole = f"{heading}\n\n{body}".rstrip()
        if not kept:
            write_text(path, f"{whole}\n")
        elif not path.exists():
            write_text(path, _addition(whole, tasks))
        elif body:
            _append(load(path), _addition(body, tasks))

    _remove_other_files(folder, kept)
    for task in tasks:
        write_text(folder / _task_file_name(task), task_file(task, titles, readbefore.name))
    drop_other_rows(folder, keep)
    tracker = files.tracker()
    if tracker:
        add_rows(tracker, Craftsman().read(folder))


def keep_only(folder: Path, keep: Collection[str]) -> None:
    """Remove every other task, with what was added to the design and to READBEFORE for it."""
    kept = set(map(id_key, keep))
    _drop_additions(folder, kept)
    _remove_other_files(folder, kept)
    drop_other_rows(folder, keep)


def drop_other_rows(folder: Path, keep: Collection[str]) -> None:
    """Remove every other task from PROGRESS.md and progress.json."""
    files = read_folder(folder)
    kept = set(map(id_key, keep))
    json_tracker = files.json_tracker()
    if json_tracker:
        drop_json(json_tracker, kept)
    tracker = files.tracker()
    if tracker:
        drop_rows(tracker, kept)


def _remove_other_files(folder: Path, kept: set[str]) -> None:
    for task_id, file in read_folder(folder).task_files.items():
        if id_key(task_id) not in kept:
            file.unlink()


def _new_tasks(reply: PlannerReply, before: Plan | None, kept: set[str]) -> list[PlannedTask]:
    """Return the reply's tasks, without the kept ones that the planner merely listed again."""
    kept_titles = {}
    if before:
        kept_titles = {id_key(task.id): task.title for task in before.tasks if id_key(task.id) in kept}
    tasks: dict[str, PlannedTask] = {}
    for task in reply.tasks:
        key = id_key(task.id)
        if kept_titles.get(key) == line(task.title):
            continue
        if key in tasks or key in kept_titles:
            raise PlanError(f"The planner gave the id {task.id} to two tasks. Each task needs its own.")
        tasks[key] = task
    return list(tasks.values())


def _phase_titles(title: str, reply: PlannerReply, before: Plan | None, kept: set[str]) -> _PhaseTitles:
    """Return the titles that the phases now have. A phase with a kept task keeps its title."""
    planned = {phase.number: line(phase.title) for phase in reply.phases}
    numbers = {task.phase or 1 for task in reply.tasks} | set(planned)
    if not before:
        if not planned and numbers == {1}:
            return {1: line(title)}
        return planned
    if not before.phases and numbers == {1}:
        return None
    begun = {task.phase for task in before.tasks if id_key(task.id) in kept}
    old_titles = {phase.number: phase.title for phase in before.phases if phase.title != f"Phase {phase.number}"}
    kept_titles = {number: name for number, name in old_titles.items() if number in begun}
    return old_titles | planned | kept_titles


def _phase_name(number: int, titles: _PhaseTitles) -> str:
    if titles and titles.get(number):
        return f"Phase {number}: {titles[number]}"
    return f"Phase {number}"


def _design(reply: PlannerReply, tasks: list[PlannedTask], titles: _PhaseTitles) -> dict[str, str]:
    """Return the sections of 02-plan.md."""
    return {
        "Overview": prose(reply.summary),
        "Architecture Changes": prose(reply.architecture),
        "Implementation Steps": _implementation_steps(reply, tasks, titles),
        "Testing Strategy": prose(reply.testing_strategy),
        "Risks and Mitigations": bullets(reply.risks),
        "Rollout Considerations": prose(reply.rollout),
    }


def _implementation_steps(reply: PlannerReply, tasks: list[PlannedTask], titles: _PhaseTitles) -> str:
    """Return a section for each phase, with its tasks or, if it has none yet, its outline."""
    texts = {}
    for phase in reply.phases:
        outline = prose(phase.outline) or prose(phase.title) or "To be planned."
        texts[phase.number] = f"**Outline**:\n{outline}"
        if phase.covers:
            texts[phase.number] += f"\n\nCovers: {line(', '.join(phase.covers))}"
    listed: dict[int, list[str]] = {}
    for task in tasks:
        listed.setdefault(task.phase or 1, []).append(f"Task {task.id}: {inline(task.title, 1000)}")
    texts |= {number: bullets(items) for number, items in listed.items()}
    return parts({_phase_name(number, titles): texts[number] for number in sorted(texts)}, level=3)


def _addition(text: str, tasks: list[PlannedTask]) -> str:
    """Put `text` between comments that name its tasks, so that it can be removed with them."""
    ids = ", ".join(task.id for task in tasks)
    return f"<!-- epcv: added for tasks {ids} -->\n\n{text}\n\n{_ADDITION_END}\n"


def _append(document: Document, text: str) -> None:
    """Add `text` at the end of a file, after a blank line."""
    gap = "\n" if document.text.endswith("\n") else "\n\n"
    end = len(document.text)
    document.save([Edit(end, end, gap + text)])


def _drop_additions(folder: Path, kept: set[str]) -> None:
    """Remove each addition that has none of its tasks left. A file that was nothing else goes too."""
    files = read_folder(folder)
    for path in (files.design, *files.context[:1]):
        if path is None:
            continue
        document = load(path)
        edits = _addition_removals(document.text, kept)
        document.save(edits)
        if edits and not load(path).text:
            path.unlink()


def _addition_removals(text: str, kept: set[str]) -> list[Edit]:
    edits = []
    start = None  # Of the addition that is to go, while its end is being looked for.
    for row in markdown.scan(text):
        if row.kind != "comment":
            continue
        opening = _ADDITION.fullmatch(row.text.strip())
        if opening:
            keys = map(id_key, opening[1].split(", "))
            start = row.start if kept.isdisjoint(keys) else None
        elif row.text.strip() == _ADDITION_END and start is not None:
            # The blank line before the addition goes with it.
            if text.endswith("\n\n", 0, start):
                start -= 1
            edits.append(Edit(start, min(row.end + 1, len(text)), ""))
            start = None
    return edits


def _task_file_name(task: PlannedTask) -> str:
    name = slug(task.title) or "task"
    if id_key(task.id) == "0":
        # Otherwise, a task 0 called "Read before" would be taken for READBEFORE.
        name = name.replace("before", "first")
    return f"03-tasks-{task.id}-{name}.md"


def task_file(task: PlannedTask, titles: _PhaseTitles = None, readbefore: str = "") -> str:
    """Return the text of a task file. `readbefore` is the name of the file that applies to every task."""
    fields = {
        "Depends on": depends_text([name for name in map(line, task.depends_on) if name]),
        "Type": _TYPES.get(task.type, task.type.title()),
        "Risk": task.risk.title(),
        "Phase": _phase_name(task.phase or 1, titles) if titles is not None else "",
        "Covers": line(", ".join(task.covers)),
    }
    # A default that the planner did not choose would read as its judgement.
    for name in {"type", "risk"} - task.model_fields_set:
        del fields[name.title()]
    sections = {
        "Objective": prose(task.objective),
        "Non-goals": bullets(task.non_goals),
        "⚠️ Important information": f"[{readbefore}]({readbefore}) applies to this task too." if readbefore else "",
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
    """Return the commands as code blocks, from which `commands_in` reads back the same ones."""
    cleaned = (plain(command).strip() for command in commands)
    commands = [command for command in cleaned if command]
    if not commands:
        return ""
    if all(map(_fits_on_a_line, commands)):
        return fenced("\n".join(commands), "sh")
    return "\n\n".join(fenced(command, SCRIPT) for command in commands)


def _fits_on_a_line(command: str) -> bool:
    """Return whether a command is read back unchanged as one line of a shell block."""
    return not ("\n" in command or command.endswith("\\") or command.startswith(("#", "$ ")))
