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
from epcv.formats.open_boxes import ignored_boxes
from epcv.formats.ordering import in_phases, in_running_order, in_sequence, resolved
from epcv.formats.ralph.status import mark_steps, read_statuses
from epcv.formats.source import id_key, load, parsed, refusal, refuse_conflicts, refuse_duplicates, status_file_of
from epcv.text import fenced, one_line

_STEPS = re.compile(r'"steps"\s*:\s*\[', re.IGNORECASE)
_ACTION = re.compile(r'"action"\s*:\s*"\s*(?:run.?terminal|create.?file|copilot.?task)', re.IGNORECASE)
_REQUIRED_KEYS = {"runterminal": "command", "createfile": "path", "copilottask": "instruction"}
"""The key that a step must have, for the `plain_key` of each action."""


class Ralph:
    name = "ralph"
    description = 'a RALPH Runner PLAN.md (a fenced json block with "steps")'

    def detect(self, path: Path) -> bool:
        if not path.is_file():
            return False
        text = load(path).text
        if not _STEPS.search(text) or jsonc.opening(text) == "{":
            return False
        if _ACTION.search(text):
            return True
        # With no known action, a PLAN.md is a faulty plan of this format, unless it has another format's check boxes.
        return path.name.lower() == "plan.md" and not re.search(r"\[[ xX]\] ", text)

    def read(self, path: Path) -> Plan:
        plan = parsed(path, _parse)
        status_file = status_path(path)
        statuses = read_statuses(status_file)
        tasks = tuple(replace(task, status=statuses.get(id_key(task.id), "pending")) for task in plan.tasks)
        return replace(plan, tasks=tasks, files=(path, status_file))

    def mark(self, path: Path, marks: Mapping[str, Mark]) -> dict[str, PlanStatus]:
        status_file = status_path(path)
        mark_steps(status_file, parsed(path, _parse), marks)
        statuses = read_statuses(status_file)
        return {task_id: statuses.get(id_key(task_id), "pending") for task_id in marks}


def status_path(path: Path) -> Path:
    """Return the STATUS.md of the plan at `path`."""
    return status_file_of(path, "PLAN.md", "STATUS.md")


def _parse(document: Document) -> Plan:
    """Read PLAN.md alone, so every task is pending."""
    refuse_conflicts(document)
    lines = markdown.scan(document.text)
    start, end = _steps_block(document, lines)
    root = jsonc.parse(document, start, end)
    steps = _steps(document, root, start)
    # RALPH Runner goes by id, whatever the order in the file.
    by_id = sorted((_task(document, step) for step in steps), key=lambda task: int(task.id))
    ordered = in_sequence([task] for task in in_running_order(resolved(by_id)))
    tasks, phases = in_phases(ordered, {step.text("id"): one_line(step.text("phase")) for step in steps})
    return Plan(
        format=Ralph.name,
        path=document.path,
        title=markdown.plan_title(lines) or document.path.stem,
        tasks=tasks,
        phases=phases,
        context=_text_around(document.text, start, end),
        do_not_touch=root.texts("donottouch"),
        ignored=ignored_boxes(document, lines, (), lambda _: "it is no step of the JSON block"),
        capabilities=Capabilities(status_file=True, resumes_first=True, starts_projects=True),
    )


def _steps_block(document: Document, lines: list[markdown.Line]) -> tuple[int, int]:
    """Return where the JSON of the steps starts and ends."""
    text = document.text
    blocks = [(body[0].start, body[-1].end) for _, body in markdown.blocks(lines) if body]
    with_steps = [(start, end) for start, end in blocks if _STEPS.search(text, start, end)]
    if not with_steps:
        steps = _STEPS.search(text)
        offset = steps.start() if steps else 0
        raise refusal(document, offset, "the steps must be in a block that opens with ```json and closes with ```.")
    with_actions = [(start, end) for start, end in with_steps if _ACTION.search(text, start, end)]
    if not with_actions:
        return with_steps[0]
    if len(with_actions) > 1:
        first, second, *_ = (start for start, _ in with_actions)
        cause = f"a second block of steps; the first is on line {document.line_at(first)}. Join them."
        raise refusal(document, second, cause)
    return with_actions[0]


