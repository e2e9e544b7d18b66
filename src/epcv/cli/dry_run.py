"""`epcv batch --dry-run`: what was understood, with nothing run or written."""

from dataclasses import replace
from pathlib import Path

from epcv.change.plan import Plan, Task
from epcv.change.report import table
from epcv.change.schedule import running_order
from epcv.change.state import State
from epcv.change.transitions import include_optional
from epcv.cli.output import show_markdown, warn
from epcv.evidence.checks.commands import allowed_commands
from epcv.formats.registry import read_plan
from epcv.run.admission import require_runnable
from epcv.run.gates.views import outline_notice
from epcv.run.lookup.locate import exists, find_change
from epcv.run.lookup.status import files_of, look_up
from epcv.run.plan.removals import without_forgotten
from epcv.run.steering import config_or_defaults
from epcv.text import fenced, inline
from epcv.workspace.git.commands import Git


def show_what_would_run(text: str, jobs: int, max_steps: int | None, optional: bool = False) -> None:
    """Print the tasks that `epcv batch` would run, in order, and every command."""
    cwd = Path.cwd()
    state = look_up(text, cwd, warn).state
    git = Git.find(cwd / text if exists(cwd / text) else cwd)
    if git:
        with files_of(find_change(text, cwd)) as root:
            plan = without_forgotten(read_plan(root / state.plan), state)
        config = config_or_defaults(git.root)
    else:
        plan = without_forgotten(read_plan(cwd / state.plan), state)
        config = config_or_defaults(cwd)
    if optional:
        include_optional(state, plan)
    require_runnable(plan, state)
    order = running_order(state, plan, jobs)[:max_steps]
    commands = [*config.setup, *allowed_commands(config, replace(plan, tasks=tuple(order)))]
    show_markdown(_report(state, plan, order, commands))


def _report(state: State, plan: Plan, order: list[Task], commands: list[str]) -> str:
    parts = [
        f"# {inline(plan.title or state.change)}",
        f"Read as {plan.format}: {len(plan.tasks)} tasks, of which {len(order)} would run, on `{state.branch}`.",
    ]
    if order:
        rows = [_row(place, task) for place, task in enumerate(order, 1)]
        parts.append(table(("Order", "Task", "Phase", "Title", "Needs", "Kind"), rows))
    left_out = [f"{task_id} ({record.status})" for task_id, record in state.tasks.items() if record.status != "pending"]
    if left_out:
        parts.append(f"Not run: {inline(', '.join(left_out), 2000)}")
    if state.ignored:
        boxes = [(box.line, inline(box.text, 80), inline(box.reason)) for box in state.ignored]
        parts += ["## Ignored", "These open boxes belong to no task.", table(("Line", "Box", "Why"), boxes)]
    if notice := inline(outline_notice(plan, state.change), 1000):
        parts.append(notice)
    parts.append("## Commands that would run")
    if commands:
        parts.append(fenced("\n".join(commands), "sh"))
    else:
        parts.append("None: nothing would be tested.")
    return "\n\n".join(parts)


def _row(place: int, task: Task) -> tuple[object, ...]:
    needs = inline(", ".join(task.depends_on)) or "—"
    kind = "test first" if task.test_first else inline(task.action)
    return place, inline(task.id), task.phase, inline(task.title, 80), needs, kind
