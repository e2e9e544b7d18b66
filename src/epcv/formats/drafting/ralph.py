"""A planner's reply as RALPH Runner's PLAN.md and STATUS.md."""

import json
from pathlib import Path

from epcv.change.replies import PlannedTask, PlannerReply
from epcv.errors import PlanError
from epcv.files import write_text
from epcv.formats.markup.prose import bullets, line, numbered, parts, prose
from epcv.formats.ralph.format import Ralph, status_path
from epcv.formats.ralph.status import blank_status_file
from epcv.formats.source import id_key


def write_ralph(path: Path, title: str, reply: PlannerReply) -> None:
    """Replace the plan at `path`, and its STATUS.md. RALPH Runner ignores the keys that only epcv reads."""
    content: dict[str, object] = {"steps": _steps(reply)}
    if reply.do_not_touch:
        content["do_not_touch"] = reply.do_not_touch
    # RALPH Runner ends the block at the first fence that it meets, and reads only the first block.
    block = json.dumps(content, indent=2, ensure_ascii=False).replace("```", "`\\u0060`")
    sections = {
        "Steps": f"```json\n{block}\n```",
        "Overview": prose(reply.summary),
        "Conventions": prose(reply.read_before),
        "Architecture": prose(reply.architecture),
        "Testing Strategy": prose(reply.testing_strategy),
        "Risks": bullets(reply.risks),
        "Rollout": prose(reply.rollout),
    }
    write_text(path, f"# Plan: {line(title).replace('```', '')}\n\n{parts(sections)}\n")
    write_text(status_path(path), blank_status_file(title))
    # Marking nothing gives each step its row.
    Ralph().mark(path, {})


def _steps(reply: PlannerReply) -> list[dict[str, object]]:
    """Return the tasks as steps, which are numbered from 1 in the order of their phases."""
    tasks = sorted(reply.tasks, key=_phase_number)
    numbers = {id_key(task.id): number for number, task in enumerate(tasks, 1)}
    if len(numbers) < len(tasks):
        raise PlanError("The planner gave one id to two tasks. Each task needs its own.")
    with_tasks = set(map(_phase_number, tasks))
    without_tasks = [line(phase.title) for phase in reply.phases if phase.number not in with_tasks]
    if without_tasks:
        raise PlanError(f"A RALPH Runner plan cannot hold a phase without tasks: {', '.join(without_tasks)}.")
    titles = {phase.number: line(phase.title) for phase in reply.phases}
    steps = []
    for task in tasks:
        phase = _phase_number(task)
        steps.append(_step(task, numbers, titles.get(phase) or f"Phase {phase}"))
    return steps


def _phase_number(task: PlannedTask) -> int:
    return task.phase or 1


def _step(task: PlannedTask, numbers: dict[str, int], phase: str) -> dict[str, object]:
    """Return one step, without its empty keys. `numbers` has each task's step number, by `id_key`."""
    sections = {
        "Non-goals": bullets(task.non_goals),
        "Files": bullets(task.files),
        "Patterns to follow": bullets(task.patterns),
        "Steps": numbered(task.steps),
        "Definition of done": bullets(task.definition_of_done),
        "Tests": bullets(task.tests),
        "Manual steps": numbered(task.manual_steps),
        "Rollback": prose(task.rollback),
    }
    step = {
        "id": numbers[id_key(task.id)],
        "phase": phase,
        "action": "copilot_task",
        "description": line(task.title),
        "instruction": f"{task.objective}\n\n{parts(sections)}".strip(),
        "acceptance": task.acceptance,
        "files": task.files,
        "proof": task.proof,
        # An unknown id must not be taken for the step that now has its number.
        "depends_on": [numbers.get(id_key(name), f"unknown task {name}") for name in task.depends_on],
        "covers": task.covers,
        "risk": task.risk,
        "type": task.type,
    }
    return {name: value for name, value in step.items() if value}
