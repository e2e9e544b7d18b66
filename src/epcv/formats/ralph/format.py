"""RALPH Runner: the steps are JSON in PLAN.md, and their statuses are in STATUS.md."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from epcv.change.plan import Capabilities, Plan, PlanStatus, Task
from epcv.errors import PlanError
from epcv.files import Document
from epcv.formats.base import Mark
from epcv.formats.failing_tests import wants_failing_test
from epcv.formats.fields import commit_type_of, risk_of
from epcv.formats.markup import jsonc, markdown
from epcv.formats.markup.jsonc import Array, Object, plain_key
from epcv.formats.ordering import in_phases, in_running_order, in_sequence, resolved
from epcv.formats.ralph.status import mark_steps, read_statuses
from epcv.formats.source import companion, id_key, load, parsed, refusal, refuse_conflicts, refuse_duplicates
from epcv.text import fenced, one_line

_STEPS = re.compile(r'"steps"\s*:\s*\[', re.IGNORECASE)
_ACTION = re.compile(r'"action"\s*:\s*"\s*(?:run.?terminal|create.?file|copilot.?task)', re.IGNORECASE)
_NEEDS = {"runterminal": "command", "createfile": "path", "copilottask": "instruction"}


class Ralph:
    name = "ralph"
    description = 'a RALPH Runner PLAN.md (a fenced json block with "steps")'

    def detect(self, path: Path) -> bool:
        text = load(path).text if path.is_file() else ""
        if not _STEPS.search(text) or jsonc.opening(text) == "{":
            return False
        return bool(_ACTION.search(text)) or (path.name.lower() == "plan.md" and not re.search(r"\[[ xX]\] ", text))

    def read(self, path: Path) -> Plan:
        plan, status_file = parsed(path, _parse), status_path(path)
        statuses = read_statuses(status_file)
        tasks = tuple(replace(task, status=statuses.get(id_key(task.id), "pending")) for task in plan.tasks)
        return replace(plan, tasks=tasks, files=(path, status_file))

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        mark_steps(status_path(path), parsed(path, _parse), marks)
        statuses = read_statuses(status_path(path))
        return {task_id: statuses.get(id_key(task_id), "pending") for task_id in marks}


def status_path(path: Path) -> Path:
    return companion(path, "PLAN.md", "STATUS.md")


def _parse(document: Document) -> Plan:
    refuse_conflicts(document)
    lines = markdown.scan(document.text)
    start, end = _steps_block(document, lines)
    root = jsonc.parse(document, start, end)
    steps = root.value("steps") if isinstance(root, Object) else None
    if not isinstance(steps, Array) or not steps:
        raise refusal(document, start, 'this block must be an object whose "steps" list has at least one step.')
    for step in steps:
        if not isinstance(step, Object) or not re.fullmatch(r"[0-9]{1,9}", step.text("id")):
            at = step.offset("id") if isinstance(step, Object) else steps.start
            raise refusal(document, at, 'each step must be an object whose "id" is a whole number.')
    refuse_duplicates(document, ((step.text("id"), step.offset("id")) for step in steps))
    # RALPH Runner goes by id, whatever the order in the file.
    by_id = sorted((_task(document, step) for step in steps), key=lambda task: int(task.id))
    ordered = in_sequence([task] for task in in_running_order(resolved(by_id)))
    tasks, phases = in_phases(ordered, {step.text("id"): one_line(step.text("phase")) for step in steps})
    before, after = document.text[:start].rstrip("\n").rpartition("\n")[0], document.text[end + 1 :].partition("\n")[2]
    return Plan(
        format=Ralph.name,
        path=document.path,
        title=markdown.plan_title(lines) or document.path.stem,
        tasks=tasks,
        phases=phases,
        context=f"{before.strip()}\n\n{after.strip()}".strip(),
        do_not_touch=root.texts("donottouch"),
        capabilities=Capabilities(status_file=True, resumes_first=True, starts_projects=True),
    )


def _steps_block(document: Document, lines: list[markdown.Line]) -> tuple[int, int]:
    spans = [(body[0].start, body[-1].end) for _, body in markdown.blocks(lines) if body]
    found = [(start, end) for start, end in spans if _STEPS.search(document.text, start, end)]
    found = [(start, end) for start, end in found if _ACTION.search(document.text, start, end)] or found[:1]
    if len(found) > 1:
        first = document.line_at(found[0][0])
        raise refusal(document, found[1][0], f"a second block of steps; the first is on line {first}. Join them.")
    if not found:
        at = steps.start() if (steps := _STEPS.search(document.text)) else 0
        raise refusal(document, at, "the steps must be in a block that opens with ```json and closes with ```.")
    return found[0]


def _task(document: Document, step: Object) -> Task:
    def fault(key: str, cause: str) -> PlanError:
        return refusal(document, step.offset(key), f"step {step.text('id')} {cause}")

    action = plain_key(step.text("action"))
    if action not in _NEEDS:
        raise fault("action", f"has the action {step.text('action')!r}. Use run_terminal, create_file or copilot_task.")
    description, detail = step.text("description"), step.text(_NEEDS[action])
    if not detail and not (action == "copilottask" and description):
        raise fault(_NEEDS[action], f'is a {step.text("action")} step, so it needs "{_NEEDS[action]}", as a string.')
    task = Task(step.text("id"), one_line(description or detail), files=step.texts("files"))
    if action == "runterminal":
        if "\0" in detail:
            raise fault("command", "has a NUL character in its command. Remove it.")
        task, detail = replace(task, action="terminal", command=detail), f"Run:\n\n{fenced(detail, 'sh')}"
    elif action == "createfile":
        path = detail.replace("\\", "/").removeprefix("./")
        if re.match(r"[/~]|[A-Za-z]:", path) or ".." in path.split("/") or "\0" in path:
            raise fault("path", f"creates {detail!r}, outside the repository. Give a path from the repository's root.")
        detail = f"Create the file {markdown.code_span(path)}.\n\n{step.text('instruction')}".strip()
        if content := step.text("content"):
            detail += f"\n\nIts content:\n\n{fenced(content)}"
        task = replace(task, action="create_file", files=(path,))
    text = "\n\n".join(dict.fromkeys(filter(None, (description, detail))))
    criteria = step.texts("acceptance", "acceptancecriteria")
    return replace(
        task,
        text=text + markdown.titled_list("Acceptance criteria", criteria),
        depends_on=step.texts("dependson", "dependencies"),
        criteria=criteria or (text,),
        proof=step.texts("proof"),
        risk=risk_of(step.text("risk")),
        commit_type=commit_type_of(step.text("type") or ("chore" if task.action == "terminal" else "")),
        test_first=task.action != "terminal" and wants_failing_test(task.title, criteria or (detail,)),
    )