def _text_around(text: str, start: int, end: int) -> str:
    """Return `text` without the code block whose content is from `start` to `end`, and without its fences."""
    before = text[:start].rstrip("\n").rpartition("\n")[0]
    after = text[end + 1 :].partition("\n")[2]
    return f"{before.strip()}\n\n{after.strip()}".strip()


def _steps(document: Document, root: object, start: int) -> list[Object]:
    """Return the steps. Raise PlanError unless there are some, each with its own number."""
    steps = root.value("steps") if isinstance(root, Object) else None
    if not isinstance(steps, Array) or not steps:
        raise refusal(document, start, 'this block must be an object whose "steps" list has at least one step.')
    cause = 'each step must be an object whose "id" is a whole number.'
    for step in steps:
        if not isinstance(step, Object):
            raise refusal(document, steps.start, cause)
        if not re.fullmatch(r"[0-9]{1,9}", step.text("id")):
            raise refusal(document, step.offset("id"), cause)
    refuse_duplicates(document, ((step.text("id"), step.offset("id")) for step in steps))
    return steps


def _task(document: Document, step: Object) -> Task:
    task = _action_task(document, step)
    instruction = task.text
    description = step.text("description")
    paragraphs = dict.fromkeys(text for text in (description, instruction) if text)
    text = "\n\n".join(paragraphs)
    criteria = step.texts("acceptance", "acceptancecriteria")
    is_command = task.action == "terminal"
    default_type = "chore" if is_command else ""
    return replace(
        task,
        text=text + markdown.titled_list("Acceptance criteria", criteria),
        depends_on=step.texts("dependson", "dependencies"),
        criteria=criteria or (text,),
        proof=step.texts("proof"),
        risk=risk_of(step.text("risk")),
        commit_type=commit_type_of(step.text("type") or default_type),
        test_first=not is_command and wants_failing_test(task.title, criteria or (instruction,)),
    )


def _action_task(document: Document, step: Object) -> Task:
    """Return a task with the fields that depend on the step's action. Its text is only the instruction."""
    action = plain_key(step.text("action"))
    if action not in _REQUIRED_KEYS:
        cause = f"has the action {step.text('action')!r}. Use run_terminal, create_file or copilot_task."
        raise _fault(document, step, "action", cause)
    key = _REQUIRED_KEYS[action]
    value = step.text(key)
    description = step.text("description")
    description_is_enough = action == "copilottask" and description
    if not value and not description_is_enough:
        raise _fault(document, step, key, f'is a {step.text("action")} step, so it needs "{key}", as a string.')

    task = Task(step.text("id"), one_line(description or value), text=value, files=step.texts("files"))
    if action == "runterminal":
        if "\0" in value:
            raise _fault(document, step, key, "has a NUL character in its command. Remove it.")
        return replace(task, action="terminal", command=value, text=f"Run:\n\n{fenced(value, 'sh')}")
    if action == "createfile":
        path = value.replace("\\", "/").removeprefix("./")
        if re.match(r"[/~]|[A-Za-z]:", path) or ".." in path.split("/") or "\0" in path:
            cause = f"creates {value!r}, outside the repository. Give a path from the repository's root."
            raise _fault(document, step, key, cause)
        return replace(task, action="create_file", files=(path,), text=_creation_text(step, path))
    return task


def _creation_text(step: Object, path: str) -> str:
    text = f"Create the file {markdown.code_span(path)}.\n\n{step.text('instruction')}".strip()
    content = step.text("content")
    if content:
        text += f"\n\nIts content:\n\n{fenced(content)}"
    return text


def _fault(document: Document, step: Object, key: str, cause: str) -> PlanError:
    return refusal(document, step.offset(key), f"step {step.text('id')} {cause}")
